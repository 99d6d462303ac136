"""Applies the manifests that give the stack's services their rights."""

import asyncio
import logging
from collections.abc import Iterable
from pathlib import Path

import msgspec

from apiplane.api.encoding import load_yaml_documents
from apiplane.api.errors import ApiError, SetupError
from apiplane.api.objects import Json
from apiplane.client import Client, Collection, Kubeconfig, find_kind
from apiplane.client.kubeconfig import Cluster, User
from apiplane.files import read_file
from apiserver.host.credentials import ADMIN_GROUPS, OWN_NAME, Credentials, embed
from apiserver.stack.issuing import USER_PREFIX

log = logging.getLogger(__name__)

_MANAGER = "apiplane-stack"
_RETRY_EVERY = 1.0


class _Metadata(msgspec.Struct):
    name: str
    namespace: str = "default"


class _Head(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    metadata: _Metadata


async def apply_roles(credentials: Credentials, url: str, files: Iterable[Path]) -> None:
    """Waits for as long as the server is away. A manifest that it refuses raises SetupError."""
    pair = credentials.issue_user(f"{USER_PREFIX}stack", ADMIN_GROUPS)
    authority = embed(credentials.cluster_ca.cert_pem)
    config = Kubeconfig(
        Cluster(url, certificate_authority_data=authority, tls_server_name=OWN_NAME),
        User(client_certificate_data=embed(pair.cert_pem), client_key_data=embed(pair.key_pem)),
    )
    async with Client(config, agent=_MANAGER) as client:
        for path in files:
            data = read_file(path)
            try:
                for manifest in load_yaml_documents(data):
                    await _apply(client, manifest)
            except (ApiError, SetupError, msgspec.ValidationError) as error:
                raise SetupError(f"{path}: {error}") from error


async def _apply(client: Client, manifest: Json) -> None:
    head = msgspec.convert(manifest, _Head)
    while True:
        try:
            resource = await find_kind(client, head.api_version, head.kind)
            collection = Collection(client, resource, head.metadata.namespace)
            await collection.apply(manifest, _MANAGER, force=True)
            return
        except ApiError as error:
            if error.code < 500 and error.code != 429:
                raise
            log.warning("cannot apply the %s %s yet: %s", head.kind, head.metadata.name, error)
        await asyncio.sleep(_RETRY_EVERY)
