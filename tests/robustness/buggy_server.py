"""`python -m tests.robustness.buggy_server BUG serve ...`: the server with one bug planted."""

import itertools
import sys
from unittest.mock import patch

from apiplane.rest.watch import _Watcher
from apiplane.storage.etcd import EtcdStorage
from apiplane.storage.record import Record
from apiserver.cli import main

_now_and_then = itertools.cycle([False] * 9 + [True])


def reads_without_a_fence():
    async def fence(self):
        pass

    return patch.object(EtcdStorage, "fence", fence)


def acknowledges_what_it_drops():
    honest = EtcdStorage.commit

    async def commit(self, step, along=()):
        if (
            step.key.name.startswith("n")
            and step.expected
            and step.document
            and next(_now_and_then)
        ):
            return Record.of(step.key, step.expected + 1, step.document)
        return await honest(self, step, along)

    return patch.object(EtcdStorage, "commit", commit)


def skips_events():
    honest = _Watcher._visible

    def visible(self, changes):
        return honest(self, [change for change in changes if not next(_now_and_then)])

    return patch.object(_Watcher, "_visible", visible)


if __name__ == "__main__":
    with globals()[sys.argv.pop(1)]():
        main()
