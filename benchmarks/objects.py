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
_DEPTH = 40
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


def large_widget(group):
    """About 100 KB."""
    manifest = widget(group)
    manifest["spec"]["settings"] = {f"setting-{n}": "v" * 220 for n in range(380)}
    return manifest


def deep_crd(group):
    level = {"type": "object", "properties": {"name": _STRING}}
    for _ in range(_DEPTH):
        count = {"type": "integer", "minimum": 0, "default": 1}
        level = {"type": "object", "properties": {"name": _STRING, "count": count, "next": level}}
    return manifests.widget_crd(group, {"type": "object", "properties": {"spec": level}})


def deep_widget(group):
    level = {"name": "last"}
    for _ in range(_DEPTH):
        level = {"name": "level", "next": level}
    return widget(group) | {"spec": level}


def route(group):
    """An HTTPRoute of the Gateway API, whose definition has many CEL rules."""
    rules = [
        {
            "matches": [{"path": {"value": path}, "headers": [{"name": "tier", "value": "gold"}]}],
            "backendRefs": [{"name": "checkout", "port": 8080}],
        }
        for path in ("/cart", "/orders")
    ]
    spec = {"parentRefs": [{"name": "edge"}], "hostnames": ["shop.example.com"], "rules": rules}
    return widget(group) | {"kind": "HTTPRoute", "spec": spec}


def pod(group):
    spec = deployment(group)["spec"]["template"]["spec"] | {"nodeName": f"node-{SHARD}"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": _metadata(NUMBER), "spec": spec}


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
