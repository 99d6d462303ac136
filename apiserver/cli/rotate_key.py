"""`apiplane rotate-key`."""

import asyncio
from contextlib import suppress
from pathlib import Path

import click


@click.command("rotate-key")
@click.option(
    "--data-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".data",
    show_default=True,
    help="That of a running server.",
)
def rotate_key(data_dir: Path) -> None:
    """Encrypt every Secret with a new key.

    Old keys stay in the key file, since older backups of etcd need them.
    """
    click.echo(f"Encrypted {asyncio.run(_rotate(data_dir))} Secrets with a new key.")


async def _rotate(data_dir: Path) -> int:
    from apiplane.api.errors import NotFound
    from apiplane.api.objects import Json
    from apiplane.api.tasks import each_of
    from apiplane.client import ApiResource, Client, Collection, load_kubeconfig
    from apiserver.host.keyring import Keyring

    secrets = ApiResource("v1", "Secret", "secrets", namespaced=True)

    async def rewrite(secret: Json) -> None:
        meta = secret["metadata"]
        # The server stores an unchanged object again if its key is not the newest.
        with suppress(NotFound):
            await Collection(client, secrets, meta["namespace"]).patch(meta["name"], {})

    async with Client(load_kubeconfig(data_dir / "admin.kubeconfig")) as client:
        await client.request("GET", "/version")
        Keyring(data_dir).add_key()
        listing = await Collection(client, secrets).list()
        await each_of(rewrite, listing.items)
    return len(listing.items)
