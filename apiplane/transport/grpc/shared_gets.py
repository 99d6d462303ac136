"""Gets that arrive in one turn of the event loop share an RPC, which is most of what each costs."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from apiplane.transport.grpc.stubs import extension_pb2 as pb

if TYPE_CHECKING:
    from apiplane.transport.grpc.stubs.extension_pb2_grpc import ExtensionAsyncStub

_MOST_AT_ONCE = 32


class _Batch:
    def __init__(self, stub: "ExtensionAsyncStub") -> None:
        self.asked: list[pb.GetRequest] = []
        self.is_open = True
        self._waiting = 0
        self._answers = asyncio.ensure_future(self._send(stub))

    async def get(self, message: pb.GetRequest) -> pb.ObjectResponse | None:
        """None if it was left out of the answer. The RPC is cancelled when all have left."""
        place = len(self.asked)
        self.asked.append(message)
        self.is_open = len(self.asked) < _MOST_AT_ONCE
        self._waiting += 1
        try:
            answers = await asyncio.shield(self._answers)
        finally:
            self._waiting -= 1
            if not self._waiting:
                self.is_open = False
                self._answers.cancel()
        return answers[place] if place < len(answers) else None

    async def _send(self, stub: "ExtensionAsyncStub") -> Sequence[pb.ObjectResponse]:
        self.is_open = False
        if len(self.asked) == 1:
            return [await stub.Get(self.asked[0])]
        return (await stub.GetMany(pb.GetManyRequest(requests=self.asked))).responses


class SharedGets:
    def __init__(self, stub: "ExtensionAsyncStub") -> None:
        self.is_offered = False
        self._stub = stub
        self._batch: _Batch | None = None

    async def get(self, message: pb.GetRequest) -> pb.ObjectResponse:
        """A subresource goes alone, since it may be slow."""
        if self.is_offered and not message.call.subresource:
            if self._batch is None or not self._batch.is_open:
                self._batch = _Batch(self._stub)
            if (response := await self._batch.get(message)) is not None:
                return response
        return await self._stub.Get(message)
