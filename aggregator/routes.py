"""Which group versions are served by extensions, kept in step with the stored APIServices."""

import asyncio
import contextlib
from collections.abc import Callable, Container, Sequence

from aggregator.availability import Availability
from aggregator.backend import Endpoint
from aggregator.descriptions import Descriptions
from aggregator.extension import Extension
from apiplane.api import apiservice
from apiplane.api.objects import Json, dig
from apiplane.api.tasks import background, run_each
from apiplane.client import Collection
from apiplane.pki import KeyPair
from apiplane.rest.published import Published
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import Change

Locate = Callable[[Json], Sequence[Endpoint] | Availability]
"""Where an APIService leads, or why it leads nowhere."""

_FIRST_CHECKS_WITHIN = 0.5


class Routes:
    def __init__(
        self,
        services: CachedStorage,
        client: Collection,
        descriptions: Descriptions,
        locate: Locate,
        proxy: KeyPair,
        reserved_groups: Container[str],
    ) -> None:
        self.extensions: dict[tuple[str, str], Extension] = {}
        """By group and version."""
        self.observers: list[Callable[[], None]] = []
        """Called when an extension comes, goes, or is described anew."""
        self._client, self._descriptions, self._locate = client, descriptions, locate
        self._proxy, self._reserved_groups = proxy, reserved_groups
        self._changed, self._removed = asyncio.Event(), asyncio.Event()
        services.subscribe(self._follow)
        descriptions.storage.subscribe(self._recall)

    def present(self, proxy: KeyPair) -> None:
        self._proxy = proxy
        for extension in self.extensions.values():
            extension.link.present(proxy)

    def merged(self, local: Sequence[Published]) -> Sequence[Published]:
        """An extension takes the place of custom resources at its group version."""
        kept = (entry for entry in local if (entry.group, entry.version) not in self.extensions)
        routed = (each.published for _, each in sorted(self.extensions.items()) if each.published)
        return (*kept, *routed)

    def relocate(self, change: Change) -> None:
        """Subscribe it to Services and EndpointSlices."""
        for extension in self.extensions.values():
            if dig(extension.service, "spec", "service", "namespace") == change.key.namespace:
                extension.link.point_at(self._locate(extension.service))

    async def settled(self) -> None:
        """Wait a moment for those never described, so that discovery is whole after a start."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_CHECKS_WITHIN):
                for extension in list(self.extensions.values()):
                    if extension.published is None:
                        await extension.link.checked.wait()

    async def run(self) -> None:
        async with background(self._tidy()):
            await run_each(lambda: (each.link for each in self.extensions.values()), self._changed)

    async def _tidy(self) -> None:
        while True:
            self._removed.clear()
            if self._descriptions.storage.peek_all():
                await self._descriptions.drop_unregistered()
            await self._removed.wait()

    def _follow(self, change: Change) -> None:
        version, _, group = change.key.name.partition(".")
        service = change.after.load() if change.after and change.after.body else None
        extension = self.extensions.get((group, version))
        if service is None or apiservice.is_local(service) or group in self._reserved_groups:
            if extension:
                del self.extensions[group, version]
                self._removed.set()
                self._announce()
            return
        if extension is None:
            extension = self.extensions[group, version] = Extension(
                service, self._proxy, self._client, self._descriptions, self._announce
            )
            self._announce()
        extension.follow(service)
        extension.link.point_at(self._locate(service))

    def _recall(self, change: Change) -> None:
        for extension in self.extensions.values():
            if extension.service["metadata"]["uid"] == change.key.name:
                extension.recall()

    def _announce(self) -> None:
        self._changed.set()
        for observer in self.observers:
            observer()
