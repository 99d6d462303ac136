"""What each extension last said it serves, kept where a restart and other replicas find it."""

import base64
import logging
import zlib
from typing import NamedTuple

from apiplane.api.errors import ApiError
from apiplane.api.objects import Json
from apiplane.api.tasks import weighed
from apiplane.storage.cache import CachedStorage
from apiplane.storage.contract import ABSENT, Stale, Step
from apiplane.storage.record import Key, encode_document

log = logging.getLogger(__name__)

_MAX_PACKED_BYTES = 768 * 1024


class Description(NamedTuple):
    resources: list[Json]
    """APIResourceDiscovery entries."""
    openapi: bytes
    """A v3 document, or nothing."""


class Descriptions:
    """By the uid of the APIService, so that a new one of the same name starts afresh."""

    def __init__(self, storage: CachedStorage, services: CachedStorage) -> None:
        self.storage, self._services = storage, services

    def recall(self, service: Json) -> Description | None:
        record = self.storage.peek(Key("", service["metadata"]["uid"]))
        if record is None or not record.body:
            return None
        kept = record.load()
        return Description(kept["resources"], zlib.decompress(base64.b64decode(kept["openapi"])))

    async def keep(self, service: Json, description: Description) -> bool:
        """Whether it is now stored. An OpenAPI document that is too large is left out."""
        meta = service["metadata"]
        packed = await weighed(len(description.openapi), zlib.compress, description.openapi)
        document = {
            "metadata": {"name": meta["uid"]},
            "resources": description.resources,
            "openapi": packed if len(packed) <= _MAX_PACKED_BYTES else zlib.compress(b""),
        }
        key, encoded = Key("", meta["uid"]), encode_document(document)
        record = self.storage.peek(key)
        if record and record.body == record.of(key, record.version, encoded).body:
            return True
        registered = Step(self._services, Key("", meta["name"]), int(meta["resourceVersion"]))
        step = Step(self.storage, key, record.version if record else ABSENT, encoded)
        return await self._commit(step, registered)

    async def drop_unregistered(self) -> None:
        uids = {each.load()["metadata"]["uid"] for each in self._services.peek_all() if each.body}
        for record in self.storage.peek_all():
            if record.key.name not in uids:
                await self._commit(Step(self.storage, record.key, record.version, delete=True))

    async def _commit(self, step: Step, *along: Step) -> bool:
        try:
            await self.storage.commit(step, along)
        except (Stale, ApiError) as error:
            log.debug("the description %s is not up to date: %r", step.key, error)
            return False
        return True
