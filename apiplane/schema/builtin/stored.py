"""The one mark that kube-apiserver's storage leaves on an object.

It stores protobuf, which cannot tell an empty list from none. So where JSON always shows a list,
such as a Role's rules, an empty one comes back as null.
"""

from functools import cache
from typing import Any

from apiplane.api.objects import Json
from apiplane.schema.builtin import table

Plan = tuple[tuple[str, str, "Plan"], ...]
"""The fields that are or lead to such a list: the name, the type's prefix, and what lies below."""


@cache
def _plan(name: str) -> Plan:
    # A JSON schema holds itself, and no such list.
    if name == table.SCHEMA or not table.is_named(name):
        return ()
    steps = []
    for key, field in table.lookup(name).fields.items():
        prefix, below = table.split(field.type)[0], _plan(table.leaf(field.type))
        if below or (prefix == table.LIST and field.omit == "never"):
            steps.append((key, prefix, below))
    return tuple(steps)


def null_empty_lists(name: str, obj: Json) -> None:
    """`obj` is normalized, and of the named type."""
    _follow(_plan(name), obj)


def _follow(plan: Plan, obj: Any) -> None:
    for key, prefix, below in plan:
        value = obj.get(key)
        if value == []:
            obj[key] = None
        elif value and below:
            held = (
                value
                if prefix == table.LIST
                else value.values()
                if prefix == table.MAP
                else [value]
            )
            for item in held:
                _follow(below, item)
