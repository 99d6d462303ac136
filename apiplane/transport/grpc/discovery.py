"""APIResourceDiscovery entries as the messages of the contract, and back."""

from apiplane.api.objects import Json
from apiplane.transport.grpc.stubs import extension_pb2 as pb


def resource_message(entry: Json) -> pb.Resource:
    return pb.Resource(
        plural=entry["resource"],
        singular=entry["singularResource"],
        kind=pb.Kind(**entry["responseKind"]),
        namespaced=entry["scope"] == "Namespaced",
        verbs=entry["verbs"],
        short_names=entry.get("shortNames"),
        categories=entry.get("categories"),
        subresources=[
            pb.Subresource(
                name=below["subresource"],
                kind=pb.Kind(**below["responseKind"]),
                verbs=below["verbs"],
            )
            for below in entry.get("subresources", ())
        ],
    )


def read_resource(message: pb.Resource, asked: pb.GroupVersion) -> Json:
    def response_kind(kind: pb.Kind) -> Json:
        owner = kind if kind.version else asked
        return {
            "group": owner.group,
            "version": owner.version,
            "kind": kind.kind or message.kind.kind,
        }

    optional = {
        "shortNames": list(message.short_names),
        "categories": list(message.categories),
        "subresources": [
            {
                "subresource": below.name,
                "responseKind": response_kind(below.kind),
                "verbs": list(below.verbs),
            }
            for below in message.subresources
        ],
    }
    return {
        "resource": message.plural,
        "responseKind": response_kind(message.kind),
        "scope": "Namespaced" if message.namespaced else "Cluster",
        "singularResource": message.singular,
        "verbs": list(message.verbs),
        **{name: value for name, value in optional.items() if value},
    }
