"""A real HTTPS server that answers reviews with a function."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from apiserver.host.credentials import Credentials


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.reviews.append(review)
        response = {"uid": review["request"]["uid"], **self.server.answer(review["request"])}
        head = {name: review[name] for name in ("apiVersion", "kind")}
        body = json.dumps(head | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def webhook(folder, answer, names=()):
    """`answer(request)` is the response. The server has `client_config`, `port`, `reviews`."""
    credentials = Credentials.load(folder / "webhook", names)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(credentials.serving.cert_path, credentials.serving.key_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        server.answer, server.reviews, server.port = answer, [], server.server_port
        server.client_config = {
            "url": f"https://127.0.0.1:{server.port}/review",
            "caBundle": base64.b64encode(credentials.cluster_ca.cert_pem).decode(),
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
