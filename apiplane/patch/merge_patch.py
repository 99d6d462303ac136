"""JSON Merge Patch (RFC 7386), which in Kubernetes also drops null fields inside new lists."""

from typing import Any

from apiplane.api.errors import BadRequest
from apiplane.api.objects import Json


def apply_merge_patch(obj: Any, patch: Any) -> Any:
    """May change and return `obj`, and take values from `patch`."""
    if type(patch) is not dict:
        raise BadRequest("a merge patch must be an object")
    return _merge(obj, patch)


def without_null_fields(value: Any) -> Any:
    if type(value) is dict:
        return {name: without_null_fields(each) for name, each in value.items() if each is not None}
    if type(value) is list:
        return [without_null_fields(item) for item in value]
    return value


def _merge(target: Json, patch: Json) -> Json:
    for name, value in patch.items():
        if value is None:
            target.pop(name, None)
        elif type(target.get(name)) is not dict:
            target[name] = without_null_fields(value)
        elif type(value) is dict:
            _merge(target[name], value)
        else:
            target[name] = value
    return target
