"""The objects that are written. As served, managedFields included, a Widget has about 1.5 KB."""

from benchmarks.wrk import NUMBER, SHARD
from tests.support import manifests

_STRING = {"type": "string", "maxLength": 1024}
_PORT = {
    "type": "object",
    "required": ["name", "port"],
    "properties": {
        "name": {"type": "string", "pattern": "^[a-z][a-z0-9-]*$"},
        "port": {"type": "integer", "minimum": 1, "maximum": 65535},
        "protocol": {"type": "string", "enum": ["TCP", "UDP"], "default": "TCP"},
    },
}
_SPEC = {
    "type": "object",
    "required": ["image"],
    "properties": {
        "image": _STRING,
        "revision": _STRING,
        "notes": _STRING,
        "replicas": {"type": "integer", "minimum": 0, "default": 1},
        "ports": {"type": "array", "items": _PORT},
        "settings": {"type": "object", "additionalProperties": _STRING},
    },
}
_IMAGE = "registry.example.com/shop/checkout:1.4.2"
_SETTINGS = {f"setting-{n}": f"the value of setting {n}" for n in range(6)}


def widget_crd(group):
    return manifests.widget_crd(group, {"type": "object", "properties": {"spec": _SPEC}})


def widget(group, key=NUMBER):
    spec = {
        "image": _IMAGE,
        "revision": NUMBER,
        "notes": "n" * 300,
        "ports": [{"name": "http", "port": 80}, {"name": "metrics", "port": 9090}],
        "settings": _SETTINGS,
    }
    return manifests.widget(group, "", **spec) | {"metadata": _metadata(key)}


def config_map(group):
    return manifests.config_map("", **_SETTINGS, notes="n" * 600) | {"metadata": _metadata(NUMBER)}


def deployment(group):
    container = {
        "name": "checkout",
        "image": _IMAGE,
        "ports": [{"containerPort": 80}],
        "env": [{"name": "MODE", "value": "production"}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
    }
    labels = {"app": "checkout"}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": _metadata(NUMBER),
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    }


def _metadata(key):
    return {"name": f"object-{key}", "labels": {"app": "checkout", "shard": f"s{SHARD}"}}
