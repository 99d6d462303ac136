"""`apiplane serve`."""

import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from apiplane.api.durations import duration
from apiserver.cli.flags.authentication import (
    authentication_flags,
    authentication_settings,
    tls_settings,
)
from apiserver.cli.flags.deployment import deployment, deployment_flags
from apiserver.cli.flags.environment import Phrase
from apiserver.cli.flags.operations import operation_flags, operation_settings
from apiserver.extensions.bundled import BUNDLED, Chosen, choose

if TYPE_CHECKING:
    from apiserver.server import Serving


def _extensions(context: click.Context, option: click.Parameter, values: list[str]) -> Chosen:
    try:
        return choose(values)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command(context_settings={"show_default": True})
@click.option("--secure-port", type=click.IntRange(0, 65535), default=6443, help="0 picks one.")
@click.option("--bind-address", default="127.0.0.1", help="The address to listen on.")
@click.option(
    "--shutdown-delay-duration",
    type=duration,
    default="0s",
    help="How long to go on serving after SIGTERM, with /readyz failing.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 64),
    default=1,
    help="Replicas that share the port, each a process with its own cache.",
)
@deployment_flags
@click.option(
    "--etcd-compaction-interval",
    type=duration,
    default="1m",
    help="How often etcd's old revisions are dropped; 0 for never.",
)
@authentication_flags
@click.option(
    "--service-cluster-ip-range",
    default="10.96.0.0/16",
    help="Where Services get their IPs. Give one range of each family for dual stack.",
)
@click.option("--service-node-port-range", default="30000-32767", help="And their node ports.")
@click.option(
    "--with",
    "extensions",
    multiple=True,
    type=Phrase(),
    callback=_extensions,
    metavar="NAME,...",
    help=f"Bundled extensions to run: {', '.join(sorted(BUNDLED))}. For flags, 'NAME --flag'.",
)
@click.option("--event-ttl", type=duration, default="1h", help="How long Events are kept.")
@operation_flags
def serve(**flags: Any) -> None:
    """Run the API server."""
    from apiplane.process import run_until_stopped

    run_until_stopped(lambda: _server(flags), _announce)


def _server(flags: dict[str, Any]) -> Any:
    from apiserver.kinds.network.allocation import ServiceRanges
    from apiserver.server import Settings, running_server

    data_dir, etcd = deployment(flags)
    settings = Settings(
        data_dir,
        flags["bind_address"],
        flags["secure_port"],
        replace(etcd, compaction_interval=flags["etcd_compaction_interval"]),
        ServiceRanges.parse(flags["service_cluster_ip_range"], flags["service_node_port_range"]),
        authentication=authentication_settings(flags),
        tls=tls_settings(flags),
        operations=operation_settings(flags),
        event_ttl=flags["event_ttl"],
        extensions=flags["extensions"],
        shutdown_delay=flags["shutdown_delay_duration"],
        workers=flags["workers"],
        logging=(flags["logging_format"], flags["verbosity"]),
    )
    return running_server(settings)


def _announce(serving: "Serving") -> None:
    click.echo(
        f"apiplane is ready at {serving.url}\n"
        f"The admin's kubeconfig is {serving.kubeconfig}\n\n"
        f"  export KUBECONFIG={shlex.quote(str(serving.kubeconfig))}\n"
        "  kubectl get namespaces\n"
    )
