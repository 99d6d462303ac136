"""Strategic merge patch: a merge patch that merges lists by key, and takes directives."""

from collections.abc import Iterable
from typing import Any

from apiplane.api.errors import BadRequest, Invalid, TooLarge
from apiplane.api.objects import Json, encode
from apiplane.patch.elements import ANY, field_node
from apiplane.patch.errors import misfit
from apiplane.patch.merge_patch import without_null_fields
from apiplane.schema.node import Node

_PATCH = "$patch"
_RETAIN = "$retainKeys"
_ORDER = "$setElementOrder"
_DELETE = "$deleteFromPrimitiveList"

_MAX_PASSES = 8
"""Over a list's bytes. Only a patch that repeats a merge key goes over any of them twice."""

_Identity = tuple[type, Any]


def apply_strategic_patch(obj: Json, patch: Any, root: Node) -> Json:
    """May change and return `obj`, and take values from `patch`."""
    if not isinstance(patch, dict | None):
        raise BadRequest("a strategic merge patch must be an object")
    return _merge_object(obj, patch or {}, root)


def _merge_object(target: Json, patch: Json, node: Node) -> Json:
    if _PATCH in patch:
        directive = patch.pop(_PATCH)
        if directive not in ("replace", "delete"):
            raise misfit(f'{_PATCH} must be "replace" or "delete"')
        return patch if directive == "replace" else {}
    if _RETAIN in patch:
        target = _retain(target, patch)
    for directive in [name for name in patch if name.startswith(_ORDER)]:
        _merge_in_order(target, patch, directive, node)
    for name, value in patch.items():
        if name.startswith(_DELETE):
            _delete_values(target, _directed_at(name, _DELETE), value)
        else:
            _merge_field(target, name, value, field_node(node, name))
    return target


def _merge_field(target: Json, name: str, value: Any, node: Node) -> None:
    kind = type(value)
    if value is None:
        target.pop(name, None)
    elif kind is not type(target.get(name)):
        value = without_null_fields(value)
        if _is_directive(value):
            target.pop(name, None)
        else:
            target[name] = _without_directives(value)
    elif kind is dict and "replace" not in node.patch_strategies:
        target[name] = _merge_object(target[name], value, node)
    elif kind is list and "merge" in node.patch_strategies:
        target[name] = _merge_list(target[name], value, node)[0]
    else:
        target[name] = value


def _is_directive(value: Any) -> bool:
    return type(value) is dict and _PATCH in value


def _without_directives(value: Any) -> Any:
    """A part of the patch that has nothing to merge with."""
    if type(value) is dict:
        return {k: _without_directives(v) for k, v in value.items() if not _is_directive(v)}
    if type(value) is list:
        return [_without_directives(item) for item in value if not _is_directive(item)]
    return value


def _directed_at(directive: str, prefix: str) -> str:
    if not directive.startswith(f"{prefix}/"):
        raise BadRequest(f'"{directive}" must have the form {prefix}/FIELD')
    return directive[len(prefix) + 1 :]


def _retain(target: Json, patch: Json) -> Json:
    names = patch.pop(_RETAIN)
    if type(names) is not list:
        raise BadRequest(f"{_RETAIN} must be a list of field names")
    retained = {name for name in names if type(name) is str}
    for name, value in patch.items():
        if value is not None and name not in retained and not name.startswith((_ORDER, _DELETE)):
            raise BadRequest(f'the patch sets "{name}", which its {_RETAIN} leaves out')
    return {name: value for name, value in target.items() if name in retained}


def _delete_values(target: Json, name: str, values: Any) -> None:
    if values is None:
        target.pop(name, None)
    elif type(values) is list and type(items := target.get(name)) is list:
        _check_alike(items, values)
        deleted = _ranks(values, "")
        target[name] = [item for item in items if _identity(item, "") not in deleted]


def _identity(item: Any, key: str) -> _Identity:
    """What tells the items of a list apart: the merge key's value, or a scalar item itself."""
    if key:
        if type(item) is not dict or key not in item:
            raise misfit(f'a list item lacks "{key}", by which the list is merged')
        item = item[key]
    if type(item) in (dict, list):
        raise misfit("list items can be merged or ordered only by a scalar")
    return type(item), item


def _ranks(items: Iterable[Any], key: str) -> dict[_Identity, int]:
    """Where each identity is first found."""
    ranks: dict[_Identity, int] = {}
    for rank, item in enumerate(items):
        ranks.setdefault(_identity(item, key), rank)
    return ranks


def _check_alike(*lists: list[Any]) -> None:
    kinds = {type(item) for items in lists for item in items}
    if kinds == {list}:
        raise Invalid("a list of lists cannot be merged")
    if len(kinds) > 1:
        raise misfit("the items of a merged list must be of one type")


def _merge_list(items: list[Any], patch: list[Any], node: Node) -> tuple[list[Any], list[Any]]:
    """The merged list, and the same items in the order in which they came to be there."""
    _check_alike(items, patch)
    key = node.patch_merge_key
    if not key:
        merged = list({_identity(item, ""): item for item in items + patch}.values())
        return _arrange(merged, patch, items, key), merged
    directives = [item for item in patch if _is_directive(item)]
    patch = [item for item in patch if not _is_directive(item)]
    if any(item[_PATCH] not in ("delete", "replace") for item in directives):
        raise misfit(f'{_PATCH} must be "replace" or "delete"')
    deleted = _ranks((item for item in directives if item[_PATCH] == "delete"), key)
    items = [item for item in items if _identity(item, key) not in deleted]
    if any(item[_PATCH] == "replace" for item in directives):
        return _arrange(patch, [], patch, key), items
    merged, places = list(items), _ranks(items, key)
    spare_bytes = _MAX_PASSES * len(encode([items, patch]))
    for item in patch:
        place = places.setdefault(_identity(item, key), len(merged))
        if place == len(merged):
            merged.append(item)
        elif (spare_bytes := spare_bytes - len(encode(merged[place]))) < 0:
            raise TooLarge(f'the patch names one "{key}" of a list too many times')
        else:
            merged[place] = _merge_object(merged[place], item, node.items or ANY)
    return _arrange(merged, patch, items, key), merged


def _merge_in_order(target: Json, patch: Json, directive: str, parent: Node) -> None:
    """Carry out one $setElementOrder, and with it the patch of its list."""
    order = patch.pop(directive)
    if type(order) is not list:
        raise misfit(f'"{directive}" must be a list')
    name = _directed_at(directive, _ORDER)
    node = field_node(parent, name)
    key = node.patch_merge_key
    items, changes = target.get(name, []), patch.get(name, [])
    if type(items) is not list or type(changes) is not list or node.type != "array":
        raise misfit(f'"{directive}" orders something that is not a list')
    if order:
        ordered = (_identity(item, key) for item in order)
        if not all(_identity(item, key) in ordered for item in changes if not _is_directive(item)):
            raise misfit(f'the items of "{name}" in the patch are not in the order of {directive}')
    if name not in patch:
        merged = items
    elif name not in target:
        merged = _without_directives(changes)
    elif "merge" in node.patch_strategies:
        merged, arrivals = _merge_list(items, changes, node)
        if key:
            # As many new items as the patch deleted count as having been at the list's end.
            items = arrivals[: len(items)]
    else:
        merged = changes
    if name in target or name in patch:
        target[name] = _arrange(merged, order, items, key)
    patch.pop(name, None)


def _arrange(merged: list[Any], order: list[Any], before: list[Any], key: str) -> list[Any]:
    """Put the items that `order` names in that order, and weave the others in as they were.

    An unnamed item goes ahead of a named one only if both were in `before`, that way round.
    """
    wanted, was = _ranks(order, key), _ranks(before, key)
    entries = [(_identity(item, key), item) for item in merged]
    named = sorted((each for each in entries if each[0] in wanted), key=lambda e: wanted[e[0]])
    others = sorted(
        ((was.get(identity, -1), item) for identity, item in entries if identity not in wanted),
        key=lambda entry: entry[0],
    )
    result, taken = [], 0
    for identity, item in named:
        while taken < len(others) and 0 <= others[taken][0] < was.get(identity, -1):
            result.append(others[taken][1])
            taken += 1
        result.append(item)
    return result + [item for _, item in others[taken:]]
