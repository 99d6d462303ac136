"""Which group versions are served by extensions, kept in step with the stored APIServices."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Container, Iterator, Sequence

from aggregator.availability import Availability
from aggregator.extension import Extension
from apiplane.api import apiservice
from apiplane.api.conditions import set_condition
from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, clone
from apiplane.pki import KeyPair
from apiplane.rest.published import Published
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change

log = logging.getLogger(__name__)

_FIRST_CHECKS_WITHIN = 0.5


class Routes:
    def __init__(
        self,
        services: CachedStorage,
        update_status: Callable[[Json], Awaitable[object]],
        proxy: KeyPair,
        reserved_groups: Container[str],
    ) -> None:
        self._update_status = update_status
        self._proxy, self._reserved_groups = proxy, reserved_groups
        self._extensions: dict[tuple[str, str], Extension] = {}
        self._changed = asyncio.Event()
        services.subscribe(self._follow)

    def present(self, proxy: KeyPair) -> None:
        """Call extensions with this certificate from now on."""
        self._proxy = proxy
        for extension in self._extensions.values():
            extension.present(proxy)

    def __iter__(self) -> Iterator[Extension]:
        return iter(self._extensions.values())

    def find(self, group: str, version: str) -> Extension | None:
        return self._extensions.get((group, version))

    def merged(self, local: Sequence[Published]) -> Sequence[Published]:
        """An extension takes the place of custom resources at its group version."""
        kept = (entry for entry in local if (entry.group, entry.version) not in self._extensions)
        routed = (each.published for _, each in sorted(self._extensions.items()) if each.published)
        return (*kept, *routed)

    async def settled(self) -> None:
        """Wait a moment for first checks, so that discovery is whole just after a start."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_CHECKS_WITHIN):
                for extension in list(self._extensions.values()):
                    await extension.checked.wait()

    async def run(self) -> None:
        """Keep one task checking each extension."""
        running: dict[Extension, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._changed.clear()
                wanted = set(self._extensions.values())
                for extension in running.keys() - wanted:
                    running.pop(extension).cancel()
                for extension in wanted - running.keys():
                    running[extension] = tasks.create_task(extension.run())
                await self._changed.wait()

    def _follow(self, change: Change) -> None:
        version, _, group = change.key.name.partition(".")
        service = change.after.load() if change.after and change.after.body else None
        if service is None or apiservice.is_local(service) or group in self._reserved_groups:
            if removed := self._extensions.pop((group, version), None):
                removed.checked.set()
        elif extension := self.find(group, version):
            extension.follow(service)
        else:
            self._extensions[group, version] = Extension(service, self._proxy, self._record)
        self._changed.set()

    async def _record(self, service: Json, availability: Availability) -> bool:
        """Only a check of its own makes a replica write, so two that disagree do not spin."""
        updated = clone(service)
        set_condition(updated, apiservice.AVAILABLE, *availability)
        if updated != service:
            try:
                await self._update_status(updated)
            except ApiError as error:
                log.debug("the status of %s is not written: %s", service["metadata"]["name"], error)
                return False
        return True
