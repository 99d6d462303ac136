"""A small blocking HTTP client that shows a reply as it came, whatever its status.

    api.get("/api/v1/namespaces", limit=1).json        # keywords become the query
    api.post(path, b"a: [", content_type="application/yaml").status
    api.create(manifest, dryRun="All").ok()            # asserts 2xx, gives the JSON
    with api.watch(api.collection(manifest), resourceVersion=version) as events:
        assert next(events)["type"] == "ADDED"

`get`, `patch` and `delete` take a path or a manifest. A manifest without a namespace goes to the
client's (see `within`). Each thread has a kept-alive connection of its own.
"""

import contextlib
import copy
import http.client
import json
import selectors
import threading
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote, urlencode, urlsplit

from tests.support.waiting import DEADLINE, eventually

JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
USER_AGENT = "tester/1.0"


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @cached_property
    def json(self):
        return json.loads(self.body)

    @property
    def warnings(self):
        return self.headers.get_all("Warning", [])

    @property
    def causes(self):
        """The (reason, field) pairs of a failure."""
        causes = self.json.get("details", {}).get("causes", [])
        return {(cause.get("reason", ""), cause.get("field", "")) for cause in causes}

    def ok(self):
        assert 200 <= self.status < 300, f"{self.status}: {self.body[:2000]!r}"
        return self.json


class Api:
    def __init__(self, url, tls, token=None):
        self.url, self.tls, self.token = url, tls, token
        self.namespace = "default"
        self._local = threading.local()
        self._connections = []

    def within(self, namespace):
        """This client with another default namespace."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def with_token(self, token):
        """This client as another user, or as nobody."""
        other = copy.copy(self)
        other.token = token
        return other

    def close(self):
        for connection in self._connections:
            connection.close()

    def request(self, method, path, body=None, **options):
        """`body` is bytes, text or a JSON value. Options: headers, content_type, and the query."""
        connection = self._kept_connection()
        try:
            response = self._send(connection, method, path, body, **options)
            return Reply(response.status, response.headers, response.read())
        except BaseException:
            connection.close()
            raise

    def get(self, target, subresource="", **options):
        return self.request("GET", self.path(target, subresource), **options)

    def post(self, path, body, **options):
        return self.request("POST", path, body, **options)

    def put(self, path, body, **options):
        return self.request("PUT", path, body, **options)

    def patch(self, target, patch, content_type=MERGE_PATCH, subresource="", **options):
        path = self.path(target, subresource)
        return self.request("PATCH", path, patch, content_type=content_type, **options)

    def delete(self, target, body=None, **options):
        return self.request("DELETE", self.path(target), body, **options)

    def list(self, manifest, **options):
        return self.get(self.collection(manifest), **options)

    def create(self, manifest, **options):
        return self.post(self.collection(manifest), manifest, **options)

    def update(self, manifest, subresource="", **options):
        return self.put(self.path(manifest, subresource), manifest, **options)

    def apply(self, manifest, subresource="", **options):
        options = {"fieldManager": "applier", **options}
        return self.patch(manifest, manifest, APPLY_PATCH, subresource, **options)

    def edit(self, target, change, subresource="", **options):
        """Get an object, let `change` alter it in place, and put it back."""
        current = self.get(target, subresource).ok()
        change(current)
        return self.put(self.path(target, subresource), current, **options)

    @contextlib.contextmanager
    def watch(self, path, **options):
        """An iterator of decoded events, which ends when the server ends the watch."""
        with self.stream(path, watch="true", **options) as response:
            assert response.status == 200, f"{response.status}: {response.read()!r}"
            yield map(json.loads, response)

    @contextlib.contextmanager
    def stream(self, path, **options):
        """The unread `http.client` response to a GET, on a connection of its own."""
        with contextlib.closing(self._connect()) as connection:
            yield self._send(connection, "GET", path, None, **options)

    def path(self, target, subresource=""):
        if not isinstance(target, str):
            target = f"{self.collection(target)}/{quote(target['metadata']['name'], safe='')}"
        return f"{target}/{subresource}" if subresource else target

    def collection(self, manifest):
        """Where the server's discovery says that objects like this one live."""
        root = _root(manifest["apiVersion"])
        resource = self._discover(root, manifest["kind"])
        if resource["namespaced"]:
            namespace = (manifest.get("metadata") or {}).get("namespace") or self.namespace
            root = f"{root}/namespaces/{namespace}"
        return f"{root}/{resource['name']}"

    def create_namespace(self, name):
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).ok()
        return name

    def install_crd(self, crd):
        """Create a definition, in place of any of that name, and wait until it is served."""
        if self.delete(crd).status != 404:
            eventually(lambda: self.get(crd).status == 404)
        created = self.create(crd)
        created.ok()
        self.wait_until_served(crd)
        return created

    def wait_until_served(self, crd):
        def established():
            conditions = self.get(crd).ok()["status"].get("conditions") or []
            return any((c["type"], c["status"]) == ("Established", "True") for c in conditions)

        def served():
            for version in spec["versions"]:
                if version["served"]:
                    self._discover(
                        f"/apis/{spec['group']}/{version['name']}", spec["names"]["kind"]
                    )
            return True

        spec = crd["spec"]
        eventually(established)
        eventually(served)

    def _discover(self, root, kind):
        for resource in self.get(root).ok()["resources"]:
            if resource["kind"] == kind and "/" not in resource["name"]:
                return resource
        raise AssertionError(f"{self.url}{root} does not serve {kind}")

    def _connect(self):
        address = urlsplit(self.url).netloc
        return http.client.HTTPSConnection(address, context=self.tls, timeout=DEADLINE)

    def _kept_connection(self):
        if not hasattr(self._local, "connection"):
            self._local.connection = self._connect()
            self._connections.append(self._local.connection)
        connection = self._local.connection
        if connection.sock is not None:
            with selectors.DefaultSelector() as selector:
                selector.register(connection.sock, selectors.EVENT_READ)
                closed_by_server = selector.select(0)
            if closed_by_server:
                connection.close()
        return connection

    def _send(
        self, connection, method, path, body, headers=None, content_type="application/json", **query
    ):
        sent = {"User-Agent": USER_AGENT}
        if self.token:
            sent["Authorization"] = f"Bearer {self.token}"
        if body is not None:
            sent["Content-Type"] = content_type
            if not isinstance(body, bytes):
                body = (body if isinstance(body, str) else json.dumps(body)).encode()
        if query:
            query = {k: json.dumps(v) if isinstance(v, bool) else v for k, v in query.items()}
            path += ("&" if "?" in path else "?") + urlencode(query, doseq=True)
        connection.request(method, path, body, sent | (headers or {}))
        return connection.getresponse()


def _root(api_version):
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
