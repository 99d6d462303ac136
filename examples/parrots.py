from typing import Annotated

from apiplane import Column, Exec, Logs, Meta, Object, Server, SqliteStorage, Struct


class ParrotSpec(Struct):
    phrase: Annotated[str, Meta(max_length=80), Column("Says")]


class Parrot(Object, group="zoo.example.com", version="v1"):
    spec: ParrotSpec


server = Server()
parrots = server.add(Parrot, storage=SqliteStorage("parrots.db"))


@parrots.logs
async def chatter(parrot: Parrot, logs: Logs) -> None:
    await logs.send(f"{parrot.spec.phrase}\n")


@parrots.exec
async def repeat(parrot: Parrot, session: Exec) -> None:
    async for chunk in session.stdin:
        await session.stdout.send(chunk.upper())


server.run()
