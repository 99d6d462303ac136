"""The extensions that come with apiplane."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

BUNDLED = {
    "runner": "aggregator.servers.runner.server:main",
    "timeseries": "aggregator.servers.timeseries.server:main",
    "workloads": "apiserver.extensions.workloads:main",
}
"""Each is a command that has the options --kubeconfig and --data-dir, and prints READY."""

Chosen = Mapping[str, Sequence[str]]
"""Names, each with the flags that it is to be started with."""


def choose(values: Iterable[str]) -> Chosen:
    """From values such as `a,b` and `a --flag`. Raises ValueError, with a message for the user."""
    chosen: dict[str, list[str]] = {}
    for names, *flags in filter(None, map(shlex.split, values)):
        if flags and "," in names:
            raise ValueError(f"flags can follow only one name, not {names!r}")
        for name in filter(None, names.split(",")):
            if name not in BUNDLED:
                raise ValueError(f"{name!r} is not one of {', '.join(sorted(BUNDLED))}")
            chosen.setdefault(name, []).extend(flags)
    return chosen
