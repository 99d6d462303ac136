"""Clients with other credentials than the admin's, and the objects behind tokens."""

import ssl

from apiplane.files import load_key_pair
from tests.support.api import Api

SELF_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"


def account(name="robot"):
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}


def pod(name, node="", account_name="robot"):
    containers = [{"name": "main", "image": "image"}]
    spec = {"serviceAccountName": account_name, "nodeName": node, "containers": containers}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def token_for(api, name="robot", **spec):
    return api.post(api.path(account(name), "token"), {"spec": spec}).ok()["status"]["token"]


def holding(server, pair):
    """A client of `server` that presents this certificate."""
    tls = ssl.create_default_context(cafile=server.ca_file)
    load_key_pair(tls, pair.cert_pem + pair.key_pem)
    return Api(server.url, tls)


def whoami(api, headers=None):
    """The userInfo that the server gives this client, or None if it answers 401."""
    reply = api.post(SELF_REVIEWS, {}, headers=headers)
    return None if reply.status == 401 else reply.ok()["status"]["userInfo"]
