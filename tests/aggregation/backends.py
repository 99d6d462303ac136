"""Extensions written without the SDK, as little as the contracts ask, under an authority of
their own."""

import base64
import contextlib
import copy
import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc

from apiplane import pki
from apiplane.files import load_key_pair
from apiplane.transport.grpc.stubs import extension_pb2 as pb
from apiplane.transport.grpc.stubs import extension_pb2_grpc as rpc
from tests.support.extensions import APISERVICES, fresh_group
from tests.support.waiting import DEADLINE, eventually


def apiservice(group, url=None, version="v1", **spec):
    return {
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {
            "name": f"{version}.{group}",
            "annotations": {"apiplane.dev/url": url} if url else {},
        },
        "spec": {
            "group": group,
            "version": version,
            "groupPriorityMinimum": 1000,
            "versionPriority": 15,
            **spec,
        },
    }


def await_condition(api, group, status):
    def condition():
        found = api.get(f"{APISERVICES}/v1.{group}").ok()["status"].get("conditions", [])
        return next((each for each in found if each["status"] == status), None)

    return eventually(condition)


def bundle_of(authority):
    return base64.b64encode(authority.cert_pem).decode()


class Backend:
    """Serves `widgets`. Subclasses are context managers that set `url`."""

    def __init__(self, server, host="127.0.0.1"):
        self.api, self.group = server.api, fresh_group()
        self.root = f"/apis/{self.group}/v1"
        self.proxy_ca = server.credentials.proxy_ca.cert_pem
        self.authority = pki.Authority.create("theirs", pki.new_key())
        self.key = pki.new_key()
        self.cert = self.authority.sign_server(pki.public_key(self.key), "widgets", [host])
        self.stack = contextlib.ExitStack()

    def __exit__(self, *exception):
        self.api.delete(f"{APISERVICES}/v1.{self.group}")
        self.stack.close()

    def register(self, expect="True", **spec):
        spec = spec or {"caBundle": bundle_of(self.authority)}
        self.api.create(apiservice(self.group, self.url, **spec)).ok()
        return await_condition(self.api, self.group, expect)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, value=None, **headers):
        body = b"" if value is None else json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, text)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        backend = self.server.backend
        backend.awake.wait(DEADLINE)
        if self.path == backend.root:
            self.answer(200, {"resources": backend.resources})
        elif self.path.startswith(backend.root):
            backend.seen.append(copy.copy(self))
            backend.behave(self)
        else:
            self.answer(*backend.documents.get(self.path, [404]))

    do_DELETE = do_HEAD = do_POST = do_PUT = do_GET

    def log_message(self, *arguments):
        pass


class HttpBackend(Backend):
    """`behave(handler)` answers each request for a resource."""

    def __enter__(self):
        self.resources = [
            {"name": "widgets", "kind": "Widget", "namespaced": False, "verbs": ["get", "list"]},
            {"name": "pods/load", "kind": "Load", "namespaced": True, "verbs": ["get"]},
        ]
        self.documents, self.seen = {}, []
        self.behave = lambda handler: handler.answer(200, {})
        self.awake = threading.Event()
        self.awake.set()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_verify_locations(cadata=self.proxy_ca.decode())
        load_key_pair(tls, self.cert + self.key)
        server = self.stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        server.socket.listen(128)
        server.backend, server.handle_error = self, lambda *arguments: None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.stack.callback(server.shutdown)
        self.stack.callback(self.awake.set)
        self.url = f"https://127.0.0.1:{server.server_port}"
        return self


class GrpcBackend(Backend, rpc.ExtensionServicer):
    def __enter__(self):
        server = grpc.server(ThreadPoolExecutor(4))
        rpc.add_ExtensionServicer_to_server(self, server)
        credentials = grpc.ssl_server_credentials([(self.key, self.cert)], self.proxy_ca, True)
        self.url = f"grpcs://127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
        server.start()
        self.stack.callback(server.stop, None)
        return self

    def widget(self, name):
        widget = {"apiVersion": f"{self.group}/v1", "kind": "Widget", "metadata": {"name": name}}
        return json.dumps(widget, indent=2).encode()

    def Discover(self, request, context):
        widgets = pb.Resource(plural="widgets", kind=pb.Kind(kind="Widget"), verbs=["get", "list"])
        return pb.DiscoverResponse(resources=[widgets])

    def Get(self, request, context):
        if request.call.name == "garbled":
            return pb.ObjectResponse(outcome=pb.Outcome(failure=b"[]"))
        if request.call.name != "one":
            context.abort(grpc.StatusCode[request.call.name], "as you wish")
        return pb.ObjectResponse(object=self.widget("one"))

    def List(self, request, context):
        envelope = json.dumps({"apiVersion": f"{self.group}/v1", "kind": "WidgetList"}).encode()
        yield pb.ListResponse(envelope=envelope, items=[self.widget("one")])

    def Watch(self, request, context):
        yield pb.WatchResponse(events=[pb.WatchEvent(type="ADDED", object=self.widget("one"))])
        context.abort(grpc.StatusCode.OUT_OF_RANGE, "too old")


BACKENDS = {"http": HttpBackend, "grpc": GrpcBackend}
