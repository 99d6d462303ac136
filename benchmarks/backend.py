"""The extension that both servers proxy to."""

import os
from typing import Any

from apiplane import Exec, Logs, MemoryStorage, Object, Server

BLOCK = b"x" * 62_500
BLOCKS_PER_MB = 1_000_000 // len(BLOCK)


class Widget(Object, group=os.environ["GROUP"], version="v1"):
    spec: dict[str, Any]


server = Server()
widgets = server.add(Widget, storage=MemoryStorage())


@widgets.logs
async def pour(widget: Widget, logs: Logs) -> None:
    for _ in range(logs.tail_lines * BLOCKS_PER_MB):
        await logs.send(BLOCK)


@widgets.exec
async def spout(widget: Widget, session: Exec) -> None:
    for _ in range(int(session.command[0]) * BLOCKS_PER_MB):
        await session.stdout.send(BLOCK)


server.run()
