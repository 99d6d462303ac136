"""What both ends of an exec over WebSocket agree on."""

from enum import IntEnum
from typing import Annotated

from msgspec import Meta, Struct

from apiplane.api.causes import Cause
from apiplane.api.errors import ApiError
from apiplane.api.objects import Json

PROTOCOLS = ("v5.channel.k8s.io", "v4.channel.k8s.io")

_Length = Annotated[int, Meta(ge=0, le=0xFFFF)]


class Channel(IntEnum):
    STDIN = 0
    STDOUT = 1
    STDERR = 2
    STATUS = 3
    RESIZE = 4
    CLOSE = 255
    """Carries the number of the channel that has ended."""


class Size(Struct, rename="pascal"):
    width: _Length
    height: _Length


def exit_status(code: int) -> Json:
    if code == 0:
        return {"metadata": {}, "status": "Success"}
    return {
        "metadata": {},
        "status": "Failure",
        "message": f"command terminated with exit code {code}",
        "reason": "NonZeroExitCode",
        "details": {"causes": [Cause("ExitCode", "", str(code)).to_json()]},
    }


def exit_code(status: Json) -> int:
    """Raises ApiError if the command did not get as far as exiting."""
    if status.get("status") == "Success":
        return 0
    error = ApiError.from_status(status)
    for cause in error.causes:
        if cause.reason == "ExitCode":
            return int(cause.message)
    raise error
