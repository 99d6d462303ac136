"""The operators and functions that kube-apiserver 1.34 lets a new expression use."""

from collections.abc import Sequence
from functools import cache

from apiplane.schema.cel.functions.overload import Overload


def named(name: str) -> Sequence[Overload]:
    return _by_name().get(name, ())


@cache
def _by_name() -> dict[str, list[Overload]]:
    # Imported at the first expression, so that a server without any starts sooner.
    from apiplane.schema.cel.functions import (
        addresses,
        authorization,
        collections,
        conversions,
        formats,
        interpolation,
        operators,
        quantities,
        strings,
        times,
        urls,
        versions,
    )

    libraries = (operators, conversions, collections, strings, interpolation, times)
    kubernetes = (addresses, authorization, formats, quantities, urls, versions)
    table: dict[str, list[Overload]] = {}
    for module in (*libraries, *kubernetes):
        for overload in module.overloads():
            table.setdefault(overload.name, []).append(overload)
    return table
