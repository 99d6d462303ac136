"""The command line of a controller or a webhook, and what an extension's shares with it."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import click

from apiplane.api.apiservice import SUPERVISOR_ANNOTATION, SUPERVISOR_VARIABLE, Address
from apiplane.api.errors import ApiError, SetupError
from apiplane.api.tasks import background
from apiplane.client import Client, load_kubeconfig
from apiplane.logs import configure_logging
from apiplane.process import run_until_stopped

ACTION = click.Argument(["action"], type=click.Choice(["serve", "unregister"]), default="serve")
CONNECTION_OPTIONS = (
    click.Option(
        ["--kubeconfig"],
        type=click.Path(dir_okay=False, path_type=Path),
        help="By default KUBECONFIG, or ~/.kube/config.",
    ),
    click.Option(["--context"], help="The kubeconfig's context to use."),
)
ADDRESS_OPTIONS = (
    click.Option(["--bind-address"], default="127.0.0.1", help="The address to listen on."),
    click.Option(["--port"], type=click.IntRange(0, 65535), default=0, help="0 picks one."),
    click.Option(
        ["--advertise-address"],
        help="The host name or IP address that the main server calls. By default the bind address.",
    ),
)
_EVERY_INTERFACE = ("0.0.0.0", "::", "")


def advertised_host(host: str) -> str:
    with suppress(ValueError):
        if host not in _EVERY_INTERFACE:
            return Address.parse(str(Address("https", host.strip("[]"), 1))).host
    raise SetupError(
        f"the main server cannot call {host!r}: "
        "give this host's name or IP address, with no port, as --advertise-address"
    )


def supervision() -> dict[str, str]:
    """Annotations for what this process registers. Empty text disowns an earlier supervisor."""
    return {SUPERVISOR_ANNOTATION: os.environ.get(SUPERVISOR_VARIABLE, "")}


def command(
    run: Callable[..., object], parameters: Sequence[click.Parameter], description: str | None
) -> click.Command:
    """A command that logs, and that shows an error which its user can mend as one line."""

    def guarded(**given: Any) -> None:
        configure_logging()
        try:
            run(**given)
        except (SetupError, ApiError) as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from error

    settings = {"show_default": True, "help_option_names": ["-h", "--help"]}
    return click.Command(None, settings, guarded, list(parameters), description)


def run_controller(
    main: Callable[..., Coroutine[Any, Any, object]], *parameters: click.Parameter
) -> None:
    """Be the program's command line: run `main(client)` until it returns or a signal comes.

    It gets the values of further `parameters` as keywords.
    """

    @asynccontextmanager
    async def running(
        kubeconfig: Path | None, context: str | None, **given: Any
    ) -> AsyncIterator[None]:
        async def to_the_end(owner: asyncio.Task[Any] | None) -> None:
            await main(client, **given)
            if owner:
                owner.cancel()

        config, agent = load_kubeconfig(kubeconfig, context), click.get_current_context().info_name
        async with (
            Client(config, agent=Path(agent or "controller").stem) as client,
            background(to_the_end(asyncio.current_task())),
        ):
            yield

    def run(**given: Any) -> None:
        run_until_stopped(lambda: running(**given), lambda _: None)

    command(run, [*CONNECTION_OPTIONS, *parameters], main.__doc__)()
