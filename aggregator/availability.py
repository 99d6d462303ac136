"""The Available condition of an APIService."""

from typing import NamedTuple

from apiplane.api import apiservice


class Availability(NamedTuple):
    available: bool
    reason: str
    message: str


LOCAL = Availability(True, "Local", "this server serves the group version itself")
PASSED = Availability(True, "Passed", "the extension answers")
NO_ADDRESS = Availability(
    False,
    "ServiceAccessError",
    f"spec.service is not followed: give the address in the annotation {apiservice.URL_ANNOTATION}",
)


def failed(why: str) -> Availability:
    return Availability(False, "FailedDiscoveryCheck", why)
