"""JSON Patch (RFC 6902), as lenient as kube-apiserver is.

Beyond the RFC: a negative index counts from the end, and a missing key reads as null, so it
can be replaced, copied and tested. Only `replace` and `test` take the whole document.
"""

import re
from typing import Any

from apiplane.api.encoding import MAX_BODY_BYTES, check_depth, too_deep
from apiplane.api.errors import BadRequest, Invalid, TooLarge
from apiplane.api.objects import Json, decode, encode, same
from apiplane.api.tasks import checkpoint

MAX_OPERATIONS = 10_000
MAX_COPIED_BYTES = MAX_BODY_BYTES
MAX_SHIFTED_ITEMS = 100_000_000
"""Adding to or removing from a list moves the items behind that place."""

_INDEX = re.compile(r"[+-]?[0-9]{1,18}")


class _Inapplicable(Exception):
    """Says why one operation cannot be carried out."""


def apply_json_patch(obj: Any, operations: Any) -> Any:
    """May change and return `obj`, and take values from `operations`."""
    operations = [] if operations is None else operations
    if type(operations) is not list:
        raise BadRequest("a JSON patch must be a list of operations")
    if len(operations) > MAX_OPERATIONS:
        raise TooLarge(
            f"a JSON patch may have {MAX_OPERATIONS} operations, and this has {len(operations)}"
        )
    operations = [_checked(operation) for operation in operations]
    document = _Document(obj)
    try:
        for number, operation in enumerate(operations, 1):
            try:
                document.perform(operation)
            except _Inapplicable as why:
                raise Invalid(f"operation {number} of the JSON patch failed: {why}") from None
        check_depth(document.root, encode(document.root))
    except RecursionError:
        raise too_deep() from None
    return document.root


def unknown_members(operations: list[Json] | None) -> list[str]:
    """The paths, in a patch that was applied, of the members that mean nothing."""
    return [
        f"[{index}].{name}"
        for index, operation in enumerate(operations or ())
        for name in operation
        if name not in ("op", "path", "from", "value")
    ]


def _checked(operation: Any) -> Json:
    if operation is None:
        return {}
    if type(operation) is not dict:
        raise BadRequest("each operation of a JSON patch must be an object")
    for name in ("op", "path", "from"):
        if not isinstance(operation.get(name), str | None):
            raise BadRequest(f'"{name}" must be a string in a JSON patch')
    return operation


def _pointer(operation: Json, name: str) -> str:
    pointer: str | None = operation.get(name)
    if pointer is None:
        raise _Inapplicable(f'it has no "{name}"')
    return pointer


def _index(token: str, length: int) -> int:
    if not _INDEX.fullmatch(token) or not -length <= int(token) < length:
        raise _Inapplicable(f'"{token}" is not an index of the list')
    return int(token) % length


def _child(parent: Any, token: str) -> Any:
    return parent.get(token) if type(parent) is dict else parent[_index(token, len(parent))]


class _Document:
    def __init__(self, root: Any) -> None:
        self.root = root
        self._copied_bytes = 0
        self._shifted_items = 0

    def perform(self, operation: Json) -> None:
        path, value = _pointer(operation, "path"), operation.get("value")
        match operation.get("op"):
            case "add":
                self._add(path, value)
            case "remove":
                self._remove(path)
            case "replace":
                self._replace(path, value)
            case "move":
                self._add(path, self._remove(_pointer(operation, "from")))
            case "copy":
                self._add(path, self._copy(_pointer(operation, "from")))
            case "test":
                found = _child(*self._locate(path)) if path else self.root
                if "value" not in operation or not same(found, value):
                    raise _Inapplicable(f'the test of "{path}" failed')
            case other:
                raise _Inapplicable(f'"{other or ""}" is not an operation')

    def _locate(self, pointer: str) -> tuple[Any, str]:
        """The container that the pointer ends in, and its last token."""
        tokens = [each.replace("~1", "/").replace("~0", "~") for each in pointer.split("/")[1:]]
        if not tokens:
            raise _Inapplicable(f'the path "{pointer}" must start with "/"')
        parent = self.root
        for token in tokens[:-1]:
            parent = _child(parent, token)
            if type(parent) not in (dict, list):
                raise _Inapplicable(f'the parent of "{pointer}" is missing')
        return parent, tokens[-1]

    def _add(self, pointer: str, value: Any) -> None:
        parent, token = self._locate(pointer)
        if type(parent) is dict:
            parent[token] = value
        elif token == "-":
            parent.append(value)
        else:
            parent.insert(self._shift(parent, _index(token, len(parent) + 1)), value)

    def _remove(self, pointer: str) -> Any:
        parent, token = self._locate(pointer)
        if type(parent) is list:
            return parent.pop(self._shift(parent, _index(token, len(parent))))
        if token not in parent:
            raise _Inapplicable(f'"{pointer}" is missing')
        return parent.pop(token)

    def _replace(self, pointer: str, value: Any) -> None:
        if pointer:
            parent, token = self._locate(pointer)
            parent[token if type(parent) is dict else _index(token, len(parent))] = value
        elif type(value) in (dict, list):
            self.root = value
        else:
            raise _Inapplicable("only an object or a list can replace the whole document")

    def _copy(self, pointer: str) -> Any:
        text = encode(_child(*self._locate(pointer)))
        self._copied_bytes += len(text)
        checkpoint()
        if self._copied_bytes > MAX_COPIED_BYTES:
            raise _Inapplicable(f"the copies add up to more than {MAX_COPIED_BYTES} bytes")
        return decode(text)

    def _shift(self, items: list[Any], index: int) -> int:
        self._shifted_items += len(items) - index
        if self._shifted_items > MAX_SHIFTED_ITEMS:
            raise TooLarge(f"the JSON patch moves more than {MAX_SHIFTED_ITEMS} list items")
        return index
