"""The `apiplane` command. A subcommand is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import Any

import click

from apiplane.api.errors import ApiError, SetupError

COMMANDS = {
    "serve": "apiserver.cli.serve:serve",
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
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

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
    return click.ClickException(" ".join(str(error).splitlines()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """A Kubernetes-compatible control plane."""
