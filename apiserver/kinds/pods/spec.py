"""The rules of a whole pod spec, in a template and in a pod."""

from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.metadata import validate_annotations, validate_labels
from apiplane.api.objects import Json
from apiserver.kinds.addresses import IP
from apiserver.kinds.checks import (
    between,
    chosen,
    each,
    fields,
    holds,
    named,
    one_of,
    or_zero,
    required,
    run,
    unique,
    using,
    when,
)
from apiserver.kinds.pods.annotations import MIRROR, check_annotations, check_profiles_agree
from apiserver.kinds.pods.container_rules import (
    CONTAINER,
    EPHEMERAL_CONTAINER,
    TRIMMED_IMAGE,
    containers_in_pod,
    init_container,
)
from apiserver.kinds.pods.resources import check_overhead, check_pod_level
from apiserver.kinds.pods.scheduling import AFFINITY, TOLERATIONS, TOPOLOGY_SPREAD
from apiserver.kinds.pods.security import ISOLATION, POD_SECURITY
from apiserver.kinds.pods.volumes import check_claim_names

_LABEL = named(names.dns_label)
_SUBDOMAIN = named(names.dns_subdomain)
_QUALIFIED = named(names.qualified_name)

_SEARCH_WORD = "_?[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
_search_domain = names.pattern_rule(
    rf"{_SEARCH_WORD}(?:\.{_SEARCH_WORD})*", 253, "must be a domain name, in which '_' is allowed"
)
_DNS_CONFIG = fields(
    {
        "nameservers": (
            holds(lambda servers: len(servers) <= 3, "must not have more than 3 nameservers"),
            each(IP),
        ),
        "searches": (
            holds(
                lambda domains: len(domains) <= 32 and len(" ".join(domains).encode()) <= 2048,
                "must not have more than 32 domains, or 2048 characters with spaces between",
            ),
            each(named(lambda name: [] if name == "." else _search_domain(name.removesuffix(".")))),
        ),
        "options": each(
            using(lambda option, field: () if "name" in option else [causes.required(field)])
        ),
    }
)
_CLAIM = fields(
    {
        "name": required(_LABEL),
        "resourceClaimName": _SUBDOMAIN,
        "resourceClaimTemplateName": _SUBDOMAIN,
    },
    holds(
        lambda claim: ("resourceClaimName" in claim) != ("resourceClaimTemplateName" in claim),
        "must specify exactly one of resourceClaimName and resourceClaimTemplateName",
    ),
)


def _host_network(spec: Json, field: str) -> Iterator[Cause]:
    for index, container in enumerate(spec["containers"] or ()):
        for position, port in enumerate(container.get("ports", ())):
            if "hostPort" in port and port["hostPort"] != port["containerPort"]:
                blamed = f"{field}.containers[{index}].ports[{position}].hostPort"
                detail = "must match containerPort when hostNetwork is true"
                yield causes.invalid(blamed, port["hostPort"], detail)


def _dns(spec: Json, field: str, found: list[Cause]) -> None:
    config = spec.get("dnsConfig")
    if spec["dnsPolicy"] == "None" and "nameservers" not in (config or ()):
        missing = "dnsConfig" if config is None else "dnsConfig.nameservers"
        found.append(causes.required(f"{field}.{missing}", "when dnsPolicy is None"))
    elif config:
        _DNS_CONFIG(config, f"{field}.dnsConfig", found)


_SPEC = fields(
    {
        "containers": required(each(CONTAINER)),
        "initContainers": each(init_container),
        "ephemeralContainers": each(EPHEMERAL_CONTAINER),
        "resourceClaims": (each(_CLAIM), unique("name")),
        "restartPolicy": one_of("Always", "OnFailure", "Never"),
        "activeDeadlineSeconds": between(1, 2**31 - 1),
        "securityContext": POD_SECURITY,
        "serviceAccountName": _SUBDOMAIN,
        "runtimeClassName": _SUBDOMAIN,
        "overhead": using(check_overhead),
        "readinessGates": each(fields({"conditionType": _QUALIFIED})),
        "dnsPolicy": one_of("ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"),
        "hostname": _LABEL,
        "subdomain": _LABEL,
        "hostAliases": each(fields({"ip": or_zero("", IP), "hostnames": each(_SUBDOMAIN)})),
        "nodeName": _SUBDOMAIN,
        "nodeSelector": using(validate_labels),
        "affinity": AFFINITY,
        "tolerations": TOLERATIONS,
        "topologySpreadConstraints": TOPOLOGY_SPREAD,
        "schedulingGates": (
            each(using(lambda gate, field: run(_QUALIFIED, gate["name"], field))),
            unique("name", blame_key=False),
        ),
        "priorityClassName": _SUBDOMAIN,
        "preemptionPolicy": chosen("PreemptLowerPriority", "Never"),
    },
    containers_in_pod,
    ISOLATION,
    when(lambda spec: "resources" in spec, using(check_pod_level)),
    when(lambda spec: spec.get("hostNetwork"), using(_host_network)),
    _dns,
)


def pod_template(template: Json, field: str, found: list[Cause]) -> None:
    metadata, spec = template["metadata"], template["spec"]
    found += validate_labels(metadata.get("labels"), f"{field}.labels")
    if annotations := metadata.get("annotations"):
        found += validate_annotations(annotations, f"{field}.annotations")
        found += check_annotations(annotations, spec, f"{field}.annotations")
        found += check_profiles_agree(annotations, spec, f"{field}.spec")
    _SPEC(spec, f"{field}.spec", found)
    if "ephemeralContainers" in spec:
        found.append(causes.forbidden(f"{field}.spec.ephemeralContainers", "not in a template"))


_POD_ONLY = fields({"containers": each(TRIMMED_IMAGE), "initContainers": each(TRIMMED_IMAGE)})


def _tokens_without_account(spec: Json) -> Iterator[Cause]:
    for index, volume in enumerate(spec.get("volumes", ())):
        for position, source in enumerate(volume.get("projected", {}).get("sources") or ()):
            if "serviceAccountToken" in source:
                field = f"spec.volumes[{index}].projected.sources[{position}].serviceAccountToken"
                yield causes.forbidden(field, "needs serviceAccountName")


def check_pod(pod: Json) -> Iterator[Cause]:
    """What holds for a pod all its life."""
    metadata, spec = pod["metadata"], pod["spec"]
    annotations = metadata.get("annotations", {})
    yield from check_annotations(annotations, spec, "metadata.annotations")
    yield from run(_SPEC, spec, "spec")
    yield from run(_POD_ONLY, spec, "spec")
    yield from check_claim_names(spec.get("volumes", []), metadata.get("name", ""))
    if "serviceAccountName" not in spec:
        yield from _tokens_without_account(spec)
    if MIRROR in annotations and "resourceClaims" in spec:
        yield causes.forbidden("[]", "static pods cannot use resource claims")


def check_new_pod(pod: Json) -> Iterator[Cause]:
    spec = pod["spec"]
    if "ephemeralContainers" in spec:
        yield causes.forbidden("spec.ephemeralContainers", "cannot be set on create")
    if "nodeName" in spec and "schedulingGates" in spec:
        yield causes.forbidden("spec.nodeName", "cannot be set while there are schedulingGates")
    if annotations := pod["metadata"].get("annotations"):
        yield from check_profiles_agree(annotations, spec, "spec")
