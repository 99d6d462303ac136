"""Three etcd members, two replicas and an extension, with a relay on every link between them."""

import asyncio
import contextlib

import grpc
from aetcd import rpc
from msgspec.structs import replace

from apiplane.api.apiservice import URL_ANNOTATION, Address
from apiplane.client import Client, load_kubeconfig
from apiplane.storage.sqlite import SqliteStorage
from apiserver.host import programs
from tests.robustness.network import Network
from tests.robustness.witness import log_changes
from tests.robustness.workload import PARROT_GROUP, WIDGET_GROUP
from tests.support.etcd import Member
from tests.support.extensions import Extension
from tests.support.manifests import widget_crd
from tests.support.processes import free_port, installed
from tests.support.servers import Server
from tests.support.waiting import eventually_async

PREFIX = "/robustness"
MEMBERS = ("etcd-0", "etcd-1", "etcd-2")
REPLICAS = ("replica-0", "replica-1")
EXTENSION = "extension"
ETCD_DEFAULT_TIMING = ("--heartbeat-interval=100", "--election-timeout=1000")
_REQUEST_TIMEOUT = 8
_RECONNECT_SOON = [("grpc.max_reconnect_backoff_ms", 100), ("grpc.max_receive_message_length", -1)]


class Cluster:
    """`nodes` has the processes by name. Without a `transport` there is no extension."""

    def __init__(self, folder, *etcd_flags, members=MEMBERS, transport=None):
        self.network = network = Network()
        self.transport = transport
        self._folder = folder
        self._members = members
        program = installed(programs.ETCD, programs.find_or_install)
        ports = {name: free_port() for name in members}
        peers = {name: _url(network.route(None, name, port)) for name, port in ports.items()}
        self.nodes = {}
        for name, port in ports.items():
            flags = (*etcd_flags, f"--listen-peer-urls={_url(port)}")
            self.nodes[name] = Member(program, folder, name, peers, None, flags)
        for name in REPLICAS:
            urls = [_url(network.route(name, each, self.nodes[each].port)) for each in members]
            (folder / name).mkdir()
            self.nodes[name] = Server(
                folder / name,
                f"--etcd-servers={','.join(urls)}",
                f"--etcd-prefix={PREFIX}",
                "--etcd-compaction-interval=45s",
                data_dir=folder / "data",
            )
        self._extension_port = free_port()
        self._extension_relay = network.route("replicas", EXTENSION, self._extension_port)
        self.database = folder / EXTENSION / "parrots.db"
        self.api = None

    @contextlib.asynccontextmanager
    async def running(self):
        async with contextlib.AsyncExitStack() as stack:
            await stack.enter_async_context(self.network.relaying())
            stack.callback(self._kill_all)
            await self.start(*self._members)
            await self.start(*REPLICAS)
            first = self.nodes[REPLICAS[0]]
            self.api = first.api
            await asyncio.to_thread(self.api.install_crd, widget_crd(WIDGET_GROUP))
            if self.transport:
                await self._add_extension(first)
            self.channels = {
                name: await stack.enter_async_context(
                    grpc.aio.insecure_channel(self.nodes[name].target, _RECONNECT_SOON)
                )
                for name in self._members
            }
            self.clients = [await stack.enter_async_context(self._client(n)) for n in REPLICAS]
            yield self

    async def start(self, *names):
        for name in names:
            self.nodes[name].launch()
        for name in names:
            await asyncio.to_thread(self.nodes[name].wait_until_ready)
        if EXTENSION in names:
            await asyncio.to_thread(self._route_through_relay)

    async def leader(self):
        """Waits until every member answers a quorum read, and they agree."""

        async def agreed():
            with contextlib.suppress(grpc.aio.AioRpcError):
                statuses = {name: await _status(each) for name, each in self.channels.items()}
                if len({status.leader for status in statuses.values()}) == 1:
                    return [n for n, s in statuses.items() if s.leader == s.header.member_id]
            return None

        return (await eventually_async(agreed))[0]

    def crashed(self):
        return [name for name, node in self.nodes.items() if "Traceback" in node.output]

    def _client(self, name):
        config = load_kubeconfig(self.nodes[name].kubeconfig)
        config = replace(config, cluster=replace(config.cluster, server=self.nodes[name].url))
        return Client(config, timeout=_REQUEST_TIMEOUT)

    async def _add_extension(self, server):
        self.database.parent.mkdir()
        await (storage := SqliteStorage(self.database)).open()
        await storage.close()
        log_changes(self.database)
        port = f"--port={self._extension_port}"
        self.nodes[EXTENSION] = Extension(
            self.database.parent, server, self.transport, port, group=PARROT_GROUP
        )
        await self.start(EXTENSION)

    def _route_through_relay(self):
        extension = self.nodes[EXTENSION]
        address = Address.parse(extension.annotations[URL_ANNOTATION])
        url = str(address._replace(port=self._extension_relay))
        patch = {"metadata": {"annotations": {URL_ANNOTATION: url}}}
        self.api.patch(extension.apiservice, patch).ok()

    def _kill_all(self):
        for node in self.nodes.values():
            node.kill()


def _url(port):
    return f"http://127.0.0.1:{port}"


async def _status(channel):
    await rpc.KVStub(channel).Range(rpc.RangeRequest(key=b"any"), timeout=1)
    return await rpc.MaintenanceStub(channel).Status(rpc.StatusRequest(), timeout=1)
