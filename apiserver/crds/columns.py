"""What a CRD's version shows in `kubectl get`, and which of its fields can be selected on."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

from apiplane.api.objects import Json, dig, encode_sorted
from apiplane.rest.resource import Column
from apiplane.rest.tables import NAME, age
from apiplane.schema.builtin import table
from apiplane.schema.builtin.scalars import SCALARS
from apiplane.schema.jsonpath import JsonPath

_DEFAULT_COLUMN = {
    "name": "Age",
    "type": "date",
    "jsonPath": ".metadata.creationTimestamp",
    "description": "How long ago the object was created.",
}
_ESCAPED_BY_GO = re.compile("[<>&\u2028\u2029]")


def printer_columns(version: Json) -> list[Column]:
    """As in Kubernetes, a malformed path is accepted in a CRD, and the table ends before it."""
    columns = [NAME]
    for declared in version.get("additionalPrinterColumns") or [_DEFAULT_COLUMN]:
        try:
            path = JsonPath(declared["jsonPath"])
        except ValueError:
            break
        columns.append(
            Column(
                declared["name"],
                partial(_cell, path, _CELL_TYPES[declared["type"]]),
                type=declared["type"],
                format=declared.get("format", ""),
                description=declared.get("description") or f"The value at {declared['jsonPath']}",
                priority=declared.get("priority", 0),
            )
        )
    return columns


def selectable_fields(version: Json) -> Mapping[str, Callable[[Json], str]]:
    names = (field["jsonPath"].removeprefix(".") for field in version.get("selectableFields", ()))
    return {name: partial(_selected, name.split(".")) for name in names}


def _selected(path: list[str], obj: Json) -> str:
    value = dig(obj, *path)
    return "" if value is None else _text(value)


def _cell(path: JsonPath, convert: Callable[[Any], Any], obj: Json) -> Any:
    found = path.find(obj)
    return convert(found[0]) if found else None


def _text(value: Any) -> str:
    """A value as Go prints it."""
    if type(value) is str:
        return value
    if value is None:
        return "<no value>"
    if type(value) is float:
        return _float_text(value)
    encoded = encode_sorted(value).decode()
    return _ESCAPED_BY_GO.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded)


def _float_text(value: float) -> str:
    # Kubernetes stores a whole number without its fraction, and so reads it back as an integer.
    if value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    exact = Decimal(repr(value))
    if -4 <= exact.adjusted() < 6:
        return repr(value)
    return f"{value:.{len(exact.normalize().as_tuple().digits) - 1}e}"


def _date(value: Any) -> str | None:
    if type(value) is not str:
        return None
    try:
        return age(None if value in ("", "null") else SCALARS[table.TIME].convert(value))
    except ValueError:
        return "<invalid>"


_CELL_TYPES: dict[str, Callable[[Any], Any]] = {
    "string": _text,
    "integer": lambda value: int(value) if type(value) in (int, float) else None,
    "number": lambda value: value if type(value) in (int, float) else None,
    "boolean": lambda value: value if type(value) is bool else None,
    "date": _date,
}
