"""The `apiplane` command. A subcommand is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import Any

import click

from apiplane import __version__
from apiplane.api.errors import ApiError, SetupError
from apiserver.cli.flags.environment import from_environment

COMMANDS = {
    "serve": "apiserver.cli.serve:serve",
    "status": "apiserver.cli.status:status",
    "new": "apiserver.cli.new:new",
    "extension": "apiserver.cli.extension:extension",
    "kubeconfig": "apiserver.cli.kubeconfig:kubeconfig",
    "loadtest": "apiserver.cli.loadtest:loadtest",
    "logs": "apiserver.cli.logs:logs",
    "exec": "apiserver.cli.exec:exec_",
    "migrate": "apiserver.cli.migrate:migrate",
    "backup": "apiserver.cli.maintenance:backup",
    "restore": "apiserver.cli.maintenance:restore",
    "reclaim": "apiserver.cli.maintenance:reclaim",
    "rotate-key": "apiserver.cli.rotate_key:rotate_key",
    "stack": "apiserver.cli.stack:stack",
    "completion": "apiserver.cli.completion:completion",
}
_ADVICE = {
    "Unreachable": "start `apiplane serve`, or choose another server with --kubeconfig",
    "Unauthorized": "get new credentials, as with `apiplane kubeconfig`",
}
"""By the name of the error's class, since importing the client would slow every command down."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return from_environment(resolve_name(COMMANDS[cmd_name]), "APIPLANE")

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and args[0] not in COMMANDS:
            raise click.NoSuchCommand(args[0], possibilities=COMMANDS, ctx=ctx)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (SetupError, ApiError) as error:
            raise _one_line(error) from error
        except ExceptionGroup as group:
            expected, unexpected = group.split((SetupError, ApiError))
            if expected is None or unexpected is not None:
                raise
            raise _one_line(expected) from group


def _one_line(error: Exception) -> click.ClickException:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    advice = _ADVICE.get(type(error).__name__)
    return click.ClickException(
        "; ".join(filter(None, (" ".join(str(error).splitlines()), advice)))
    )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="apiplane", message="%(prog)s %(version)s")
def main() -> None:
    """A Kubernetes-compatible control plane.

    Begin with `apiplane serve`, which prints how to point kubectl at it. Each flag can also come
    from the environment: --data-dir from APIPLANE_DATA_DIR.
    """


def kubectl_plugin() -> None:
    """kubectl runs `kubectl-apiplane` from PATH for `kubectl apiplane`."""
    main(prog_name="kubectl apiplane")
