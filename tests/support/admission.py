"""Webhook configurations and policies that concern one namespace, and so no other test."""

import base64
import json

API_VERSION = "admissionregistration.k8s.io/v1"
ALLOW = {"allowed": True}


def rule(*resources, groups=("*",), versions=("*",), operations=("*",), **fields):
    return {
        "apiGroups": list(groups),
        "apiVersions": list(versions),
        "operations": list(operations),
        "resources": list(resources),
        **fields,
    }


def only(namespace):
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}


def hook(name, client_config, namespace, *rules, **fields):
    """A namespaceSelector lets cluster-scoped objects through, so the rules leave them out."""
    return {
        "name": f"{name}.example.com",
        "clientConfig": client_config,
        "rules": [{"scope": "Namespaced", **each} for each in rules or [rule("configmaps")]],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        **only(namespace),
        **fields,
    }


def configuration(phase, name, *hooks):
    """`phase` is Mutating or Validating."""
    kind = f"{phase}WebhookConfiguration"
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "webhooks": hooks}


def policy(name, *validations, rules=None, **spec):
    """A validation may be just its expression."""
    checks = [{"expression": each} if isinstance(each, str) else each for each in validations]
    constraints = {"resourceRules": rules or [rule("configmaps")]}
    return {
        "apiVersion": API_VERSION,
        "kind": "ValidatingAdmissionPolicy",
        "metadata": {"name": name},
        "spec": {"matchConstraints": constraints, "validations": checks, **spec},
    }


def binding(name, namespace, actions=("Deny",), **spec):
    """For the policy of the same name."""
    spec = {"validationActions": actions, "matchResources": only(namespace), **spec}
    return {
        "apiVersion": API_VERSION,
        "kind": "ValidatingAdmissionPolicyBinding",
        "metadata": {"name": name},
        "spec": {"policyName": name, **spec},
    }


def patching(*operations):
    patch = base64.b64encode(json.dumps(operations).encode()).decode()
    return {**ALLOW, "patchType": "JSONPatch", "patch": patch}


def add(path, value):
    return {"op": "add", "path": path, "value": value}
