"""A server with no kind of its own, which adds subresources to Pods and to GROUP's widgets."""

import json
import os
from typing import Any

from apiplane import BadRequest, Call, Exec, Logs, Server, Struct


class Widget(Struct):
    api_version: str
    spec: dict[str, Any]


class Order(Struct):
    times: int = 1


class Receipt(Struct):
    spec: dict[str, Any]
    read_as: str
    times: int
    by: str


server = Server()
widgets = server.extend(f"{os.environ['GROUP']}/v1", "widgets", Widget)
streamed = server.extend("v1", "pods") if os.environ["GROUP"].startswith("pods.") else widgets


@widgets.action("restart")
async def restart(widget: Widget, order: Order, call: Call) -> Receipt:
    return Receipt(
        spec=widget.spec, read_as=widget.api_version, times=order.times, by=call.user.name
    )


@streamed.logs
async def show(obj, logs: Logs) -> None:
    if logs.tail_lines == 0:
        raise BadRequest("there is nothing to show")
    await logs.send(json.dumps(obj["spec"] if type(obj) is dict else obj.spec) + "\n")


@streamed.exec
async def shout(obj, session: Exec) -> int:
    async for chunk in session.stdin:
        await session.stdout.send(chunk.upper())
    return len(session.command)


server.run()
