"""The valid objects in this folder, and seeded ways of damaging them."""

from pathlib import Path

import yaml

from apiplane.api.objects import clone
from apiplane.schema.builtin import schema_of
from tests.support.mutations import shared_fields


def _load(name):
    return list(yaml.safe_load_all(Path(__file__).with_name(name).read_text()))


PODS = {pod["metadata"]["name"]: pod for pod in _load("pods.yaml")}
OBJECTS = PODS | {obj["metadata"]["name"]: obj for obj in _load("controllers.yaml")}
(STATUSES,) = _load("statuses.yaml")
(VARIANTS,) = _load("variants.yaml")
(POD_CHANGES,) = _load("pod_changes.yaml")
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}

_TEXTS = ("", "x", "Not Valid", "../up", "/abs", "a.b/c", "a_b", " padded", "x" * 70, "Always")
_NUMBERS = (-1, 0, 1, 2, 101, 600, 70_000, 200_000)
_AMOUNTS = ("-1", "0", "1500m", "3Mi", "9Ti")
_PORTIONS = (-1, 0, 3, 70_000, "0%", "150%", "http", "")


def sample(name):
    return clone(OBJECTS[name])


def _places(holder, node):
    """Each (container, key, node) below a value, among them the fields that it lacks."""
    if isinstance(holder, list):
        children = dict.fromkeys(range(len(holder)), node.items)
    else:
        children = shared_fields(node) or dict.fromkeys(holder, node.additional)
    for key, child in children.items():
        if child is not None:
            yield holder, key, child
            if isinstance(value := _get(holder, key), dict | list):
                yield from _places(value, child)


def _get(holder, key):
    return holder[key] if isinstance(holder, list) else holder.get(key)


def _value(node, texts, random):
    """Of the right type, and seldom right otherwise."""
    if node.additional:
        return {random.choice(("cpu", "memory", "x")): _value(node.additional, texts, random)}
    if node.type == "object":
        fields = sorted(shared_fields(node))
        names = random.sample(fields, min(len(fields), 2))
        return {name: _value(node.properties[name], texts, random) for name in names}
    if node.type == "array":
        return [_value(node.items, texts, random)]
    if node.source.get("format") == "date-time":
        return "2015-01-01T00:00:00Z"
    if node.type == "string":
        return random.choice(random.choice([_TEXTS, texts, node.source.get("enum", _TEXTS)]))
    by_type = {"integer": _NUMBERS, "boolean": (True, False)}
    return random.choice(by_type.get(node.type, _PORTIONS if node.int_or_string else _AMOUNTS))


def damage(obj, part, random):
    """Drop, replace, repeat or add one field below `obj[part]`."""
    root = schema_of(obj["apiVersion"], obj["kind"]).root
    places = list(_places(obj[part], root.properties[part]))
    texts = [text for holder, key, _ in places if isinstance(text := _get(holder, key), str)]
    taken = [place for place in places if _get(*place[:2]) is not None]
    holder, key, node = random.choice(random.choice([taken, taken, places]) or places)
    value, how = _get(holder, key), random.random()
    if value is not None and how < 0.25:
        del holder[key]
    elif isinstance(value, list) and value and how < 0.7:
        value.append(clone(random.choice(value)))
    elif isinstance(value, dict) and value and not node.properties:
        value[random.choice(_TEXTS)] = value.pop(random.choice(sorted(value)))
    else:
        holder[key] = _value(node, texts or _TEXTS, random)
