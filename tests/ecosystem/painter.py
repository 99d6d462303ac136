"""A kopf operator. It keeps a ConfigMap for each Widget, and notes when one goes."""

import os

import kopf
from kubernetes import client, config

GROUP = os.environ["GROUP"]
core = client.CoreV1Api(config.new_client_from_config(os.environ["KUBECONFIG"]))


@kopf.on.create(GROUP, "widgets")
def paint(name, namespace, spec, body, **_):
    child = {"metadata": {"name": name}, "data": {"colour": spec["colour"]}}
    kopf.adopt(child)
    core.create_namespaced_config_map(namespace, child)
    kopf.info(body, reason="Painted", message=spec["colour"])
    return {"coats": 1}


@kopf.on.update(GROUP, "widgets", field="spec.colour")
def repaint(name, namespace, old, new, **_):
    core.patch_namespaced_config_map(name, namespace, {"data": {"colour": new, "under": old}})


@kopf.on.delete(GROUP, "widgets")
def bury(name, namespace, **_):
    core.create_namespaced_config_map(namespace, {"metadata": {"name": f"{name}-was-here"}})
