"""Makes the schema of a v1beta1 definition structural, as v1 requires.

The result never refuses or drops what the old schema accepted and kept.
"""

from collections.abc import Callable, Iterator
from typing import Any

from apiplane.api.objects import Json

PRESERVE = "x-kubernetes-preserve-unknown-fields"
_INT_OR_STRING = "x-kubernetes-int-or-string"
_JUNCTORS = ("allOf", "anyOf", "oneOf", "not")
_NOT_IN_JUNCTORS = ("type", "additionalProperties", "default", "nullable")
_METADATA_FIELDS = ("name", "generateName")

Note = Callable[[str], None]


def structural(schema: Json, keep_unknown: bool, note: Note) -> Json:
    """Changes its argument."""
    schema["type"] = "object"
    if (metadata := schema.get("properties", {}).pop("metadata", None)) is not None:
        declared = metadata.get("properties", {})
        kept = {name: declared[name] for name in _METADATA_FIELDS if name in declared}
        if dropped := sorted(declared.keys() - kept.keys()):
            note(f"v1 cannot check metadata.{', metadata.'.join(dropped)}; dropped those checks")
        metadata = {"type": "object"} | ({"properties": kept} if kept else {})
        for each in kept.values():
            each["type"] = "string"
    _repair(schema, "", keep_unknown, note)
    if metadata is not None:
        schema.setdefault("properties", {})["metadata"] = metadata
    return schema


def _repair(node: Json, path: str, keep_unknown: bool, note: Note) -> None:
    _repair_junctors(node, path, note)
    if "properties" in node and type(node.get("additionalProperties")) is bool:
        keep_unknown = node.pop("additionalProperties") or keep_unknown
    if node.get("additionalProperties") is True:
        node["additionalProperties"] = {}
    if "type" not in node and not node.get(_INT_OR_STRING):
        if "properties" in node or "additionalProperties" in node:
            node["type"] = "object"
        elif "items" in node:
            node["type"] = "array"
        else:
            node |= {PRESERVE: True, "nullable": True}
    if node.get("type") == "array":
        _repair(node.setdefault("items", {}), f"{path}[]", keep_unknown, note)
    elif type(values := node.get("additionalProperties")) is dict:
        _repair(values, f"{path}.*", keep_unknown, note)
    elif node.get("type") == "object" and keep_unknown:
        node[PRESERVE] = True
    for name, child in node.get("properties", {}).items():
        _repair(child, f"{path}.{name}", keep_unknown, note)


def _repair_junctors(node: Json, path: str, note: Note) -> None:
    for name in filter(node.__contains__, _JUNCTORS):
        branches = _branches(node, name)
        if name != "allOf" and sorted(map(str, branches)) == [
            str({"type": kind}) for kind in ("integer", "string")
        ]:
            del node[name]
            node.pop("type", None)
            node[_INT_OR_STRING] = True
        elif any(part.keys() & _NOT_IN_JUNCTORS for each in branches for part in _parts(each)):
            del node[name]
            note(f"v1 cannot express the {name} at {path or 'the root'}; dropped that check")
        else:
            for branch in branches:
                _declare(branch, node)


def _branches(node: Json, junctor: str) -> list[Json]:
    found: Any = node.get(junctor, [])
    return found if type(found) is list else [found]


def _parts(node: Json) -> Iterator[Json]:
    yield node
    nested = [*node.get("properties", {}).values(), *_branches(node, "items")]
    for child in nested + [each for name in _JUNCTORS for each in _branches(node, name)]:
        yield from _parts(child)


def _declare(branch: Json, outside: Json) -> None:
    """Whatever a branch checks must also be declared outside it."""
    for name in ("description", "title"):
        branch.pop(name, None)
    for name, child in branch.get("properties", {}).items():
        _declare(child, outside.setdefault("properties", {}).setdefault(name, {}))
    if "items" in branch:
        _declare(branch["items"], outside.setdefault("items", {}))
    for nested in (each for name in _JUNCTORS for each in _branches(branch, name)):
        _declare(nested, outside)
