"""A container's variables, and the references to them in its other fields."""

import re
from collections.abc import Mapping

from aggregator.servers.runner.sources import ConfigError, Sources
from apiplane import Json

MAX_BYTES = 2 * 1024 * 1024
"""For all the variables together, and for the command: Linux takes no more."""
_MARK = re.compile(r"\$[$(]")
_KINDS = ("configMap", "secret")


def expand(text: str, variables: Mapping[str, str], limit: int = MAX_BYTES) -> str:
    """$(NAME) becomes the variable's value if there is one, and $$ becomes $."""
    pieces, at, size, last_close = [], 0, 0, text.rfind(")")
    while mark := _MARK.search(text, at):
        pieces.append(text[at : mark.start()])
        at = mark.end()
        if mark[0] == "$$" or at > last_close:
            pieces.append("$" if mark[0] == "$$" else "$(")
            continue
        name, at = text[at : (close := text.index(")", at))], close + 1
        pieces.append(variables.get(name, f"$({name})"))
        if (size := size + len(pieces[-1])) > limit:
            raise ConfigError(f"the variables or the command expand to over {MAX_BYTES} bytes")
    return "".join((*pieces, text[at:]))


def expand_all(words: list[str], variables: Mapping[str, str]) -> list[str]:
    expanded, room = [], MAX_BYTES
    for word in words:
        expanded.append(expand(word, variables, room))
        room -= len(expanded[-1])
    return expanded


async def variables_of(container: Json, given: Mapping[str, str], sources: Sources) -> Json:
    """A later source overrides an earlier one: `given`, envFrom, then env."""
    variables, room = dict(given), MAX_BYTES
    for entry in container.get("envFrom", ()):
        for kind in _KINDS:
            if reference := entry.get(f"{kind}Ref"):
                for key, text in (await _texts(kind, reference, sources)).items():
                    variables[entry.get("prefix", "") + key] = text
                    room = _spend(room, text)
    for entry in container.get("env", ()):
        if origin := entry.get("valueFrom"):
            value = await _value(origin, container["name"], sources)
        else:
            value = expand(entry.get("value", ""), variables, room)
        if value is not None:
            variables[entry["name"]] = value
            room = _spend(room, value)
    return variables


def _spend(room: int, text: str) -> int:
    if len(text) > room:
        raise ConfigError(f"the variables come to over {MAX_BYTES} bytes")
    return room - len(text)


async def _texts(kind: str, reference: Json, sources: Sources) -> dict[str, str]:
    optional = reference.get("optional", False)
    data = await sources.data(kind, reference["name"], optional, binary=False)
    return {key: value.decode(errors="surrogateescape") for key, value in data.items()}


async def _value(origin: Json, container: str, sources: Sources) -> str | None:
    for kind in _KINDS:
        if reference := origin.get(f"{kind}KeyRef"):
            value = (await _texts(kind, reference, sources)).get(reference["key"])
            if value is None and not reference.get("optional"):
                place = f'{kind.lower()} "{reference["name"]}"'
                raise ConfigError(f"there is no key {reference['key']} in {place}")
            return value
    return sources.own_value(origin, container)
