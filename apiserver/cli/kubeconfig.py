"""`apiplane kubeconfig`."""

from pathlib import Path

import click

from apiserver.cli.flags.formats import https_url


@click.command()
@click.option("--user", help="Whose kubeconfig it is. By default the admin's.")
@click.option("--group", "groups", multiple=True, help="A group of that user. May be repeated.")
@click.option(
    "--external-url",
    "--server",
    "server",
    type=https_url,
    metavar="URL",
    help="Where its user reaches the server. By default what the server recorded.",
)
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=".data",
    show_default=True,
    help="That of the server.",
)
def kubeconfig(user: str | None, groups: tuple[str, ...], server: str, data_dir: Path) -> None:
    """Print a kubeconfig with a new client certificate.

    The certificate lasts a year and cannot be revoked. Its user may do only what roles allow.
    """
    from yarl import URL

    from apiplane import pki
    from apiserver.host.credentials import ADMIN_GROUPS, ADMIN_NAME, OWN_NAME, Credentials
    from apiserver.host.endpoint import Endpoint

    if user is None:
        if groups:
            raise click.UsageError("--group needs --user")
        user, groups = ADMIN_NAME, ADMIN_GROUPS
    recorded = Endpoint.recorded(data_dir)
    credentials = Credentials.load(data_dir, [])
    url = server or recorded.url
    covered = URL(url).raw_host in pki.hosts_of(credentials.serving.cert_pem)
    server_name = recorded.server_name if covered else OWN_NAME
    try:
        document = credentials.kubeconfig(url, user, groups, server_name)
    except ValueError as error:
        raise click.UsageError(f"a certificate cannot hold this user and groups: {error}") from None
    click.echo(document, nl=False)
