"""Real etcd clusters on loopback TCP."""

import contextlib
import http.client
import json
import ssl

from apiserver.host import programs
from apiserver.host.credentials import Credentials
from apiserver.host.local_etcd import etcd_environment
from tests.support.processes import Service, free_port, installed

FAST_ELECTION = ("--heartbeat-interval=10", "--election-timeout=50")
_CLUSTER_ELECTION = ("--heartbeat-interval=50", "--election-timeout=500")


class Member(Service):
    """`url` is for --etcd-servers, `target` for gRPC, and `data_dir` holds its files."""

    def __init__(self, program, folder, name, peers, tls, flags):
        self.port = free_port()
        self.target = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.target}"
        self.data_dir = folder / name
        self._tls = tls
        command = [
            program,
            f"--name={name}",
            f"--data-dir={self.data_dir}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peers[name]}",
            f"--initial-advertise-peer-urls={peers[name]}",
            "--initial-cluster=" + ",".join(f"{peer}={url}" for peer, url in peers.items()),
            *(FAST_ELECTION if len(peers) == 1 else _CLUSTER_ELECTION),
            *flags,
        ]
        super().__init__(command, folder / f"{name}.log", env=etcd_environment())

    def is_ready(self):
        if self._tls:
            connection = http.client.HTTPSConnection(self.target, timeout=5, context=self._tls)
        else:
            connection = http.client.HTTPConnection(self.target, timeout=5)
        with contextlib.closing(connection):
            connection.request("GET", "/version")
            return "etcdserver" in json.load(connection.getresponse())


class Etcd:
    """With `tls`, it takes only clients with `certfile` and `keyfile`, who trust `cafile`."""

    def __init__(self, folder, *flags, members=1, tls=False, program=None):
        program = program or installed(programs.ETCD, programs.find_or_install)
        self.cafile = self.certfile = self.keyfile = context = None
        if tls:
            flags = (*self._make_certificates(folder), *flags)
            context = ssl.create_default_context(cafile=self.cafile)
            context.load_cert_chain(self.certfile, self.keyfile)
        peers = {f"etcd-{n}": f"http://127.0.0.1:{free_port()}" for n in range(members)}
        self.members = [Member(program, folder, name, peers, context, flags) for name in peers]
        self.urls = [member.url for member in self.members]
        self.url, self.target = self.urls[0], self.members[0].target

    def flags(self, prefix):
        """The flags that point apiplane or kube-apiserver at a prefix of this cluster."""
        files = {"cafile": self.cafile, "certfile": self.certfile, "keyfile": self.keyfile}
        return [
            f"--etcd-servers={','.join(self.urls)}",
            f"--etcd-prefix={prefix}",
            *(f"--etcd-{name}={path}" for name, path in files.items() if path),
        ]

    def start(self):
        for member in self.members:
            member.launch()
        for member in self.members:
            member.wait_until_ready()
        return self

    def kill(self):
        for member in self.members:
            member.kill()

    def _make_certificates(self, folder):
        credentials = Credentials.load(folder, [])
        client = credentials.proxy_client
        self.cafile = credentials.cluster_ca.cert_path
        self.certfile, self.keyfile = client.cert_path, client.key_path
        return [
            f"--cert-file={credentials.serving.cert_path}",
            f"--key-file={credentials.serving.key_path}",
            f"--trusted-ca-file={credentials.proxy_ca.cert_path}",
            "--client-cert-auth",
            # The gateway would present the serving certificate as a client's, and be refused.
            "--enable-grpc-gateway=false",
        ]
