"""What a pod or a pod template gets where its author said nothing."""

from collections.abc import Callable

from apiplane.api.objects import Json
from apiplane.api.pods import is_sidecar
from apiserver.kinds.amounts import round_amounts, round_requirements
from apiserver.kinds.checks import fill
from apiserver.kinds.declared import reach
from apiserver.kinds.pods.containers import all_containers, lasting_containers
from apiserver.kinds.pods.images import default_pull_policy
from apiserver.kinds.pods.resources import default_pod_level
from apiserver.kinds.pods.volume_sources import default_source
from apiserver.kinds.storage.claims import default_claim_spec

PROBES = ("livenessProbe", "readinessProbe", "startupProbe")

_SPEC = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
}
_CONTAINER = {"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
_PROBE = {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}
_HTTP_GET = {"path": "/", "scheme": "HTTP"}
_FILE_MODE = 0o644
_RETIRED_ANNOTATIONS = tuple(
    f"pod.{stage}.kubernetes.io/{name}"
    for stage in ("alpha", "beta")
    for name in ("init-containers", "init-container-statuses")
)


def _default_action(action: Json) -> None:
    if "httpGet" in action:
        fill(action["httpGet"], _HTTP_GET)
    if "grpc" in action and action["grpc"].get("service") is None:
        action["grpc"]["service"] = ""


def _default_field_reference(holder: Json) -> None:
    if "fieldRef" in holder:
        holder["fieldRef"].setdefault("apiVersion", "v1")


def default_variables(holder: Json) -> None:
    for variable in holder.get("env", ()):
        if "valueFrom" in variable:
            _default_field_reference(variable["valueFrom"])


def _default_container(container: Json) -> None:
    fill(container, _CONTAINER)
    if "imagePullPolicy" not in container:
        container["imagePullPolicy"] = default_pull_policy(container.get("image", ""))
    for port in container.get("ports", ()):
        port.setdefault("protocol", "TCP")
    default_variables(container)
    for name in PROBES:
        if name in container:
            fill(container[name], _PROBE)
            _default_action(container[name])
    for name, action in container.get("lifecycle", {}).items():
        if name != "stopSignal":
            _default_action(action)
    round_requirements(container["resources"])


def _default_projection(source: Json) -> None:
    """`source` is a volume, or one source of a projected volume."""
    for item in source.get("downwardAPI", {}).get("items", ()):
        _default_field_reference(item)
    if "serviceAccountToken" in source:
        source["serviceAccountToken"].setdefault("expirationSeconds", 3600)


def default_volume(volume: Json) -> None:
    if len(volume) == 1:
        volume["emptyDir"] = {}
    default_source(volume)
    for name in ("secret", "configMap", "downwardAPI", "projected"):
        if name in volume:
            volume[name].setdefault("defaultMode", _FILE_MODE)
    for source in (volume, *(volume.get("projected", {}).get("sources") or ())):
        _default_projection(source)
    if claim := volume.get("ephemeral", {}).get("volumeClaimTemplate"):
        default_claim_spec(claim["spec"])


def default_template(template: Json) -> None:
    spec = template["spec"]
    fill(spec, _SPEC)
    spec.setdefault("securityContext", {})
    if account := spec.get("serviceAccountName") or spec.get("serviceAccount"):
        spec["serviceAccountName"] = spec["serviceAccount"] = account
    for container in all_containers(spec):
        _default_container(container)
    for volume in spec.get("volumes", ()):
        default_volume(volume)
    round_amounts(spec.get("overhead", {}))
    round_requirements(spec.get("resources", {}))
    if annotations := template["metadata"].get("annotations"):
        for key in _RETIRED_ANNOTATIONS:
            annotations.pop(key, None)
        if not annotations:
            del template["metadata"]["annotations"]


def _default_status(status: Json) -> None:
    addresses = status.get("podIPs")
    if "podIP" in status and (not addresses or addresses[0]["ip"] != status["podIP"]):
        status["podIPs"] = [{"ip": status["podIP"]}]
    elif addresses and addresses[0]["ip"]:
        status["podIP"] = addresses[0]["ip"]
    for name in ("initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"):
        for container in status.get(name, ()):
            round_amounts(container.get("allocatedResources", {}))
            round_requirements(container.get("resources", {}))


def default_pod(pod: Json) -> None:
    """A pod gets more than a template does."""
    default_template(pod)
    spec = pod["spec"]
    spec.setdefault("enableServiceLinks", True)
    if spec["terminationGracePeriodSeconds"] < 0:
        spec["terminationGracePeriodSeconds"] = 1
    for container in lasting_containers(spec):
        resources = container["resources"]
        if "limits" in resources:
            resources["requests"] = resources["limits"] | resources.get("requests", {})
        if spec.get("hostNetwork"):
            for port in container.get("ports", ()):
                if port["containerPort"]:
                    port.setdefault("hostPort", port["containerPort"])
    default_pod_level(spec)
    _default_status(pod["status"])


def _keep(holder: Json, name: str, wanted: Callable[[Json], bool]) -> None:
    holder[name] = list(filter(wanted, holder.get(name, ())))
    if not holder[name]:
        del holder[name]


def _drop_image_volumes(spec: Json) -> None:
    names = {volume["name"] for volume in spec["volumes"] if "image" in volume}
    if names:
        _keep(spec, "volumes", lambda volume: "image" not in volume)
        for container in all_containers(spec):
            _keep(container, "volumeMounts", lambda mount: mount["name"] not in names)


def drop_disabled(spec: Json) -> None:
    """Remove the fields of features that Kubernetes 1.34 ships switched off."""
    spec.pop("hostnameOverride", None)
    sidecars = {id(one) for one in spec.get("initContainers", ()) if is_sidecar(one)}
    for container in all_containers(spec):
        if id(container) not in sidecars:
            container.pop("restartPolicy", None)
        container.pop("restartPolicyRules", None)
        lifecycle = container.get("lifecycle")
        if lifecycle and lifecycle.pop("stopSignal", None) is not None and not lifecycle:
            del container["lifecycle"]
        for variable in container.get("env", ()):
            if "valueFrom" in variable:
                variable["valueFrom"].pop("fileKeyRef", None)
    if "volumes" in spec:
        for source in reach(spec, "volumes.projected.sources"):
            source.pop("clusterTrustBundle", None)
            source.pop("podCertificate", None)
        _drop_image_volumes(spec)
