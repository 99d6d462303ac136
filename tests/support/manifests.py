"""Small manifests for tests in which the content does not matter."""

import secrets


def fresh_name():
    return f"test-{secrets.token_hex(5)}"


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def widget_crd(group, schema=None, scope="Namespaced", **version):
    """Defines Widget. Without a schema it keeps every field."""
    schema = schema or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, **version}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"widgets.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": "Widget", "plural": "widgets", "shortNames": ["wd"]},
            "versions": [{**version, "schema": {"openAPIV3Schema": schema}}],
        },
    }


def widget(group, name, **spec):
    return {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec}


def pod(name, *resources, **spec):
    """With a container for each of `resources`, or one that asks for nothing."""
    spec["containers"] = [container(f"c{n}", each) for n, each in enumerate(resources or [{}])]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def container(name, resources=None, **fields):
    return {"name": name, "image": "app:1", "resources": resources or {}, **fields}


def resource_quota(name, hard, **spec):
    meta, spec = {"name": name}, {"hard": hard, **spec}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": meta, "spec": spec}


def limit_range(name, *limits):
    meta, spec = {"name": name}, {"limits": list(limits)}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": meta, "spec": spec}
