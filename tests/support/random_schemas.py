"""Seeded random structural schemas, values that nearly fit them, and ways to spoil a schema."""

import copy

NAMES = ("a", "b", "c", "d")
STRINGS = ("", "a", "ab", "abc", "ünï", "A-1", "10.0.0.1", "2024-02-29", "50%")
INTEGERS = (-3, 0, 1, 2, 3, 4, 10)
NUMBERS = (*INTEGERS, 0.5, 1.5, -2.25, 0.3)
JUNK = (None, True, 7, 2.5, "junk", {}, {"a": 1, "z": {"y": None}}, [1, None], [{"z": 1}])

_RESTRICTIONS = {
    "string": {
        "minLength": (1, 3),
        "maxLength": (0, 2, 3),
        "pattern": ("^a", "b$", r"^\pL+$", r"\d"),
        "enum": (["a", "ab"], [""]),
    },
    "integer": {
        "minimum": (0, 2, 1.5),
        "maximum": (1, 3),
        "exclusiveMinimum": (True,),
        "exclusiveMaximum": (True,),
        "multipleOf": (2, 3),
        "enum": ([1, 2],),
    },
    "number": {
        "minimum": (0.5, -2.25),
        "maximum": (1.5, 3),
        "exclusiveMaximum": (True,),
        "multipleOf": (0.1, 0.5, 2),
        "enum": ([0.5, 1],),
    },
    "boolean": {"enum": ([True],)},
    "array": {"minItems": (1, 2), "maxItems": (0, 2)},
    "object": {"minProperties": (1, 2), "maxProperties": (1, 3), "required": (["a"], ["b", "c"])},
}
_SCALARS = {"string": STRINGS, "integer": INTEGERS, "number": NUMBERS, "boolean": (True, False)}


def random_schema(rng, depth=2):
    """A schema that a CRD may have."""
    shapes = [_scalar] * 3 + [_free] + [_struct, _struct, _map, _list, _keyed_list] * (depth > 0)
    schema = rng.choice(shapes)(rng, depth - 1)
    if rng.random() < 0.15:
        schema["nullable"] = True
    if "type" not in schema:
        return schema
    if rng.random() < 0.25 and (default := _safe_default(schema)) is not None:
        return schema | {"default": default}
    return schema | _restrictions(rng, schema, 2)


def _scalar(rng, depth):
    return {"type": rng.choice(list(_SCALARS))}


def _free(rng, depth):
    preserve = {"x-kubernetes-preserve-unknown-fields": True}
    return copy.deepcopy(
        rng.choice(
            [
                preserve,
                preserve | {"type": "object"},
                preserve | {"type": "object", "x-kubernetes-embedded-resource": True},
                {"x-kubernetes-int-or-string": True},
                {"x-kubernetes-int-or-string": True, "pattern": "%$", "maximum": 3},
                {"type": "object", "additionalProperties": rng.random() < 0.7},
                {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
            ]
        )
    )


def _struct(rng, depth):
    names = rng.sample(NAMES, rng.randint(1, 3))
    schema = {"type": "object", "properties": {name: random_schema(rng, depth) for name in names}}
    if rng.random() < 0.2:
        schema["x-kubernetes-preserve-unknown-fields"] = True
    if rng.random() < 0.1:
        schema["x-kubernetes-embedded-resource"] = True
    return schema


def _map(rng, depth):
    return {"type": "object", "additionalProperties": random_schema(rng, depth)}


def _list(rng, depth):
    schema = {"type": "array", "items": random_schema(rng, depth)}
    return schema | ({"x-kubernetes-preserve-unknown-fields": True} if rng.random() < 0.1 else {})


def _keyed_list(rng, depth):
    keys = {"k": {"type": "string"}, "n": {"type": "integer", "default": 1}}
    properties = keys | {"a": random_schema(rng, depth), "b": random_schema(rng, 0)}
    return {
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": rng.choice([["k"], ["k", "n"]]),
        "items": {"type": "object", "required": ["k"], "properties": properties},
    }


def _safe_default(schema):
    if schema.get("x-kubernetes-embedded-resource"):
        return None
    empty = {"object": {}, "array": []}
    return empty[schema["type"]] if schema["type"] in empty else _SCALARS[schema["type"]][1]


def _restrictions(rng, schema, depth):
    keywords = _RESTRICTIONS.get(schema.get("type"), {})
    chosen = {name: rng.choice(values) for name, values in keywords.items() if rng.random() < 0.2}
    if depth and rng.random() < 0.25:
        junctor = rng.choice(["allOf", "anyOf", "oneOf", "not"])
        branches = [_branch(rng, schema, depth - 1) for _ in range(rng.randint(2, 3))]
        chosen[junctor] = branches[0] if junctor == "not" else branches
    return chosen


def _branch(rng, schema, depth):
    branch = _restrictions(rng, schema, depth) | _restrictions(rng, schema, 0)
    if "properties" in schema and rng.random() < 0.6:
        name = rng.choice(sorted(schema["properties"]))
        branch["properties"] = {name: _branch(rng, schema["properties"][name], depth)}
    if "items" in schema and rng.random() < 0.6:
        branch["items"] = _branch(rng, schema["items"], depth)
    return branch


def random_value(rng, schema, junk=0.08):
    """A value of the schema's shape, but for a share of `junk` parts."""
    kind = schema.get("type")
    if rng.random() < junk or (not kind and not schema.get("x-kubernetes-int-or-string")):
        return copy.deepcopy(rng.choice((*JUNK, None, None)))
    if kind == "array":
        return [random_value(rng, schema["items"], junk) for _ in range(rng.randint(0, 3))]
    if kind == "object":
        return _random_object(rng, schema, junk)
    return rng.choice(_SCALARS.get(kind, STRINGS + INTEGERS))


def _random_object(rng, schema, junk):
    values = schema.get("additionalProperties")
    parts = schema.get("properties") or dict.fromkeys(NAMES[:3], values if values else {})
    value = {
        name: random_value(rng, part if type(part) is dict else {}, junk)
        for name, part in parts.items()
        if name == "k" or rng.random() < 0.65
    }
    if rng.random() < junk:
        value["extra"] = copy.deepcopy(rng.choice(JUNK))
    if schema.get("x-kubernetes-embedded-resource") and rng.random() > junk:
        metadata = [{}, None, {"name": "A b", "extra": 1}, {"name": "a/b", "labels": {"!": ""}}]
        value |= {"apiVersion": "v1", "kind": "Pod", "metadata": rng.choice(metadata)}
    return value


def edited(rng, schema, value):
    """A value that differs from this one in a part at most."""
    if type(value) is dict and value and rng.random() < 0.85:
        name = rng.choice(sorted(value))
        part = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
        if type(part) is dict:
            return value | {name: edited(rng, part, value[name])}
        return value
    if type(value) is list and value and "items" in schema and rng.random() < 0.85:
        first = edited(rng, schema["items"], value[0]) if rng.random() < 0.6 else value[0]
        return [*value[1:], first]
    return random_value(rng, schema, junk=0)


_SPOILERS = {
    "type": ("object", "array", "string", "null", "text", None),
    "default": (1, "a", {"a": 1}, {"unknown": 1}, [1], {"kind": 1}, {"metadata": {"name": "/"}}),
    "nullable": (True,),
    "description": ("Words.",),
    "pattern": ("(", "(?=a)", "a{1001}", r"\pL"),
    "items": ({}, {"type": "object"}, [{"type": "string"}], None),
    "properties": ({"metadata": {"type": "string"}}, {"kind": {"type": "string", "default": "-"}}),
    "additionalProperties": (True, False, {}, {"type": "string"}),
    "required": (None, ["z"]),
    "uniqueItems": (True,),
    "anyOf": ([{"type": "integer"}, {"type": "string"}], [{"type": "string"}]),
    "allOf": ([{"anyOf": [{"type": "integer"}, {"type": "string"}]}], [{"items": {}}]),
    "not": ({"properties": {"z": {}}}, {"default": 1}),
    "$ref": ("#/a",),
    "$schema": ("a",),
    "id": ("a",),
    "definitions": ({"a": {"uniqueItems": True}},),
    "dependencies": ({"a": ["b"]},),
    "patternProperties": ({"a": {}},),
    "additionalItems": (False,),
    "x-kubernetes-embedded-resource": (True,),
    "x-kubernetes-int-or-string": (True,),
    "x-kubernetes-preserve-unknown-fields": (True, False, None),
    "x-kubernetes-list-type": ("atomic", "set", "map", "bag", None),
    "x-kubernetes-list-map-keys": (["a"], ["k", "k"], ["z"], None),
    "x-kubernetes-map-type": ("atomic", "granular", "loose"),
}


def spoil(rng, schema):
    """Set or remove one keyword somewhere in a schema, which often makes it invalid."""
    target = rng.choice(list(_subschemas(schema)))
    keyword = rng.choice(list(_SPOILERS))
    target[keyword] = copy.deepcopy(rng.choice(_SPOILERS[keyword]))
    if target[keyword] is None:
        del target[keyword]


def _subschemas(schema):
    if type(schema) is dict:
        yield schema
        nested = [schema.get(name) for name in ("items", "additionalProperties", "not")]
        nested += [each for name in ("allOf", "anyOf", "oneOf") for each in schema.get(name, ())]
        for child in (*nested, *schema.get("properties", {}).values()):
            yield from _subschemas(child)
