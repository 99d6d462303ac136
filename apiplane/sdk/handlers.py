"""The subresources that an author writes: logs, exec, actions and queries."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Generic, TypeVar

from apiplane.api import names
from apiplane.api.replies import Command, Exec, Reply, Service
from apiplane.api.request import Request
from apiplane.rest.resource import Subresource
from apiplane.sdk import signatures
from apiplane.sdk.actions import Action, Handler
from apiplane.sdk.logs import Logs, serve_logs

Target = TypeVar("Target")
AnyHandler = TypeVar("AnyHandler", bound=Handler)
LogsHandler = Callable[[Target, Logs], Awaitable[None]]
ExecHandler = Callable[[Target, Exec], Awaitable[int | None]]

_RESERVED = ("attach", "exec", "log", "portforward", "proxy", "scale", "status")


class Handlers(ABC, Generic[Target]):
    """Decorators. Each handler is given the object that its caller named."""

    def __init__(self) -> None:
        self.subresources: dict[str, Subresource] = {}
        self._actions: dict[str, dict[str, Action]] = {}

    @abstractmethod
    async def _load(self, request: Request, service: Service) -> Target: ...

    def logs(self, handler: LogsHandler[Target]) -> LogsHandler[Target]:
        """Decorates the handler of /log. The text ends when it returns."""
        signatures.require(handler, "a logs handler", "obj", "logs", is_async=True)

        async def serve(request: Request, service: Service) -> Reply:
            return await serve_logs(request, partial(handler, await self._load(request, service)))

        self._add_stream("log", Subresource(("get",), serve))
        return handler

    def exec(self, handler: ExecHandler[Target]) -> ExecHandler[Target]:
        """Decorates the handler of /exec. It returns the exit code; None stands for 0."""
        signatures.require(handler, "an exec handler", "obj", "session", is_async=True)

        async def run(obj: Target, request: Request, session: Exec) -> int:
            session.container = dict(request.parameters).get("container", "")
            return await handler(obj, session) or 0

        async def serve(request: Request, service: Service) -> Reply:
            return Command(partial(run, await self._load(request, service), request))

        self._add_stream("exec", Subresource(("create", "get"), serve))
        return handler

    def action(self, name: str, *, dry_run: bool = False) -> Callable[[AnyHandler], AnyHandler]:
        """Decorates the handler of a POST to /`name`: `(obj, [input], [call: Call]) -> output`.

        A dry run is refused, unless `dry_run` promises that the handler honours `call.dry_run`.
        """
        return self._adder(name, "create", dry_run)

    def query(self, name: str) -> Callable[[AnyHandler], AnyHandler]:
        """Like `action`, for a GET. The input comes from the URL's parameters."""
        return self._adder(name, "get", False)

    def _add_stream(self, name: str, subresource: Subresource) -> None:
        if name in self.subresources:
            raise TypeError(f"/{name} already has a handler")
        self.subresources[name] = subresource

    def _adder(self, name: str, verb: str, dry_run: bool) -> Callable[[AnyHandler], AnyHandler]:
        if not isinstance(name, str):
            raise TypeError('an action or a query needs a name, as in @kind.action("restart")')
        for problem in ["is reserved"] if name in _RESERVED else names.dns_1035_label(name):
            raise TypeError(f"the subresource name {name!r} {problem}")

        async def serve(request: Request, service: Service) -> Reply:
            action = self._actions[name][request.verb]
            return await action.serve(request, await self._load(request, service))

        def add(handler: AnyHandler) -> AnyHandler:
            actions = self._actions.setdefault(name, {})
            if verb in actions:
                raise TypeError(f"/{name} already has a handler for {verb}")
            actions[verb] = Action(handler, verb, honours_dry_run=dry_run)
            messages = {verb: action.messages for verb, action in actions.items()}
            self.subresources[name] = Subresource(tuple(sorted(actions)), serve, None, messages)
            return handler

        return add
