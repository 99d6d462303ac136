"""Ingresses and their classes."""

from collections.abc import Iterator
from typing import ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiplane.rest.behavior import Write
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.addresses import NOT_AN_IP
from apiserver.kinds.cells import NONE, at
from apiserver.kinds.checks import (
    PORT_NUMBER,
    each,
    fields,
    forbidden,
    max_bytes,
    named,
    one_of,
    present,
    required,
    run,
    using,
    when,
)
from apiserver.kinds.classes import default_class
from apiserver.kinds.declared import Declared
from apiserver.kinds.domains import check_domain_and_path
from apiserver.kinds.network.service_rules import BALANCER_ADDRESS
from apiserver.kinds.network.services import balancer_addresses
from apiserver.kinds.pods.probes import PORT_NUMBER_OR_NAME

_CLASS_ANNOTATION = "kubernetes.io/ingress.class"
_DEFAULT_MARKERS = ("ingressclass.kubernetes.io/is-default-class",)

_SUBDOMAIN = named(names.dns_subdomain)
_SEGMENT = required(named(names.path_segment))
_HOST = named(lambda host: names.dns_subdomain("a" + host[1:] if host.startswith("*.") else host))
_REFERENCE = fields({"apiGroup": _SUBDOMAIN, "kind": _SEGMENT, "name": _SEGMENT})
_SERVICE_NAME = fields({"name": required(named(names.dns_1035_label))})
_SERVICE_PORT = fields({"name": PORT_NUMBER_OR_NAME, "number": PORT_NUMBER})


def _backend(backend: Json, field: str) -> Iterator[Cause]:
    if len(backend) != 1:
        yield causes.invalid(field, "", "must have either a resource or a service")
    elif "resource" in backend:
        yield from run(_REFERENCE, backend["resource"], f"{field}.resource")
    else:
        yield from run(_SERVICE_NAME, backend["service"], f"{field}.service")
        if not (port := backend["service"]["port"]):
            yield causes.required(field, "port name or number is required")
        elif len(port) > 1:
            yield causes.invalid(field, "", "cannot set both port name and port number")
        else:
            yield from run(_SERVICE_PORT, port, f"{field}.service.port")


def _path_text(route: Json, field: str) -> Iterator[Cause]:
    path, field = route.get("path", ""), f"{field}.path"
    literal = route["pathType"] in ("Exact", "Prefix")
    checked = literal or (path and route["pathType"] == "ImplementationSpecific")
    if checked and not path.startswith("/"):
        yield causes.invalid(field, path, "must be an absolute path")
    if literal:
        for part in ("//", "/./", "/../", "%2f", "%2F"):
            if part in path:
                yield causes.invalid(field, path, f"must not contain '{part}'")
        if path.endswith(("/..", "/.")):
            yield causes.invalid(field, path, "must not end with '/.' or '/..'")


def _routes_something(spec: Json, field: str) -> Iterator[Cause]:
    if "rules" not in spec and "defaultBackend" not in spec:
        yield causes.invalid(field, None, "either `defaultBackend` or `rules` must be specified")


_ROUTE = fields(
    {"pathType": present(one_of("Exact", "ImplementationSpecific", "Prefix"))},
    when(
        lambda route: route.get("pathType") is not None,
        using(_path_text),
        fields({"backend": using(_backend)}),
    ),
)
_RULE = fields(
    {
        "host": (_HOST, NOT_AN_IP),
        "http": fields({"paths": required(each(_ROUTE))}),
    }
)
_SPEC = fields(
    {
        "defaultBackend": using(_backend),
        "rules": each(_RULE),
        "tls": each(fields({"hosts": each(_HOST), "secretName": _SUBDOMAIN})),
        "ingressClassName": _SUBDOMAIN,
    },
    using(_routes_something),
)


def _hosts(ingress: Json) -> str:
    """Three hosts. Kubernetes counts every later rule as one more, with a host or not."""
    rules = ingress["spec"].get("rules", ())
    shown = [(index, rule["host"]) for index, rule in enumerate(rules) if "host" in rule][:3]
    text = ",".join(host for _, host in shown) or "*"
    more = len(shown) == 3 and shown[-1][0] < len(rules) - 1
    return f"{text} + {len(rules) - 3} more..." if more else text


def _annotated_class(ingress: Json) -> str | None:
    name: str | None = dig(ingress, "metadata", "annotations", _CLASS_ANNOTATION)
    return name


class Ingress(Declared):
    has_generation = True
    columns = (
        NAME,
        Column("Class", at("spec.ingressClassName", NONE)),
        Column("Hosts", _hosts),
        Column("Address", lambda obj: ",".join(balancer_addresses(obj))),
        Column("Ports", lambda obj: "80, 443" if "tls" in obj["spec"] else "80"),
        AGE,
    )
    rules = fields({"spec": _SPEC})
    status_rules = fields({"loadBalancer": fields({"ingress": each(BALANCER_ADDRESS)})})

    async def reserve(self, write: Write) -> None:
        obj = write.obj
        if write.old or not obj or "ingressClassName" in obj["spec"]:
            return
        classes = self.storages("networking.k8s.io", "ingressclasses")
        if _annotated_class(obj) is None and (
            name := await default_class(classes, _DEFAULT_MARKERS)
        ):
            obj["spec"]["ingressClassName"] = name

    def validate_creation(self, obj: Json) -> Iterator[Cause]:
        name = _annotated_class(obj)
        if name is not None and obj["spec"].get("ingressClassName", name) != name:
            field = f"annotations.{_CLASS_ANNOTATION}"
            yield causes.invalid(field, name, "must match `ingressClassName` when both are set")

    def warnings(self, obj: Json, old: Json | None) -> Iterator[str]:
        if not old and _annotated_class(obj) is not None and "ingressClassName" not in obj["spec"]:
            yield f'annotation "{_CLASS_ANNOTATION}" is deprecated; use spec.ingressClassName'


_PARAMETERS = fields(
    {"scope": one_of("Cluster", "Namespace")},
    _REFERENCE,
    when(
        lambda reference: reference["scope"] == "Namespace",
        fields({"namespace": present(named(names.dns_label))}),
    ),
    when(
        lambda reference: reference["scope"] == "Cluster",
        fields({"namespace": forbidden("may not be set when `scope` is 'Cluster'")}),
    ),
)


def _parameters(obj: Json) -> str:
    if (reference := obj["spec"].get("parameters")) is None:
        return NONE
    group = f".{reference['apiGroup']}" if "apiGroup" in reference else ""
    return f"{reference['kind']}{group}/{reference['name']}"


class IngressClass(Declared):
    has_generation = True
    columns = (
        NAME,
        Column("Controller", at("spec.controller")),
        Column("Parameters", _parameters),
        AGE,
    )
    defaults: ClassVar = {"spec.parameters": {"scope": "Cluster"}}
    immutable = ("spec.controller",)
    rules = fields(
        {
            "spec": fields(
                {
                    "controller": required(max_bytes(250), using(check_domain_and_path)),
                    "parameters": _PARAMETERS,
                }
            )
        }
    )
