"""Generates values of the built-in types, without regard to validation."""

import random
from base64 import b64encode

from apiplane.schema.builtin import builtin_resources, schema_of, table

STORED = [
    resource
    for resource in builtin_resources()
    if "watch" in resource.verbs and resource.version != "v1alpha1"
]
"""The stored kinds that kube-apiserver has too."""
SCHEMA_DEPTH = 2

LEAVES = {
    "string": lambda pick: pick.choice(["a", "é-b", "c.d"]) + str(pick.randrange(1000)),
    "bool": lambda pick: True,
    "int32": lambda pick: pick.choice([1, -1]) * pick.randrange(1, 2**31),
    "int64": lambda pick: pick.choice([1, -1]) * pick.randrange(1, 2**63),
    "float64": lambda pick: pick.randrange(1, 100) + 0.5,
    "bytes": lambda pick: b64encode(pick.randbytes(5)).decode(),
    "any": lambda pick: 1,
    table.QUANTITY: lambda pick: pick.choice(["100m", "3Gi", "12e6"]),
    table.INT_OR_STRING: lambda pick: pick.choice([80, "http"]),
    table.TIME: lambda pick: f"{pick.choice([1950, 1970, 2031])}-01-01T00:00:00Z",
    table.MICRO_TIME: lambda pick: f"{pick.choice([1950, 2031])}-02-03T04:05:06.000700Z",
    table.FIELDS_V1: lambda pick: {"f:a": {}},
    table.RAW_EXTENSION: lambda pick: {"free": [1, None]},
    table.ANY_JSON: lambda pick: pick.choice([0, "", {"a": [1]}]),
}
ZEROS = {"string": "", "bool": False, "int32": 0, "int64": 0, "float64": 0, table.QUANTITY: "0"}


def populated(api_version, kind, seed=0, *, zeros=False):
    """An object with every field set. With `zeros`, scalars are set to their zero values."""
    pick = random.Random(seed)

    def value(spelling, schemas):
        prefix, held = table.split(spelling)
        if prefix == table.POINTER:
            return value(held, schemas)
        if prefix == table.LIST:
            return [value(held, schemas)]
        if prefix == table.MAP:
            return {"key": value(held, schemas)}
        if held in LEAVES:
            return ZEROS[held] if zeros and held in ZEROS else LEAVES[held](pick)
        if held in table.SCHEMA_ALTERNATIVES:
            return value(pick.choice([table.SCHEMA, table.SCHEMA_ALTERNATIVES[held]]), schemas)
        schemas += held == table.SCHEMA
        if schemas > SCHEMA_DEPTH:
            return {"type": "string"}
        return {
            name: value(field.type, schemas)
            for name, field in table.lookup(held).fields.items()
            # Protobuf has no place for the kind of an object inside another.
            if field.proto or name not in ("apiVersion", "kind")
            if (held, name) != (table.OBJECT_META, "initializers")
        }

    obj = value(table.type_of_kind(api_version, kind), 0)
    return obj | {"apiVersion": api_version, "kind": kind}


def normalized(obj):
    schema_of(obj["apiVersion"], obj["kind"]).normalize(obj)
    return obj
