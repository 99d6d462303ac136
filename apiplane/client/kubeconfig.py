"""Finds, merges and checks kubeconfig files by kubectl's rules. Faults raise SetupError."""

import base64
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from yarl import URL

from apiplane.api.encoding import load_yaml_documents
from apiplane.api.errors import ApiError, SetupError
from apiplane.api.objects import Json
from apiplane.files import read_file

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class Cluster(msgspec.Struct, rename="kebab"):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    proxy_url: str = ""


class Variable(msgspec.Struct):
    name: str
    value: str = ""


class Plugin(msgspec.Struct, rename="camel"):
    """A program that prints credentials."""

    api_version: str
    command: str
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"
    provide_cluster_info: bool = False


class User(msgspec.Struct, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    exec: Plugin | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class _Context(msgspec.Struct):
    cluster: str
    user: str = ""
    namespace: str = ""


class _Entry(msgspec.Struct):
    """Entries are checked only when chosen, so that a fault in another one does no harm."""

    name: str
    cluster: Json = {}
    user: Json = {}
    context: Json = {}


class _File(msgspec.Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


class Kubeconfig(msgspec.Struct):
    """One context. File names in it are absolute."""

    cluster: Cluster
    user: User
    namespace: str = "default"

    def authority_pem(self) -> bytes:
        return _pem(self.cluster.certificate_authority_data, self.cluster.certificate_authority)

    def certificate_pem(self) -> bytes:
        return _pem(self.user.client_certificate_data, self.user.client_certificate)

    def key_pem(self) -> bytes:
        return _pem(self.user.client_key_data, self.user.client_key)


_T = TypeVar("_T")
_UNSUPPORTED_LOGINS = ("auth-provider", "username")


def load_kubeconfig(path: Path | None = None, context: str | None = None) -> Kubeconfig:
    """Read `path`, or else the files in KUBECONFIG, or else ~/.kube/config.

    A Pod that has none of these uses its ServiceAccount.
    """
    if not (path or context) and (own := _of_this_pod()):
        return own
    files = {each: _read(each) for each in ([path] if path else _default_paths())}
    context = context or next((f.current_context for f in files.values() if f.current_context), "")
    if not context:
        raise SetupError(f"{_names(files)} has no current-context: choose a context")
    chosen, _ = _entry(files, "context", context, _Context)
    cluster, folder = _entry(files, "cluster", chosen.cluster, Cluster)
    cluster.server = _server_url(cluster.server)
    cluster.certificate_authority = _beside(folder, cluster.certificate_authority)
    user, folder = _entry(files, "user", chosen.user, User) if chosen.user else (User(), folder)
    user.client_certificate = _beside(folder, user.client_certificate)
    user.client_key = _beside(folder, user.client_key)
    user.token_file = _beside(folder, user.token_file)
    if user.exec and os.sep in user.exec.command:
        user.exec.command = _beside(folder, user.exec.command)
    return Kubeconfig(cluster, user, chosen.namespace or "default")


def _of_this_pod() -> Kubeconfig | None:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (host and port and (_ACCOUNT / "token").exists()):
        return None
    # A Pod's user may have no home, which `expanduser` alone puts up with.
    if os.environ.get("KUBECONFIG") or os.path.exists(os.path.expanduser("~/.kube/config")):
        return None
    cluster = Cluster(
        f"https://{f'[{host}]' if ':' in host else host}:{port}", str(_ACCOUNT / "ca.crt")
    )
    namespace = read_file(_ACCOUNT / "namespace").decode().strip()
    return Kubeconfig(cluster, User(token_file=str(_ACCOUNT / "token")), namespace)


def _default_paths() -> list[Path]:
    listed = [Path(name) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    wanted = listed or [Path.home() / ".kube" / "config"]
    if found := [path for path in wanted if path.exists()]:
        return found
    raise SetupError(
        f"there is no kubeconfig at {_names(wanted)}: pass --kubeconfig or set KUBECONFIG"
    )


def _read(path: Path) -> _File:
    try:
        documents = load_yaml_documents(read_file(path))
        return msgspec.convert(_without_nulls(documents[0]), _File) if documents else _File()
    except (ApiError, msgspec.ValidationError) as error:
        raise SetupError(f"{path} is not a kubeconfig: {error}") from error


def _without_nulls(value: Any) -> Any:
    """kubectl writes an empty list as `null`."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _entry(files: dict[Path, _File], kind: str, name: str, shape: type[_T]) -> tuple[_T, Path]:
    """The first entry of that name, and the folder of its file."""
    for path, file in files.items():
        for entry in getattr(file, f"{kind}s"):
            if entry.name != name:
                continue
            fields = getattr(entry, kind)
            for login in _UNSUPPORTED_LOGINS:
                if fields.get(login):
                    raise SetupError(
                        f"{path}: the user {name!r} has {login}, which is not supported: "
                        "use a certificate, a token or an exec plugin"
                    )
            try:
                return msgspec.convert(fields, shape), path.absolute().parent
            except msgspec.ValidationError as error:
                raise SetupError(f"{path}: the {kind} {name!r} is not valid: {error}") from error
    raise SetupError(f"{_names(files)} has no {kind} named {name!r}")


def _server_url(server: str) -> str:
    try:
        url = URL(server.strip() if "://" in server else f"https://{server.strip()}")
        if url.scheme in ("http", "https") and url.host:
            return str(url).rstrip("/")
    except ValueError:
        pass
    raise SetupError(f"the kubeconfig's server {server!r} is not an HTTP or HTTPS address")


def _beside(folder: Path, name: str) -> str:
    return name and str(folder / name)


def _pem(embedded: str, path: str) -> bytes:
    try:
        return base64.b64decode(embedded) or (read_file(path) if path else b"")
    except ValueError as error:
        raise SetupError("a certificate or key in the kubeconfig is not base64") from error


def _names(paths: Iterable[Path]) -> str:
    return os.pathsep.join(map(str, paths))
