"""Publishes what extensions need in order to recognize the proxy, where Kubernetes does."""

import logging

from apiplane.api.apiservice import PROXY_CA_KEY, PROXY_NAMES_KEY, TRUST_NAME, TRUST_NAMESPACE
from apiplane.api.errors import AlreadyExists, ApiError
from apiplane.api.objects import encode
from apiplane.client import Collection
from apiplane.client.session import Connection
from apiplane.client.wellknown import CONFIGMAPS
from apiplane.storage.cache import CachedStorage
from apiplane.storage.record import Key
from apiplane.transport.http import front_proxy
from apiserver.host.credentials import PROXY_NAME, Credentials

log = logging.getLogger(__name__)

_LISTS = {
    PROXY_NAMES_KEY: PROXY_NAME,
    "requestheader-username-headers": front_proxy.USER,
    "requestheader-uid-headers": front_proxy.UID,
    "requestheader-group-headers": front_proxy.GROUP,
    "requestheader-extra-headers-prefix": front_proxy.EXTRA,
}


async def publish_trust(client: Connection, maps: CachedStorage, credentials: Credentials) -> None:
    data = {
        "client-ca-file": credentials.cluster_ca.cert_pem.decode(),
        PROXY_CA_KEY: credentials.proxy_ca.cert_pem.decode(),
        **{key: encode([value]).decode() for key, value in _LISTS.items()},
    }
    wanted = {"metadata": {"name": TRUST_NAME, "namespace": TRUST_NAMESPACE}, "data": data}
    collection = Collection(client, CONFIGMAPS, TRUST_NAMESPACE)
    try:
        if (record := maps.peek(Key(TRUST_NAMESPACE, TRUST_NAME))) is None:
            await collection.create(wanted)
        elif record.load().get("data") != data:
            await collection.update(wanted)
    except AlreadyExists:
        pass
    except ApiError as error:
        # A full etcd must not keep the server from starting.
        log.warning("the ConfigMap %s is not up to date: %s", TRUST_NAME, error)
