"""A conversion webhook for a kind whose v2 has other names than v1 for some fields of spec."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def renamed(fields, names):
    return {names.get(name, name): value for name, value in fields.items()}


@contextlib.contextmanager
def renaming_webhook(credentials, v2_names):
    """Gives a definition's `spec.conversion`."""
    names_in = {"v2": v2_names, "v1": {new: old for old, new in v2_names.items()}}

    def convert(obj, api_version):
        if isinstance(obj.get("spec"), dict):
            obj["spec"] = renamed(obj["spec"], names_in[api_version.partition("/")[2]])
        return obj | {"apiVersion": api_version}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            review["response"] = {
                "uid": request["uid"],
                "result": {"status": "Success"},
                "convertedObjects": [
                    convert(obj, request["desiredAPIVersion"]) for obj in request["objects"]
                ],
            }
            body = json.dumps(review).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(credentials.serving.cert_path, credentials.serving.key_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        client = {
            "url": f"https://127.0.0.1:{server.server_port}/",
            "caBundle": base64.b64encode(credentials.cluster_ca.cert_path.read_bytes()).decode(),
        }
        try:
            yield {
                "strategy": "Webhook",
                "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]},
            }
        finally:
            server.shutdown()
