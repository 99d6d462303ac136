"""The flags that say where a deployment's state is."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from apiserver.cli.flags.formats import FILE, listed, options

if TYPE_CHECKING:
    from apiserver.host.deployment import Deployment


deployment_flags = options(
    click.option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        default=".data",
        show_default=True,
        help="Holds certificates, the admin's kubeconfig and the local etcd.",
    ),
    click.option(
        "--etcd-servers",
        multiple=True,
        metavar="URL,...",
        help="Members of an etcd cluster. Without them, the data directory holds an etcd.",
    ),
    click.option(
        "--etcd-prefix",
        default="/apiplane",
        show_default=True,
        help="Where in etcd the objects are.",
    ),
    click.option("--etcd-cafile", type=FILE, help="Verifies etcd's certificate."),
    click.option("--etcd-certfile", type=FILE, help="The client certificate for etcd."),
    click.option("--etcd-keyfile", type=FILE, help="Its key."),
)


def deployment(flags: dict[str, Any]) -> "Deployment":
    from apiplane.storage.etcd import EtcdConfig
    from apiserver.host.deployment import Deployment

    endpoints = listed(flags["etcd_servers"])
    if flags["etcd_servers"] and not endpoints:
        raise click.UsageError("--etcd-servers names no member")
    tls = flags["etcd_cafile"], flags["etcd_certfile"], flags["etcd_keyfile"]
    return Deployment(flags["data_dir"], EtcdConfig(endpoints, flags["etcd_prefix"], *tls))
