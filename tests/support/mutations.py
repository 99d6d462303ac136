"""Every manifest that differs from a given one in one field."""

from apiplane.api.objects import clone
from apiplane.schema.builtin import schema_of

REMOVED = object()

_TEXTS = ("", "other", "Not Valid!", "a/b", "*", "a" * 300)
_NUMBERS = (0, 1, -1, 70000)
_QUANTITIES = ("0", "-1", "1500u", "3Ti")


def mutations(manifest, *tops):
    """(path, value) pairs for `mutated`, below the fields `tops` of a built-in kind."""
    root = schema_of(manifest["apiVersion"], manifest["kind"]).root
    for name in tops:
        yield from _changes(manifest.get(name, REMOVED), root.properties[name], (name,))


def shared_fields(node):
    """Its properties, less the one that kube-apiserver lacks."""
    return {name: child for name, child in node.properties.items() if name != "initializers"}


def mutated(manifest, path, value):
    holder = copy = clone(manifest)
    for step in path[:-1]:
        holder = holder[step]
    if value is REMOVED:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return copy


def _changes(value, node, path):
    if value is not REMOVED:
        yield path, REMOVED
    yield from ((path, other) for other in _replacements(value, node) if other != value)
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _changes(item, node.items, (*path, index))
    elif isinstance(value, dict):
        for name, child in shared_fields(node).items():
            yield from _changes(value.get(name, REMOVED), child, (*path, name))
        for name in value if node.additional else ():
            yield from _changes(value[name], node.additional, (*path, name))


def _replacements(value, node):
    if node.type == "array":
        items = value if isinstance(value, list) else []
        return [
            [],
            *([*items, item] for item in [*items[:1], *_replacements(None, node.items)[:3]]),
        ]
    if node.additional:
        entries = value if isinstance(value, dict) else {}
        item = next(iter(entries.values()), "1")
        return [{}, *({**entries, key: item} for key in _TEXTS[:4])]
    if node.int_or_string:
        return [*_NUMBERS, *_TEXTS[:3]]
    if node.type == "string" and node.source.get("format") == "date-time":
        return ["2001-02-03T04:05:06Z", "2001-02-03T04:05:06.000007Z"]
    by_type = {"object": [{}], "boolean": [True, False], "integer": _NUMBERS, "": _QUANTITIES}
    return by_type.get(node.type) or [*node.source.get("enum", ()), *_TEXTS]
