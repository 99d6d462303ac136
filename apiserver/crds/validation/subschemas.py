"""The schemas that lie within a schema, each with its path."""

from collections.abc import Iterable, Iterator

from apiplane.api.objects import Json

STRUCTURE = ("properties", "items", "additionalProperties")
"""Keywords whose schemas describe a part of the value."""
JUNCTORS = ("allOf", "anyOf", "oneOf", "not")
"""Keywords whose schemas say more about the same value."""

_BY_NAME = ("properties", "definitions", "dependencies")
_NESTING = frozenset((*STRUCTURE, *JUNCTORS, *_BY_NAME))


def children(schema: Json, field: str, keywords: Iterable[str]) -> Iterator[tuple[Json, str]]:
    for keyword in keywords:
        nested = schema.get(keyword)
        if type(nested) is dict and keyword not in _BY_NAME:
            yield nested, f"{field}.{keyword}"
        elif isinstance(nested, dict | list):
            for key, child in nested.items() if isinstance(nested, dict) else enumerate(nested):
                if type(child) is dict:
                    yield child, f"{field}.{keyword}[{key}]"


def walk(
    schema: Json, field: str, keywords: Iterable[str] = _NESTING
) -> Iterator[tuple[Json, str]]:
    """A schema, and all that the keywords lead to from it."""
    followed = frozenset(keywords)
    pending: list[Iterator[tuple[Json, str]]] = [iter([(schema, field)])]
    while pending:
        for current in pending[-1]:
            yield current
            if present := [keyword for keyword in current[0] if keyword in followed]:
                pending.append(children(*current, present))
                break
        else:
            pending.pop()
