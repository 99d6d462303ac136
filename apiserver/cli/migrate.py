"""`apiplane migrate`."""

from collections.abc import Sequence
from typing import BinaryIO

import click


@click.command(short_help="Convert old definitions and exported objects.")
@click.argument("files", nargs=-1, required=True, type=click.File("rb", lazy=True))
@click.option(
    "--only",
    type=click.Choice(["definitions", "objects"]),
    help="kubectl takes objects only once their definitions are established.",
)
def migrate(files: Sequence[BinaryIO], only: str | None) -> None:
    """Print old definitions and exported objects as manifests that can be applied.

    ThirdPartyResources and v1beta1 CRDs become v1 CRDs, and objects lose the fields that
    their former server set. FILES are YAML or JSON; - is standard input.
    """
    from apiplane.api.yaml import dump_yaml
    from apiserver.migrate import manifests

    def note(text: str) -> None:
        click.echo(f"note: {text}", err=True)

    found = [obj for file in files for obj in manifests.migrate(file.read(), file.name, note)]
    if only:
        found = [obj for obj in found if manifests.is_definition(obj) == (only == "definitions")]
    # What others are created in, or by, comes first.
    found.sort(key=lambda obj: not (manifests.is_definition(obj) or obj["kind"] == "Namespace"))
    click.echo(b"---\n".join(map(dump_yaml, found)), nl=False)
