"""TCP relays on loopback, which can partition processes without any privilege."""

import asyncio
import contextlib
import re

from tests.support.processes import free_port

_SENDER = re.compile(rb"X-Peerurls: http://127\.0\.0\.1:(\d+)", re.IGNORECASE)
"""How an etcd member introduces itself to another: by the address at which it is reached."""


class Network:
    """Bytes on a cut link wait until it is healed, as they would in TCP's buffers."""

    def __init__(self):
        self._cut = set()
        self._healed = asyncio.Event()
        self._routes = {}
        self._tasks = set()

    def route(self, source, target, port):
        """A port that leads to the target's. With no source, it is for all of etcd's peers."""
        entrance = free_port()
        self._routes[entrance] = source, target, port
        return entrance

    @contextlib.contextmanager
    def partition(self, nodes, others):
        self._cut = {frozenset((node, other)) for node in nodes for other in others}
        self._healed.clear()
        try:
            yield
        finally:
            self._cut = set()
            self._healed.set()

    @contextlib.asynccontextmanager
    async def relaying(self):
        servers = [await asyncio.start_server(self._accept, "127.0.0.1", p) for p in self._routes]
        try:
            yield
        finally:
            for server in servers:
                server.close()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader, writer):
        self._tasks.add(task := asyncio.create_task(self._relay(reader, writer)))
        task.add_done_callback(self._tasks.discard)

    async def _relay(self, near_reader, near_writer):
        source, target, port = self._routes[near_writer.get_extra_info("sockname")[1]]

        async def pump(reader, writer):
            nonlocal source
            with contextlib.closing(writer), contextlib.suppress(OSError):
                while data := await reader.read(1 << 16):
                    if source is None and (sender := _SENDER.search(data)):
                        source = self._routes[int(sender[1])][1]
                    while self._cut and frozenset((source, target)) in self._cut:
                        await self._healed.wait()
                    if writer.is_closing():
                        return
                    writer.write(data)
                    await writer.drain()

        with contextlib.closing(near_writer), contextlib.suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(pump(near_reader, far_writer), pump(far_reader, near_writer))
