"""Labels that nodes once had, and that selectors should no longer name."""

from collections.abc import Iterator

_SUCCESSORS = {
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "node-role.kubernetes.io/master": "node-role.kubernetes.io/control-plane",
}


def deprecated_label(key: str, field: str) -> Iterator[str]:
    """A warning, if the key is one of them."""
    if key in _SUCCESSORS:
        yield f'{field}: {key} is deprecated; use "{_SUCCESSORS[key]}" instead'
