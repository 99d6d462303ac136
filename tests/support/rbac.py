"""Roles, bindings and reviews, briefly. Lists of words are given as one string."""

import contextlib

from tests.support.manifests import fresh_name

GROUP = "rbac.authorization.k8s.io"
REVIEWS = "/apis/authorization.k8s.io/v1"
ALICE = {"kind": "User", "name": "alice"}
VERBS = ["get", "list", "create", "update", "*"]
GROUPS = ["", "apps", "*"]
RESOURCES = ["pods", "pods/log", "pods/*", "*/log", "*/*", "configmaps", "*"]
URLS = ["/a", "/a/", "/a/*", "/a*", "/a/b", "/b**", "/*/b"]
NAMES = ["one", "two", "*"]


def rule(verbs, resources, groups="", names=""):
    listed = {
        "verbs": verbs.split(),
        "apiGroups": groups.split(" "),
        "resources": resources.split(),
    }
    return listed | ({"resourceNames": names.split()} if names else {})


def role(name, *rules, kind="Role", labels=None, **fields):
    meta = {"name": name} | ({"labels": labels} if labels else {})
    return {
        "apiVersion": f"{GROUP}/v1",
        "kind": kind,
        "metadata": meta,
        "rules": list(rules),
    } | fields


def cluster_role(name, *rules, **fields):
    return role(name, *rules, kind="ClusterRole", **fields)


def selecting(*labels):
    return {"clusterRoleSelectors": [{"matchLabels": {label: "true"}} for label in labels]}


def binding(name, to, *subjects, kind="RoleBinding"):
    """`to` is a role, or the name of a ClusterRole."""
    to = cluster_role(to) if isinstance(to, str) else to
    return {
        "apiVersion": f"{GROUP}/v1",
        "kind": kind,
        "metadata": {"name": name},
        "roleRef": {"apiGroup": GROUP, "kind": to["kind"], "name": to["metadata"]["name"]},
        "subjects": list(subjects or [ALICE]),
    }


def grant(admin, *rules):
    """Give alice rights in the admin's namespace. Returns the role and the binding."""
    granted = role(fresh_name(), *rules)
    bound = binding(granted["metadata"]["name"], granted)
    admin.create(granted).ok()
    admin.create(bound).ok()
    return granted, bound


@contextlib.contextmanager
def present(admin, *manifests):
    """For cluster-wide objects, which other tests must not meet."""
    with contextlib.ExitStack() as stack:
        for manifest in manifests:
            admin.create(manifest).ok()
            stack.callback(admin.delete, manifest)
        yield


def granted_everywhere(admin, *rules):
    granted = cluster_role(fresh_name(), *rules)
    return present(admin, granted, binding(fresh_name(), granted, kind="ClusterRoleBinding"))


def some(rng, values, most=2):
    return rng.sample(values, rng.randint(1, most))


def random_rule(rng, urls=False):
    if urls and rng.random() < 0.3:
        return {"verbs": some(rng, VERBS), "nonResourceURLs": some(rng, URLS)}
    made = {"verbs": some(rng, VERBS), "apiGroups": some(rng, GROUPS)}
    made["resources"] = some(rng, RESOURCES)
    return made | ({"resourceNames": some(rng, NAMES)} if rng.random() < 0.3 else {})
