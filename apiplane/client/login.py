"""Turns a kubeconfig's user into a TLS context and headers, and renews them when they expire."""

import asyncio
import base64
import math
import os
import ssl
import sys
import time
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from apiplane.api.errors import SetupError
from apiplane.api.objects import Json, encode
from apiplane.client.kubeconfig import Kubeconfig, Plugin, User
from apiplane.files import load_key_pair, read_file

_FILE_SECONDS = 60
_RENEW_EARLY_SECONDS = 10


class Proof(NamedTuple):
    tls: ssl.SSLContext
    headers: list[tuple[str, str]]


class _Secrets(msgspec.Struct, rename="camel"):
    """The status of an ExecCredential, or the like from a kubeconfig."""

    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct):
    status: _Secrets


class Login:
    def __init__(self, config: Kubeconfig) -> None:
        self._config = config
        self._proof: Proof | None = None
        self._key_pair = b""
        self._good_until = 0.0
        self._renewing = asyncio.Lock()

    async def proof(self) -> Proof:
        if time.time() >= self._good_until:
            async with self._renewing:
                if time.time() >= self._good_until:
                    await self._renew()
        assert self._proof is not None
        return self._proof

    def refused(self, proof: Proof) -> None:
        """The server answered 401, so the next request gets fresh credentials."""
        if proof is self._proof:
            self._good_until = 0.0

    async def _renew(self) -> None:
        config, user = self._config, self._config.user
        token, good_until = user.token, math.inf
        pair = [config.certificate_pem(), config.key_pem()]
        if user.token_file or user.client_certificate:
            good_until = time.time() + _FILE_SECONDS
        if user.token_file:
            token = read_file(user.token_file).decode("utf-8-sig", "replace")
        elif user.exec and not token and not any(pair):
            secrets = await _run_plugin(user.exec, config)
            token = secrets.token
            pair = [secrets.client_certificate_data.encode(), secrets.client_key_data.encode()]
            if secrets.expiration_timestamp:
                good_until = secrets.expiration_timestamp.timestamp() - _RENEW_EARLY_SECONDS
        key_pair = b"\n".join(pair).strip()
        # Connections are pooled by TLS context, so an unchanged one is kept.
        unchanged = self._proof.tls if self._proof and key_pair == self._key_pair else None
        self._proof = Proof(unchanged or _tls(config, key_pair), _headers(user, token.strip()))
        self._key_pair, self._good_until = key_pair, good_until


def _tls(config: Kubeconfig, key_pair: bytes) -> ssl.SSLContext:
    # Unlike the default context, this one is no stricter than kubectl about a CA's extensions.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    authority = config.authority_pem()
    if config.cluster.insecure_skip_tls_verify:
        if authority:
            raise SetupError("the kubeconfig has both insecure-skip-tls-verify and an authority")
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif not authority:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError) as error:
            raise SetupError("the kubeconfig's certificate authority is not PEM") from error
    if key_pair:
        try:
            load_key_pair(context, key_pair)
        except ssl.SSLError as error:
            raise SetupError(
                "the kubeconfig's client certificate and key are not a matching PEM pair"
            ) from error
    return context


def _headers(user: User, token: str) -> list[tuple[str, str]]:
    headers = [
        ("Authorization", token and f"Bearer {token}"),
        ("Impersonate-User", user.as_user),
        ("Impersonate-Uid", user.as_uid),
        *(("Impersonate-Group", group) for group in user.as_groups),
        *(
            (f"Impersonate-Extra-{quote(key, safe='')}", value)
            for key, values in user.as_user_extra.items()
            for value in values
        ),
    ]
    for name, value in headers:
        if not value.isprintable():
            raise SetupError(f"the kubeconfig gives {name} a line break or control character")
    return [(name, value) for name, value in headers if value]


async def _run_plugin(plugin: Plugin, config: Kubeconfig) -> _Secrets:
    interactive = plugin.interactive_mode != "Never" and sys.stdin.isatty()
    if plugin.interactive_mode == "Always" and not interactive:
        raise SetupError(f"the credential plugin {plugin.command} needs a terminal")
    spec: Json = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = {
            "server": config.cluster.server,
            "tls-server-name": config.cluster.tls_server_name,
            "insecure-skip-tls-verify": config.cluster.insecure_skip_tls_verify,
            "certificate-authority-data": base64.b64encode(config.authority_pem()).decode(),
            "proxy-url": config.cluster.proxy_url,
        }
    question = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env={
                **os.environ,
                **{variable.name: variable.value for variable in plugin.env},
                "KUBERNETES_EXEC_INFO": encode(question).decode(),
            },
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        raise SetupError(
            f"cannot run the credential plugin {plugin.command}: {error.strerror}. "
            f"{plugin.install_hint}".strip()
        ) from error
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise SetupError(f"the credential plugin {plugin.command} exited with {process.returncode}")
    try:
        return msgspec.json.decode(output, type=_ExecCredential).status
    except msgspec.DecodeError as error:
        raise SetupError(f"{plugin.command} did not print an ExecCredential: {error}") from error
