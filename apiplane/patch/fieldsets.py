"""Sets of paths, in the tree form in which managedFields stores them as `fieldsV1`.

A set maps each path element to what lies below it. Below the root, `{}` says that the path is
in the set and nothing under it is; a "." says that it is in the set beside the paths under it.
Sets are never changed once built, so results share parts with arguments.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from apiplane.patch.elements import canonical_element, element_node, show_element
from apiplane.schema.node import Node

Fields = dict[str, Any]

_ITSELF: Fields = {".": {}}


def of_path(path: Sequence[str]) -> Fields:
    """The set of one path of field names."""
    return {f"f:{path[0]}": of_path(path[1:])} if path else {}


def has_itself(below: Fields) -> bool:
    return not below or "." in below


def _put(fields: Fields, element: str, below: Fields) -> None:
    """Set what lies below an element, from a form in which `{}` means nothing at all."""
    if not below:
        fields.pop(element, None)
    else:
        fields[element] = {} if len(below) == 1 and "." in below else below


def union(left: Fields, right: Fields) -> Fields:
    result = left | right
    for element in left.keys() & right.keys():
        if left[element] or right[element]:
            result[element] = union(left[element] or _ITSELF, right[element] or _ITSELF)
    return result


def union_of(sets: Sequence[Fields]) -> Fields:
    """By halves, so that no set is copied once for each of the others."""
    if len(sets) < 2:
        return sets[0] if sets else {}
    half = len(sets) // 2
    return union(union_of(sets[:half]), union_of(sets[half:]))


def intersection(left: Fields, right: Fields) -> Fields:
    result: Fields = {}
    for element in left.keys() & right.keys():
        if left[element] or right[element]:
            below = intersection(left[element] or _ITSELF, right[element] or _ITSELF)
            _put(result, element, below)
        else:
            result[element] = {}
    return result


def difference(left: Fields, right: Fields) -> Fields:
    """`left` itself where it loses nothing."""
    result = left
    for element in left.keys() & right.keys():
        before = left[element] or _ITSELF
        after = (
            difference(before, right[element] or _ITSELF) if left[element] or right[element] else {}
        )
        if after is not before:
            result = dict(left) if result is left else result
            _put(result, element, after)
    return result


def without_subtree(fields: Fields, path: Sequence[str]) -> Fields:
    """Leave out a path of field names and all that is under it."""
    element = f"f:{path[0]}"
    if element not in fields:
        return fields
    result = dict(fields)
    if len(path) == 1:
        del result[element]
    elif fields[element]:
        _put(result, element, without_subtree(fields[element], path[1:]))
    return result


def fit_to_schema(fields: Fields, node: Node, within: Fields) -> Fields:
    """Where a schema has made a value atomic, an owner of a part comes to own the whole.

    Looks only along the paths of `within`, and returns `fields` itself where all fits.
    """
    result = fields
    for element in fields.keys() & within.keys():
        if below := fields[element]:
            child = element_node(node, element)
            atomic = child.list_type if child.type == "array" else child.map_type
            fitted = {} if atomic == "atomic" else fit_to_schema(below, child, within[element])
            if fitted is not below:
                result = dict(fields) if result is fields else result
                result[element] = fitted
    return result


def parse(value: Any) -> Fields:
    """A set as a client wrote it. Raises ValueError."""
    fields = _parse_below(value)
    fields.pop(".", None)
    return fields


def _parse_below(value: Any) -> Fields:
    if value is None:
        return {}
    if type(value) is not dict:
        raise ValueError("a set of fields must be an object")
    fields: Fields = {}
    for text, below in value.items():
        if text != "." and (element := canonical_element(text)):
            fields[element] = _parse_below(below)
    return {".": {}} | fields if fields and "." in value else fields


def show_paths(fields: Fields, prefix: str = "") -> Iterator[str]:
    """Every path, such as `.spec.ports[port=80].name`. Siblings come before their children."""
    elements = sorted(fields.keys() - {"."})
    yield from (prefix + show_element(each) for each in elements if has_itself(fields[each]))
    for element in elements:
        yield from show_paths(fields[element], prefix + show_element(element))
