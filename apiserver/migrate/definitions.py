"""ThirdPartyResources and v1beta1 CustomResourceDefinitions as v1 definitions."""

from apiplane.api.objects import Json, clone, copy_fields
from apiserver.migrate.schemas import PRESERVE, Note, structural

DEFINITION = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
_APPROVAL = "api-approved.kubernetes.io"
_PROTECTED_DOMAINS = (".k8s.io", ".kubernetes.io")
_SHARED_BY_VERSIONS = {
    "validation": "schema",
    "subresources": "subresources",
    "additionalPrinterColumns": "additionalPrinterColumns",
    "selectableFields": "selectableFields",
}


def _plural(kind: str) -> str:
    """The path at which Kubernetes served a third-party kind."""
    word = kind.lower()
    if word.endswith("endpoints"):
        return word
    return word[:-1] + "ies" if word.endswith("y") else word + ("es" if word.endswith("s") else "s")


def from_third_party(old: Json, note: Note) -> Json:
    first, _, group = old["metadata"]["name"].partition(".")
    if "." not in group:
        raise ValueError("its name must be a kind and a domain, as in cron-tab.example.com")
    kind = "".join(word.capitalize() for word in first.split("-"))
    schema = {"type": "object", PRESERVE: True}
    copy_fields(old, schema, ["description"])
    spec = {
        "group": group,
        "names": {"kind": kind, "plural": _plural(kind), "singular": kind.lower()},
        "validation": {"openAPIV3Schema": schema},
        "versions": [
            {"name": version["name"], "served": True, "storage": index == 0}
            for index, version in enumerate(old.get("versions") or [{"name": "v1"}])
        ],
    }
    metadata = old["metadata"] | {"name": f"{_plural(kind)}.{group}"}
    metadata.pop("namespace", None)
    return from_v1beta1({"metadata": metadata, "spec": spec}, note)


def from_v1beta1(old: Json, note: Note) -> Json:
    spec = old["spec"]
    only = spec.pop("version", None)
    versions = spec.pop("versions", None) or [{"name": only, "served": True, "storage": True}]
    keep_unknown = spec.pop("preserveUnknownFields", True)
    shared = {new: spec.pop(name, None) for name, new in _SHARED_BY_VERSIONS.items()}
    for version in versions:
        version |= {name: clone(value) for name, value in shared.items() if value}
        schema = (version.get("schema") or {}).get("openAPIV3Schema")
        schema = structural(schema or {}, keep_unknown or not schema, note)
        version["schema"] = {"openAPIV3Schema": schema}
        for column in version.get("additionalPrinterColumns") or ():
            column["jsonPath"] = column.pop("JSONPath")
    spec |= {"scope": spec.get("scope") or "Namespaced", "versions": versions}
    conversion = spec.get("conversion") or {}
    reviews = conversion.pop("conversionReviewVersions", None) or ["v1beta1"]
    if config := conversion.pop("webhookClientConfig", None):
        conversion["webhook"] = {"clientConfig": config, "conversionReviewVersions": reviews}
    if f".{spec['group']}".endswith(_PROTECTED_DOMAINS):
        annotations = old["metadata"].get("annotations") or {}
        old["metadata"]["annotations"] = {_APPROVAL: "unapproved, migrated"} | annotations
    return {**DEFINITION, "metadata": old["metadata"], "spec": spec}
