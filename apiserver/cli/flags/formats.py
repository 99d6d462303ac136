"""The forms that flags' values take, as in kube-apiserver."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import click

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?)(ms|s|m|h)")


def duration(text: str) -> float:
    """Seconds, from text such as `1m30s`."""
    if text != "0" and (not text or _DURATION_PART.sub("", text)):
        raise ValueError(f"{text!r} is not a duration such as 90s or 5m")
    return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in _DURATION_PART.findall(text))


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
