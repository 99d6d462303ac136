"""The one rule by which a flag can come from the environment."""

import click


class Phrase(click.types.StringParamType):
    """For a repeated flag whose values have spaces, at which a variable would else be split."""

    envvar_list_splitter = ";"


def from_environment(command: click.Command, prefix: str) -> click.Command:
    """--some-flag is read from PREFIX_SOME_FLAG, unless it opts out with `allow_from_autoenv`."""
    for option in command.params:
        if isinstance(option, click.Option) and option.allow_from_autoenv:
            flag = next(name for name in option.opts if name.startswith("--"))
            option.envvar = f"{prefix}_{flag[2:]}".replace("-", "_").upper()
            option.show_envvar = True
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            from_environment(subcommand, prefix)
    return command
