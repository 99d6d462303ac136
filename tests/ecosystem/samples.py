"""Workloads that the runner can run."""

IDLE = "echo started $VERSION; exec sleep 3600"


def pod_spec(script=IDLE, version="one", **fields):
    env = [{"name": "VERSION", "value": version}]
    container = {"name": "app", "image": "none", "command": ["sh", "-c", script], "env": env}
    return {"containers": [container], **fields}


def pod(name):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod_spec()}


def workload(kind, name, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec()}
    spec = {"selector": {"matchLabels": labels}, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def job(name, script, **spec):
    spec["template"] = {"spec": pod_spec(script, restartPolicy="Never")}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}
