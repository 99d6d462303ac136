"""The flags of the commands that are clients of a running server."""

from pathlib import Path

import click

from apiserver.cli.flags.formats import options

connection_flags = options(
    click.option(
        "--kubeconfig",
        type=click.Path(dir_okay=False, path_type=Path),
        help="By default KUBECONFIG, or ~/.kube/config.",
    ),
    click.option("--context", help="The kubeconfig's context to use."),
)
