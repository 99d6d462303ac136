"""The objects that the runner is to run, and the queue of those that need attention."""

from collections.abc import Callable

from apiplane import Informer, Json, WorkQueue


class Roster(dict[str, Json]):
    """By uid, so that an object that is made again under its name is another one."""

    def __init__(self, informer: Informer, belongs: Callable[[Json], bool]) -> None:
        """Once an object belongs, it does so for good."""
        self._belongs = belongs
        self.queue: WorkQueue[str] = WorkQueue()
        informer.subscribe(self._notice)

    def _notice(self, before: Json | None, after: Json | None) -> None:
        if (obj := after or before) and self._belongs(obj):
            uid = obj["metadata"]["uid"]
            if after is None:
                self.pop(uid, None)
            else:
                self[uid] = after
            self.queue.add(uid)
