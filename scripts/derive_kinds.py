"""Derives apiplane/schema/builtin/table.json from a kube-apiserver and its binary.

    python -m scripts.derive_kinds --kubeconfig FILE --binary kube-apiserver

Discovery gives the resources, and OpenAPI the rules for merging. The binary gives what no
document does: which fields are pointers, which are omitted when empty, and their protobuf
numbers. apiplane/schema/builtin/table.py describes the result.
"""

import argparse
import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from apiplane.api.objects import Json, join_api_version
from scripts.go_binary import GoBinary, GoType

TABLE = Path(__file__).parent.parent / "apiplane/schema/builtin/table.json"
META = "io.k8s.apimachinery.pkg.apis.meta.v1."
UNDOCUMENTED_KINDS = ("Table", "PartialObjectMetadata", "PartialObjectMetadataList")
"""Kinds of meta.k8s.io that the server speaks and leaves out of OpenAPI."""
EXTENSION = "x-kubernetes-"
KINDS = EXTENSION + "group-version-kind"
AGGREGATOR: Json = {
    "group": "apiregistration.k8s.io",
    "version": "v1",
    "groupPriorityMinimum": 18000,
    "versionPriority": 15,
}
"""The one group that has no APIService to ask."""

Get = Callable[[str], Json]


def derive(binary: Path, get: Get) -> Json:
    services = get("/apis/apiregistration.k8s.io/v1/apiservices")["items"]
    built_in = [
        service["spec"]
        for service in services
        if "onstart" in service["metadata"].get("labels", {}).values()
    ]
    components: Json = {}
    groups = {}
    for spec in [*built_in, AGGREGATOR]:
        api_version = join_api_version(spec.get("group", ""), spec["version"])
        path = f"/apis/{api_version}" if spec.get("group") else f"/api/{api_version}"
        components |= get(f"/openapi/v3{path}")["components"]["schemas"]
        groups[api_version] = {
            "groupPriority": spec["groupPriorityMinimum"],
            "versionPriority": spec["versionPriority"],
            "resources": resources(get(path)["resources"]),
        }
    kinds = {f"meta.k8s.io/v1/{kind}": META + kind for kind in UNDOCUMENTED_KINDS}
    for name, component in components.items():
        # The meta kinds name every group version. The first, core's, stands for them all.
        for kind in component.get(KINDS, [])[:1]:
            kinds[f"{join_api_version(kind['group'], kind['version'])}/{kind['kind']}"] = name
    types = TypeReader(GoBinary(binary), components)
    for name in [*components, *kinds.values()]:
        types.add(name)
    sections: Json = {"groups": groups, "kinds": kinds, "types": types.found}
    return {title: dict(sorted(section.items())) for title, section in sections.items()}


def resources(discovered: list[Json]) -> Json:
    kept = ("kind", "group", "version", "singularName", "namespaced", "shortNames", "categories")
    return {
        entry["name"]: {key: entry[key] for key in kept if entry.get(key)}
        | {"verbs": sorted(entry["verbs"])}
        for entry in sorted(discovered, key=lambda entry: entry["name"])
    }


def component_name(struct: GoType) -> str:
    host, *rest = struct.path.split("/")
    return ".".join([*reversed(host.split(".")), *rest])


class TypeReader:
    """Joins each Go struct with its OpenAPI component and its protobuf message."""

    def __init__(self, binary: GoBinary, components: Json) -> None:
        self.structs = {component_name(struct): struct for struct in binary.structs()}
        self.messages = dict(binary.messages())
        self.components = components
        self.found: Json = {}

    def add(self, name: str) -> None:
        if name in self.found:
            return
        entry = self.found[name] = {}
        component = self.components.get(name, {})
        if component and "properties" not in component and any(self.structs[name].fields()):
            entry["opaque"] = {
                key: value for key, value in component.items() if key != "description"
            }
        else:
            entry |= {key: component[key] for key in ["required"] if key in component}
            entry |= extensions(component)
            entry["fields"] = dict(self._fields(name, self.structs[name], ()))

    def _fields(
        self, owner: str, struct: GoType, outer: tuple[int, ...] | None
    ) -> Iterator[tuple[str, Json]]:
        """`outer` numbers the messages around an embedded struct; None if protobuf lacks it."""
        message = self.messages.get(struct.path.replace("/", ".").replace("-", "_"))
        declared = {field.number: field for field in message.field} if message else {}
        for field in struct.fields():
            name, *options = field.tags.get("json", "-").split(",")
            _, number, *_ = (field.tags.get("protobuf", "") + ",").split(",")
            wire = declared.get(int(number or 0))
            numbers = (*outer, wire.number) if wire and outer is not None else None
            if not name:
                yield from self._fields(owner, field.type, numbers)
            elif name != "-":
                entry: Json = {"type": self._spell(field.type, owner)}
                if omit := [option for option in ("omitzero", "omitempty") if option in options]:
                    entry["omit"] = omit[0].removeprefix("omit")
                if wire and numbers:
                    entry["proto"] = list(numbers)
                    if entry["type"][0] == "[" and wire.label != wire.LABEL_REPEATED:
                        entry["wrapped"] = True
                documented = self.components.get(owner, {}).get("properties", {})
                yield name, entry | keywords(documented.get(name, {}), entry)

    def _spell(self, go_type: GoType, owner: str) -> str:
        match go_type.kind:
            case "slice" if go_type.element.kind == "byte":
                return "bytes"
            case "slice" | "map" | "pointer" as kind:
                prefix = {"slice": "[]", "map": "{}", "pointer": "*"}[kind]
                return prefix + self._spell(go_type.element, owner)
            case "struct":
                name = component_name(go_type)
                self.structs.setdefault(name, go_type)
                self.add(name)
                return name.removeprefix(owner[: owner.rindex(".") + 1])
            case kind:
                return kind


def extensions(schema: Json) -> Json:
    found = {
        key.removeprefix(EXTENSION): value
        for key, value in schema.items()
        if key.startswith(EXTENSION) and key != KINDS
    }
    return {"extensions": found} if found else {}


def keywords(schema: Json, field: Json) -> Json:
    """What a property says that does not follow from the Go field."""
    found = {}
    optional = "omit" in field or field["type"].startswith("*")
    if (default := schema.get("default", {})) != {} and (default or optional):
        found["default"] = default
    leaf = schema.get("items") or schema.get("additionalProperties") or schema
    if "enum" in leaf:
        found["enum"] = leaf["enum"]
    return found | extensions(schema)


def render(value: Json, depth: int = 0) -> str:
    """JSON with a line for each field and resource, so that a new release gives a short diff."""
    if depth == 4 or not isinstance(value, dict) or not value:
        return json.dumps(value, separators=(",", ":"))
    indent = " " * depth
    lines = [
        f"{indent} {json.dumps(key)}:"
        + render(item, depth + 1 if depth != 2 or key in ("fields", "resources") else 4)
        for key, item in value.items()
    ]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Derive the table of built-in kinds.")
    parser.add_argument("--kubeconfig", required=True, help="of a running kube-apiserver")
    parser.add_argument("--binary", required=True, type=Path, help="that server's program")
    arguments = parser.parse_args()

    def get(path: str) -> Json:
        command = ["kubectl", "--kubeconfig", arguments.kubeconfig, "get", "--raw", path]
        return dict(json.loads(subprocess.check_output(command)))

    TABLE.write_text(render(derive(arguments.binary, get)) + "\n")


if __name__ == "__main__":
    main()
