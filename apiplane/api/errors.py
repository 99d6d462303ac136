"""Errors that reach clients as Kubernetes Status objects.

Each class fixes a code and a reason. Messages that clients are known to match on
("not found", "already exists", "the object has been modified") keep those words.
"""

from collections.abc import Iterable
from typing import ClassVar, NamedTuple, Self

from apiplane.api.causes import Cause
from apiplane.api.objects import Json, decode

MAX_CAUSES = 200


class Subject(NamedTuple):
    """What an error is about. `kind` is the plural, except in `Invalid`."""

    group: str
    kind: str
    name: str = ""

    def __str__(self) -> str:
        qualified = f"{self.kind}.{self.group}" if self.group else self.kind
        return f'{qualified} "{self.name}"' if self.name else qualified


class ApiError(Exception):
    code: int = 500
    reason: str = "InternalError"
    _by_reason: ClassVar[dict[str, type["ApiError"]]] = {}

    def __init_subclass__(cls) -> None:
        if "reason" in vars(cls):
            ApiError._by_reason.setdefault(cls.reason, cls)

    def __init__(
        self,
        message: str,
        subject: Subject | None = None,
        causes: Iterable[Cause] = (),
        *,
        retry_after: int = 0,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.subject = subject
        self.causes = list(causes)
        self.retry_after = retry_after
        """Seconds. Clients then resend by themselves, so set it only if nothing was done."""

    def to_status(self) -> Json:
        details = {
            **(self.subject._asdict() if self.subject else {}),
            "causes": [cause.to_json() for cause in self.causes],
            "retryAfterSeconds": self.retry_after,
        }
        status = {
            "kind": "Status",
            "apiVersion": "v1",
            "status": "Failure",
            "message": self.message,
            "reason": self.reason,
            "details": {name: value for name, value in details.items() if value},
            "code": self.code,
        }
        return {"metadata": {}, **{name: value for name, value in status.items() if value}}

    @staticmethod
    def from_status(status: Json) -> "ApiError":
        details = status.get("details") or {}
        reason = status.get("reason", "")
        subject = Subject(*(details.get(name, "") for name in Subject._fields))
        error = ApiError._by_reason.get(reason, ApiError)(
            status.get("message", ""),
            subject if any(subject) else None,
            [
                Cause(*(cause.get(name, "") for name in Cause._fields))
                for cause in details.get("causes") or ()
            ],
            retry_after=details.get("retryAfterSeconds", 0),
        )
        error.code, error.reason = status.get("code") or error.code, reason
        return error

    @staticmethod
    def relayed(status: bytes) -> "ApiError":
        """The failure that another server sent, whose Status may be anything."""
        try:
            error = ApiError.from_status(decode(status))
            if error.message and 400 <= error.code < 600 and type(error.code) is int:
                return error
        except (ValueError, TypeError, AttributeError, RecursionError):
            pass
        return BadGateway(f"a server failed with something that is no Status: {status[:200]!r}")


class BadRequest(ApiError):
    code, reason = 400, "BadRequest"


class Unauthorized(ApiError):
    code, reason = 401, "Unauthorized"


class Forbidden(ApiError):
    code, reason = 403, "Forbidden"

    @classmethod
    def of(cls, subject: Subject, why: str, causes: Iterable[Cause] = ()) -> Self:
        return cls(f"{subject} is forbidden: {why}", subject, causes)


class NotFound(ApiError):
    code, reason = 404, "NotFound"

    @classmethod
    def of(cls, subject: Subject) -> Self:
        return cls(f"{subject} not found", subject)

    @classmethod
    def path(cls) -> Self:
        return cls("the server could not find the requested resource")


class MethodNotAllowed(ApiError):
    code, reason = 405, "MethodNotAllowed"


class NotAcceptable(ApiError):
    code, reason = 406, "NotAcceptable"


class SlowClient(ApiError):
    code, reason = 408, "RequestTimeout"


class AlreadyExists(ApiError):
    code, reason = 409, "AlreadyExists"


class Conflict(ApiError):
    code, reason = 409, "Conflict"

    @classmethod
    def of(cls, subject: Subject, why: str) -> Self:
        return cls(f"Operation cannot be fulfilled on {subject}: {why}", subject)


class Expired(ApiError):
    code, reason = 410, "Expired"


class TooLarge(ApiError):
    code, reason = 413, "RequestEntityTooLarge"


class UnsupportedMediaType(ApiError):
    code, reason = 415, "UnsupportedMediaType"


class Invalid(ApiError):
    code, reason = 422, "Invalid"

    @classmethod
    def of(cls, subject: Subject, causes: Iterable[Cause]) -> Self:
        shown = list(causes)[:MAX_CAUSES]
        text = ", ".join(dict.fromkeys(map(str, shown)))
        summary = text if len(shown) == 1 else f"[{text}]"
        return cls(f"{subject} is invalid: {summary}", subject, shown)


class TooManyRequests(ApiError):
    code, reason = 429, "TooManyRequests"


class BadGateway(ApiError):
    """Another server gave an answer that cannot be passed on."""

    code = 502


class Unavailable(ApiError):
    code, reason = 503, "ServiceUnavailable"


class Timeout(ApiError):
    """A write that ends this way may still have been applied."""

    code, reason = 504, "Timeout"


class SetupError(Exception):
    """A program cannot start or go on. The message is one line for its user, with no traceback."""
