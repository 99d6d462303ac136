"""One routed group version: the way to it, and what it last said it serves."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from aggregator.availability import Availability, record
from aggregator.backend import Backend, Discovery
from aggregator.descriptions import Description, Descriptions
from aggregator.link import CHECK_TIMEOUT, Link
from apiplane.api import apiservice, delegation
from apiplane.api.encoding import load_json
from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, decode
from apiplane.api.tasks import weighed
from apiplane.client import Collection
from apiplane.pki import KeyPair
from apiplane.rest.bodies import require_object
from apiplane.rest.published import Published

_OPENAPI_EVERY = 60.0


class Extension:
    def __init__(
        self,
        service: Json,
        proxy: KeyPair,
        services: Collection,
        descriptions: Descriptions,
        described: Callable[[], None],
    ) -> None:
        """`described` is called when `published` changes."""
        self.group, self.version = service["spec"]["group"], service["spec"]["version"]
        self.service = service
        self.link = Link(f"{self.group}/{self.version}", proxy, self._examine, self._report)
        self.published: Published | None = None
        """The last good description. It stays while the extension is down."""
        self._services, self._descriptions, self._described = services, descriptions, described
        self._description = Description([], b"")
        self._kept = True
        self._discovery: Discovery | None = None
        self._openapi_due = 0.0
        self.recall()

    @property
    def delegates_admission(self) -> bool:
        """Others, such as those built on Kubernetes' library, call webhooks by themselves."""
        annotation = partial(apiservice.annotation, self.service)
        is_grpc = (annotation(apiservice.URL_ANNOTATION) or "").startswith("grpcs:")
        return is_grpc or annotation(delegation.ANNOTATION) == delegation.DELEGATED

    def follow(self, service: Json) -> None:
        """Take a newer version of the APIService."""
        self.service = service
        if self.published:
            self._publish(self.published)

    def recall(self) -> None:
        """Go by the stored description, unless the extension can be asked."""
        if not self.link.healthy and (description := self._descriptions.recall(self.service)):
            self._describe(description)

    async def _examine(self, backend: Backend, speaks_for_all: bool) -> None:
        async with asyncio.timeout(CHECK_TIMEOUT):
            discovery = await backend.discover(self.group, self.version)
        is_known = self.link.healthy and discovery == self._discovery
        if not speaks_for_all or (is_known and time.monotonic() < self._openapi_due):
            return
        self._discovery, self._openapi_due = discovery, time.monotonic() + _OPENAPI_EVERY
        openapi = self._description.openapi
        # OpenAPI is optional, so no failure here is worth a line in the log.
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(CHECK_TIMEOUT):
                document = await backend.openapi(self.group, self.version)
            if document != openapi:
                require_object(await weighed(len(document), load_json, document))
                openapi = document
        if self._describe(Description(discovery.resources, openapi)):
            self._kept = False

    async def _report(self, availability: Availability) -> bool:
        """The description goes first, so that whatever was Available is known to all."""
        if not self._kept:
            description = self._description
            is_stored = await self._descriptions.keep(self.service, description)
            self._kept = is_stored and description is self._description
        return await record(self._services, self.service, availability) and self._kept

    def _describe(self, description: Description) -> bool:
        """Whether it is news."""
        if self.published and description == self._description:
            return False
        self._description = description
        openapi = partial(decode, description.openapi) if description.openapi else None
        self._publish(Published(self.group, self.version, description.resources, openapi))
        return True

    def _publish(self, entry: Published) -> None:
        spec = self.service["spec"]
        group, version = spec["groupPriorityMinimum"], spec["versionPriority"]
        if (entry.group_priority, entry.version_priority) != (group, version):
            entry = replace(entry, group_priority=group, version_priority=version)
        if entry is not self.published:
            self.published = entry
            self._described()
