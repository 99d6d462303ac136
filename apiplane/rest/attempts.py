"""The one write loop: plan against a guess of the store, commit conditionally, try again."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from apiplane.api.errors import ApiError, TooLarge
from apiplane.api.replies import Document
from apiplane.api.request import APPLY_PATCH, Request
from apiplane.rest.behavior import Write
from apiplane.rest.resource import Resource
from apiplane.storage.contract import ABSENT, Stale, Step, Storage
from apiplane.storage.record import Key, Record


class Plan(NamedTuple):
    step: Step | None
    """None when there is nothing to store: no change, or a dry run."""
    reply: Callable[[Record | int | None], Awaitable[Document]]
    """Takes what committing the step gave."""


Planner = Callable[[Write, Record | None], Awaitable[Plan]]


class WriteLoop:
    def __init__(self, resolve: Callable[[Request], Resource]) -> None:
        self._resolve = resolve
        # Writers that met on one object take turns, so that each is planned about once.
        self._turns: WeakValueDictionary[tuple[Storage, Key], asyncio.Lock] = WeakValueDictionary()

    async def run(self, request: Request, planner: Planner) -> Document:
        key = Key(request.namespace, request.name)
        warned = len(request.warnings)
        fenced = without_owners = False
        turn = None
        kept: dict[str, Any] = {}
        while True:
            del request.warnings[warned:]
            resource = self._resolve(request)
            storage = resource.storage
            write = Write(
                request,
                resource,
                dry_run=bool(request.options.dry_run),
                without_owners=without_owners,
                kept=kept,
            )
            turn = turn or self._turns.get((storage, key))
            try:
                if turn:
                    await write.take_turn(turn)
                record = await storage.guess(key) if key.name else None
                outcome = await _plan(planner, write, record)
                committed = None
                if isinstance(outcome, Plan) and outcome.step is not None:
                    committed = await storage.commit(outcome.step, write.along)
            except Stale:
                if key.name:
                    turn = self._turns.setdefault((storage, key), turn or asyncio.Lock())
                continue
            except TooLarge:
                if without_owners or request.media_type == APPLY_PATCH:
                    raise
                without_owners = True
                continue
            finally:
                for release in write.releases:
                    release()
            if isinstance(committed, Record):
                for follow_up in write.afterwards:
                    await follow_up(committed.load())
            # Where no compare proved the guess that the outcome rests on, a fence must.
            if committed is not None or fenced or await self._guessed_right(write, key, record):
                if isinstance(outcome, ApiError):
                    raise outcome
                return await outcome.reply(committed)
            fenced = True

    async def _guessed_right(self, write: Write, key: Key, record: Record | None) -> bool:
        current = await write.resource.storage.get(key)
        if _version(current) != _version(record):
            return False
        for step in write.along:
            if _version(await step.storage.guess(step.key)) != step.expected:
                return False
        return self._resolve(write.request) is write.resource


async def _plan(planner: Planner, write: Write, record: Record | None) -> Plan | ApiError:
    try:
        return await planner(write, record)
    except ApiError as refusal:
        return refusal


def _version(record: Record | None) -> int:
    return record.version if record else ABSENT
