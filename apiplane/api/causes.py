"""Why one field of an object is refused. Clients match on `reason` and `field`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from apiplane.api.objects import Json, encode

_MAX_SHOWN_VALUE = 200


class Cause(NamedTuple):
    reason: str
    field: str
    """A path such as `spec.containers[0].name`."""
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message

    def to_json(self) -> Json:
        return {name: value for name, value in self._asdict().items() if value}


def _show(value: Any) -> str:
    text = encode(value).decode()
    return text if len(text) <= _MAX_SHOWN_VALUE else text[:_MAX_SHOWN_VALUE] + "..."


def _cause(reason: str, field: str, *parts: str) -> Cause:
    return Cause(reason, field, ": ".join(filter(None, parts)))


def required(field: str, detail: str = "") -> Cause:
    return _cause("FieldValueRequired", field, "Required value", detail)


def invalid(field: str, value: Any, detail: str) -> Cause:
    return _cause("FieldValueInvalid", field, "Invalid value", _show(value), detail)


def immutable(field: str, value: Any) -> Cause:
    return invalid(field, value, "field is immutable")


def wrong_type(field: str, value: Any, detail: str) -> Cause:
    return _cause("FieldValueTypeInvalid", field, "Invalid value", _show(value), detail)


def not_supported(field: str, value: Any, supported: Iterable[Any]) -> Cause:
    choices = "supported values: " + ", ".join(map(_show, supported))
    return _cause("FieldValueNotSupported", field, "Unsupported value", _show(value), choices)


def forbidden(field: str, detail: str) -> Cause:
    return _cause("FieldValueForbidden", field, "Forbidden", detail)


def duplicate(field: str, value: Any) -> Cause:
    return _cause("FieldValueDuplicate", field, "Duplicate value", _show(value))


def not_found(field: str, value: Any) -> Cause:
    return _cause("FieldValueNotFound", field, "Not found", _show(value))


def too_long(field: str, limit: int) -> Cause:
    return _cause("FieldValueTooLong", field, "Too long", f"may not be more than {limit} bytes")


def too_many(field: str, count: int, limit: int) -> Cause:
    detail = f"must have at most {limit} items"
    return _cause("FieldValueTooMany", field, "Too many", str(count), detail)
