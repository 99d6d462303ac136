"""The runner's command line, and its part of the API."""

import os
import re
import socket
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import click

from aggregator.servers.runner.kinds import Sandbox, problems
from aggregator.servers.runner.runner import Runner, Settings
from aggregator.servers.runner.sandbox.containers import Host
from aggregator.servers.runner.sandbox.view import View
from aggregator.servers.runner.streams import run_command, send_logs
from aggregator.servers.runner.supervisor import Supervisor
from apiplane import (
    ITSELF,
    Attempt,
    BadRequest,
    Client,
    Exec,
    Forbidden,
    Json,
    Logs,
    Server,
    SetupError,
    SqliteStorage,
    extension_command,
)

_PATH = click.Path(path_type=Path, resolve_path=True)


def _host_name() -> str:
    return re.sub(r"[^a-z0-9]+", "-", socket.gethostname().lower())[:63].strip("-") or "runner"


def _labels(_: click.Context, __: click.Parameter, text: str) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in text.split(",") if pair]
    if not all(key and equals for key, equals, _ in pairs):
        raise click.BadParameter("write them as key=value,other=value")
    return {key: value for key, _, value in pairs}


@extension_command
@click.option("--transport", type=click.Choice(["http", "grpc"]), default="grpc")
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path, resolve_path=True),
    default=".data/extensions/runner",
    help="Holds the sandboxes' state, logs and volumes.",
)
@click.option("--node-name", default=_host_name, show_default="the host's name")
@click.option("--node-labels", default="", callback=_labels, help="As key=value,other=value.")
@click.option(
    "--claim/--no-claim",
    default=True,
    help="Bind unbound Pods that fit. With --no-claim, that is left to a scheduler.",
)
@click.option(
    "--share-network",
    is_flag=True,
    help="Give Pods this process's network, their ServiceAccount's token and the API's address.",
)
@click.option("--hide", type=_PATH, multiple=True, help="Keep a system path out of Pods' sight.")
@click.option(
    "--bwrap", type=_PATH, help="bubblewrap's program. By default from PATH or conda-forge."
)
def main(
    kubeconfig: Path | None,
    data_dir: Path,
    node_name: str,
    node_labels: dict[str, str],
    claim: bool,
    share_network: bool,
    hide: tuple[Path, ...],
    bwrap: Path | None,
) -> Server:
    """Run Pods and Sandboxes as processes under bubblewrap. No image is pulled."""
    try:
        for folder in (data_dir, data_dir / "sandboxes"):
            folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"cannot make {data_dir}: {error.strerror}") from None
    server = Server()
    sandboxes = server.add(Sandbox, storage=SqliteStorage(data_dir / "sandboxes.db"))
    sandboxes.validate(problems)
    pods = server.extend("v1", "pods")
    runner: Runner

    @server.lifespan
    async def run(client: Client) -> AsyncIterator[None]:
        nonlocal runner
        view = View([data_dir, *hide, *_credentials(kubeconfig, client)])
        settings = Settings(data_dir, node_name, node_labels, claim)
        host = Host(bwrap, view, share_network)
        runner = Runner(settings, host, client, sandboxes.objects.collection())
        async with runner.running():
            yield

    @server.task
    async def claim_pods(client: Client) -> None:
        # Not sooner: a runner that fails to register must leave no Pod bound to it.
        await runner.claim()

    @sandboxes.admit
    async def keep_records_true(attempt: Attempt[Sandbox]) -> None:
        creates_a_record = attempt.obj and attempt.obj.spec.pod and attempt.old is None
        if creates_a_record and attempt.user != ITSELF:
            raise Forbidden("only the runner sets spec.pod: create a Pod, or give spec.containers")

    def supervisor_of(sandbox: Sandbox) -> Supervisor:
        # Rights to Sandboxes must not open a way into Pods.
        if sandbox.spec.pod:
            raise BadRequest(f"this Sandbox runs a Pod: ask for pod/{sandbox.spec.pod}")
        return runner.supervisor_of(sandbox.metadata.uid)

    @sandboxes.logs
    async def sandbox_logs(sandbox: Sandbox, logs: Logs) -> None:
        await send_logs(supervisor_of(sandbox), logs)

    @sandboxes.exec
    async def sandbox_exec(sandbox: Sandbox, session: Exec) -> int:
        return await run_command(supervisor_of(sandbox), session)

    @pods.logs
    async def pod_logs(pod: Json, logs: Logs) -> None:
        if pod["spec"].get("nodeName"):
            await send_logs(runner.supervisor_of_pod(pod), logs)

    @pods.exec
    async def pod_exec(pod: Json, session: Exec) -> int:
        return await run_command(runner.supervisor_of_pod(pod), session)

    return server


def _credentials(kubeconfig: Path | None, client: Client) -> Iterator[Path]:
    user = client.config.user
    named = (*os.environ.get("KUBECONFIG", "").split(os.pathsep), os.path.expanduser("~/.kube"))
    server_data = os.environ.get("APIPLANE_DATA_DIR")
    paths = (kubeconfig, *named, user.client_key, user.token_file, server_data)
    return (Path(path) for path in paths if path)
