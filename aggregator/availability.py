"""The Available condition of an APIService or a SubresourceRoute."""

import logging
from typing import NamedTuple

from apiplane.api import apiservice
from apiplane.api.conditions import set_condition
from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, clone
from apiplane.client import Collection

log = logging.getLogger(__name__)


class Availability(NamedTuple):
    available: bool
    reason: str
    message: str


LOCAL = Availability(True, "Local", "this server serves the group version itself")
PASSED = Availability(True, "Passed", "the extension answers")


def failed(why: str) -> Availability:
    return Availability(False, "FailedDiscoveryCheck", why)


async def record(collection: Collection, obj: Json, availability: Availability) -> bool:
    """Whether the object now says so.

    Call it only after a check, so that two replicas which disagree do not spin.
    """
    updated = clone(obj)
    set_condition(updated, apiservice.AVAILABLE, *availability)
    if updated != obj:
        try:
            await collection.update(updated, "status")
        except ApiError as error:
            log.debug("the status of %s is not written: %s", obj["metadata"]["name"], error)
            return False
    return True
