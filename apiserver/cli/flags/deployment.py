"""The flags that say where a deployment's state is. Each can also come from the environment."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from apiserver.cli.flags.formats import FILE, listed, options

if TYPE_CHECKING:
    from apiserver.host.deployment import Deployment


def _option(flag: str, **settings: Any) -> Any:
    variable = "APIPLANE_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, envvar=variable, show_envvar=True, show_default=True, **settings)


deployment_flags = options(
    _option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        default=".data",
        help="Holds certificates, the admin's kubeconfig and the local etcd.",
    ),
    _option(
        "--etcd-servers",
        multiple=True,
        metavar="URL,...",
        help="Members of an etcd cluster. Without them, the data directory holds an etcd.",
    ),
    _option("--etcd-prefix", default="/apiplane", help="Where in etcd the objects are."),
    _option("--etcd-cafile", type=FILE, help="Verifies etcd's certificate."),
    _option("--etcd-certfile", type=FILE, help="The client certificate for etcd."),
    _option("--etcd-keyfile", type=FILE, help="Its key."),
)


def deployment(flags: dict[str, Any]) -> "Deployment":
    from apiplane.storage.etcd import EtcdConfig
    from apiserver.host.deployment import Deployment

    endpoints = listed(flags["etcd_servers"])
    if flags["etcd_servers"] and not endpoints:
        raise click.UsageError("--etcd-servers names no member")
    tls = flags["etcd_cafile"], flags["etcd_certfile"], flags["etcd_keyfile"]
    return Deployment(flags["data_dir"], EtcdConfig(endpoints, flags["etcd_prefix"], *tls))
