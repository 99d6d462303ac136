"""`apiplane extension workloads`: Kubernetes' own workload controllers, with only their rights.

This process prepares an identity and then becomes kube-controller-manager. That program ends when
it cannot renew its lease, so a token that expires or is revoked leads to a restart and a new one.
"""

import asyncio
import os
from pathlib import Path

import click
import msgspec
import yaml

from apiplane.api.apiservice import READY
from apiplane.api.errors import SetupError
from apiplane.api.objects import Json
from apiplane.client import ApiResource, Client, Collection, Kubeconfig, load_kubeconfig
from apiplane.files import private_folder, write_private
from apiplane.sdk.program import CONNECTION_OPTIONS, command
from apiserver.auth.rbac.bootstrap import rbac_resource
from apiserver.auth.rbac.components import CONTROLLERS, rules_of
from apiserver.host.programs import KUBE_CONTROLLER_MANAGER, install
from apiserver.kinds.policy.rbac import GROUP

_NAME, _NAMESPACE = "apiplane-workloads", "kube-system"
_ACCOUNTS = ApiResource("v1", "ServiceAccount", "serviceaccounts", namespaced=True)
_TOKEN_SECONDS = 365 * 24 * 3600

_CONTROLLERS = {
    "cronjob-controller": "cronjob-controller",
    "daemonset-controller": "daemon-set-controller",
    "deployment-controller": "deployment-controller",
    "job-controller": "job-controller",
    "replicaset-controller": "replicaset-controller",
    "replicationcontroller-controller": "replication-controller",
    "statefulset-controller": "statefulset-controller",
    "ttl-after-finished-controller": "ttl-after-finished-controller",
}
"""Each as --controllers names it, and as its default role does."""

# The usual lease, so that these never work beside those of another controller manager.
_ELECTION = (
    "create: leases.coordination.k8s.io",
    "get update: leases.coordination.k8s.io=kube-controller-manager",
)


def _run(kubeconfig: Path | None, context: str | None, data_dir: Path, verbosity: int) -> None:
    config = load_kubeconfig(kubeconfig, context)
    program = asyncio.run(install(KUBE_CONTROLLER_MANAGER))
    token = asyncio.run(_enrol(config))
    own = data_dir.absolute() / "kubeconfig"
    flags = (
        f"--kubeconfig={own}",
        f"--controllers={','.join(_CONTROLLERS)}",
        "--secure-port=0",
        f"--v={verbosity}",
    )
    try:
        private_folder(own.parent)
        write_private(own, _kubeconfig(config, token))
        click.echo(f"The workload controllers: {READY} {program}")
        os.execv(program, (program, *flags))
    except OSError as error:
        raise SetupError(f"cannot start {program.name}: {error}") from error


async def _enrol(config: Kubeconfig) -> str:
    """Make the ServiceAccount, give it its rights, and return a token for it."""
    rights = dict.fromkeys(row for role in _CONTROLLERS.values() for row in CONTROLLERS[role])
    subjects = [{"kind": _ACCOUNTS.kind, "name": _NAME, "namespace": _NAMESPACE}]
    async with Client(config) as client:

        async def apply(resource: ApiResource, **fields: object) -> None:
            typed = {"apiVersion": resource.api_version, "kind": resource.kind}
            obj = {**typed, "metadata": {"name": _NAME}, **fields}
            await Collection(client, resource, _NAMESPACE).apply(obj, _NAME, force=True)

        await apply(_ACCOUNTS)
        for kind, rows in (("ClusterRole", rights), ("Role", _ELECTION)):
            await apply(rbac_resource(kind), rules=rules_of(rows))
            role = {"apiGroup": GROUP, "kind": kind, "name": _NAME}
            await apply(rbac_resource(f"{kind}Binding"), roleRef=role, subjects=subjects)
        path = Collection(client, _ACCOUNTS, _NAMESPACE).path(_NAME, "token")
        issued = await client.request("POST", path, {"spec": {"expirationSeconds": _TOKEN_SECONDS}})
    return str(issued["status"]["token"])


def _kubeconfig(config: Kubeconfig, token: str) -> bytes:
    cluster: Json = msgspec.to_builtins(config.cluster)
    document = {
        "current-context": _NAME,
        "contexts": [{"name": _NAME, "context": {"cluster": _NAME, "user": _NAME}}],
        "clusters": [{"name": _NAME, "cluster": cluster}],
        "users": [{"name": _NAME, "user": {"token": token}}],
    }
    return yaml.safe_dump(document).encode()


_OPTIONS = (
    *CONNECTION_OPTIONS,
    click.Option(
        ["--data-dir"],
        type=click.Path(file_okay=False, path_type=Path),
        default=".data/extensions/workloads",
        help="Holds the controllers' own kubeconfig.",
    ),
    click.Option(
        ["-v", "--verbosity"], type=click.IntRange(0), default=0, help="How much they log."
    ),
)
main = command(_run, _OPTIONS, "Run kube-controller-manager with only its workload controllers.")
