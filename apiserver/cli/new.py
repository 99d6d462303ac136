"""`apiplane new`."""

import shlex
from pathlib import Path

import click


@click.command(short_help="Write an extension project with tests.")
@click.argument("folder", metavar="NAME", type=click.Path(file_okay=False, path_type=Path))
@click.option("--api-group", help="The API group of its kind. By default NAME.example.com.")
def new(folder: Path, api_group: str | None) -> None:
    """Write an extension project, with tests, in the new folder NAME.

    Its kind is named after it: `apiplane new night-owl` serves NightOwl.
    """
    from apiserver.scaffold import write_project

    kind = write_project(folder, api_group)
    click.echo(
        f"Wrote an extension that serves {kind}. Next:\n\n"
        f"  cd {shlex.quote(str(folder))}\n"
        "  pytest                # starts a control plane of its own\n"
        "  python extension.py   # serves behind the server in KUBECONFIG"
    )
