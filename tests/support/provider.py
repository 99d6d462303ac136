"""An OpenID Connect provider on loopback: discovery, a key set, and ID tokens."""

import contextlib
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt

from apiplane import pki
from apiserver.host.credentials import Credentials

CLIENT_ID = "apiplane"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider = self.server.provider
        if self.path == "/keys":
            provider.fetches += 1
            document = {"keys": provider.published}
        else:
            document = {"issuer": provider.url, "jwks_uri": f"{provider.url}/keys"}
            document |= provider.configuration
        body = json.dumps(document).encode()
        self.send_response(503 if provider.down else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Provider:
    def __init__(self, url, ca_file):
        self.url, self.ca_file = url, ca_file
        self.down, self.fetches, self.configuration = False, 0, {}
        self.rotate("first")

    def rotate(self, key_id, key=None, algorithm="ES256"):
        """Sign with a new key, and publish no other."""
        self.key, self.key_id = key or pki.private_key(pki.new_key()), key_id
        self.algorithm = algorithm
        numbers = jwt.get_algorithm_by_name(algorithm).to_jwk(self.key.public_key(), as_dict=True)
        self.published = [{**numbers, "kid": key_id, "use": "sig"}]

    def claims(self, **claims):
        """A claim that is given as `...` is left out."""
        usual = {"iss": self.url, "aud": CLIENT_ID, "sub": "carol", "exp": int(time.time()) + 3600}
        return {name: value for name, value in (usual | claims).items() if value is not ...}

    def token(self, **claims):
        payload = json.dumps(self.claims(**claims)).encode()
        return jwt.api_jws.encode(payload, self.key, self.algorithm, {"kid": self.key_id})

    def flags(self, **more):
        flags = {"issuer_url": self.url, "client_id": CLIENT_ID, "ca_file": self.ca_file, **more}
        return [f"--oidc-{name.replace('_', '-')}={value}" for name, value in flags.items()]


@contextlib.contextmanager
def running_provider(folder, *, secure=True):
    credentials = Credentials.load(folder, [])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(credentials.serving.cert_path, credentials.serving.key_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if secure:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        url = f"{'https' if secure else 'http'}://127.0.0.1:{server.server_port}"
        server.provider = Provider(url, credentials.cluster_ca.cert_path)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.provider
        finally:
            server.shutdown()
