"""An extension for tests. A parrot's phrase chooses its logs, and the command chooses an exec."""

import asyncio
import json
import os
from collections import Counter
from typing import Annotated, Any

from apiplane import (
    BadRequest,
    Column,
    Exec,
    Logs,
    MemoryStorage,
    Meta,
    Object,
    Server,
    SqliteStorage,
    Struct,
)

GROUP = os.environ["GROUP"]
BLOCK = b"x" * 65536


class ParrotSpec(Struct):
    phrase: Annotated[str, Meta(max_length=80, description="What it says."), Column("Says")] = "hi"
    wing_span: Annotated[int, Meta(ge=1), Column("Span", wide=True)] = 30
    notes: dict[str, Any] | None = None

    def __post_init__(self):
        if self.phrase == "rude":
            raise ValueError("must be polite")


class ParrotStatus(Struct):
    mood: Annotated[str, Column("Mood")] | None = None


class Parrot(Object, group=GROUP, version="v1", short_names=["pt"]):
    """A bird that talks."""

    spec: ParrotSpec
    status: ParrotStatus | None = None


class Aviary(Object, group=GROUP, version="v1", namespaced=False):
    spec: dict[str, str] | None = None


server = Server()
parrots = server.add(Parrot, storage=SqliteStorage("parrots.db"))
server.add(Aviary, storage=MemoryStorage())
counts = Counter()


@parrots.logs
async def chatter(parrot: Parrot, logs: Logs) -> None:
    match parrot.spec.phrase:
        case "refuse":
            raise BadRequest("it will not talk")
        case "crash":
            raise RuntimeError("a secret")
        case "whoami":
            user = logs.user
            await logs.send(json.dumps([user.name, user.groups, user.uid, dict(user.extra)]))
        case "counts":
            await logs.send(json.dumps(counts))
        case phrase:
            await logs.send(f"{phrase} {logs.tail_lines}\n" if logs.tail_lines else f"{phrase}\n")
            if logs.follow:
                await go_on(parrot, logs)


async def go_on(parrot, sink):
    try:
        while parrot.spec.phrase == "flood":
            await sink.send(BLOCK)
            counts[f"sent {parrot.metadata.uid}"] += len(BLOCK)
        await asyncio.Future()
    finally:
        counts[f"ended {parrot.metadata.uid}"] += 1


@parrots.exec
async def perform(parrot: Parrot, session: Exec) -> int:
    counts[f"ran {parrot.metadata.uid}"] += 1
    match session.command:
        case ["cat"]:
            async for chunk in session.stdin:
                await session.stdout.send(chunk)
        case ["exit", code, *words]:
            await session.stdout.send(json.dumps(words))
            await session.stderr.send("oops")
            return int(code)
        case ["sizes"]:
            async for width, height in session.resizes:
                await session.stderr.send(f"<{width}x{height} {session.tty}>")
                if width == 1:
                    break
        case ["wait"]:
            await session.stdout.send("waiting\n")
            await go_on(parrot, session.stdout)
        case _:
            raise BadRequest("there is no such trick")
    return 0


server.run()
