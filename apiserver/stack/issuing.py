"""Writes each service's credentials into a folder that only that service is to be shown.

No service may be able to write in its folder: a link planted there would be followed.
"""

from collections.abc import Iterable
from pathlib import Path

from apiplane import pki
from apiplane.files import write_private
from apiserver.host.credentials import OWN_NAME, Credentials, kubeconfig_document
from apiserver.host.key_pairs import keep_authority, keep_client, keep_serving

MEMBER_NAME = "etcd-member"
"""etcd takes only this name from its peers, so that a client cannot pose as one."""
USER_PREFIX = "apiplane:"
_AUTHORITY_FILE = "ca.crt"


def issue_for_etcd(authority_dir: Path, members: Iterable[Path], client: Path) -> None:
    """A member's folder is named after its host."""
    authority = keep_authority(authority_dir, "etcd-ca")
    for folder in members:
        write_private(folder / _AUTHORITY_FILE, authority.cert_pem)
        keep_serving(folder, "serving", authority, MEMBER_NAME, [folder.name, "localhost"])
        keep_client(folder, "client", authority, MEMBER_NAME)
    write_private(client / _AUTHORITY_FILE, authority.cert_pem)
    # etcd reads its files for each connection, but a server reads these only when it starts.
    keep_client(client, "client", authority, "apiserver", pki.AUTHORITY_LIFETIME)


def issue_kubeconfig(credentials: Credentials, url: str, folder: Path) -> None:
    """For the user that is named after the folder. It refers to files, which clients follow."""
    name = USER_PREFIX + folder.name
    write_private(folder / _AUTHORITY_FILE, credentials.cluster_ca.cert_pem)
    pair = keep_client(folder, "client", credentials.cluster_ca, name)
    cluster = {"server": url, "certificate-authority": _AUTHORITY_FILE, "tls-server-name": OWN_NAME}
    user = {"client-certificate": pair.cert_path.name, "client-key": pair.key_path.name}
    write_private(folder / "kubeconfig", kubeconfig_document(name, cluster, user))
