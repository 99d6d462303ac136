"""The forms that flags' values take, as in kube-apiserver."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import click

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def https_url(text: str) -> str:
    url = urlsplit(text)
    extras = url.query or url.fragment or "@" in url.netloc
    if url.scheme != "https" or not url.hostname or url.port == 0 or extras:
        raise ValueError("it must be like https://example.com:6443, with no user or query")
    return text


def listed(values: Iterable[str]) -> list[str]:
    """The items of a flag that may be repeated, or take several between commas."""
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def options(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several `click.option`s as one decorator."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate
