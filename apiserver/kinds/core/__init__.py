"""The kinds that every cluster starts from: namespaces, configuration, events, nodes."""

from collections.abc import Mapping

from apiserver.kinds.base import BuiltIn
from apiserver.kinds.core.configs import ConfigMap, Secret
from apiserver.kinds.core.namespaces import Namespace

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {
    ("v1", "ConfigMap"): ConfigMap,
    ("v1", "Namespace"): Namespace,
    ("v1", "Secret"): Secret,
}
