import contextlib

import grpc
import pytest
from aetcd import rpc

from apiplane.storage.etcd import EtcdConfig, EtcdStore


@pytest.fixture
async def connect(etcd_prefix):
    """`async with connect(etcd) as store`: a replica on this test's prefix."""

    def replica(cluster, compaction_interval=0, urls=None, patience=60, **options):
        tls = (cluster.cafile, cluster.certfile, cluster.keyfile)
        config = EtcdConfig(urls or cluster.urls, etcd_prefix, *tls, compaction_interval, patience)
        return EtcdStore.connect(config, timeout=60, **options)

    return replica


@pytest.fixture
async def raw():
    """`raw(etcd)`: its KV service, as etcdctl or another tenant would use it."""
    async with contextlib.AsyncExitStack() as stack:

        def kv(cluster):
            channel = grpc.aio.insecure_channel(cluster.target)
            stack.push_async_callback(channel.close)
            return rpc.KVStub(channel)

        yield kv
