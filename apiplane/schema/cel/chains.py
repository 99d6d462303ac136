"""Shorten long chains of `+`, `-` and `?:` for a parser that stops at 32 levels.

kube-apiserver allows 250, and a rule that counts which of 40 fields are set needs them.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

_LINKS_AT_ONCE = 8
_TOKEN = re.compile(
    r"""//[^\n]*+
    |[bB]?[rR](?P<raw>'''|\"\"\"|['"]).*?(?:(?P=raw)|\Z)
    |[bB]?(?P<quote>'''|\"\"\"|['"])(?:\\.?|[^\\])*?(?:(?P=quote)|\Z)
    |[0-9]++[eE][+-][0-9]++ | \w++ | \.\? | \S""",
    re.VERBOSE | re.DOTALL,
)
_BELOW_SUMS = {"<", ">", "=", "&", "|", "in"}


def tokenize(source: str) -> list[re.Match[str]]:
    """Only as finely as tells brackets and operators from strings and comments."""
    return [token for token in _TOKEN.finditer(source) if not token[0].startswith("//")]


@dataclass(slots=True)
class _Stretch:
    """Tokens between brackets or commas. Positions are in the output."""

    sum_start: int
    terms: int = 0
    asked: bool = False
    """A `?` awaits its `:`."""
    else_starts: list[int] = field(default_factory=list)


def shorten(source: str, stand_in: Callable[[str], str]) -> str:
    """`stand_in` is given whole subexpressions, and returns a name to put in the place of each."""
    output: list[str] = []
    stretches, after_operand, position = [_Stretch(0)], False, 0

    def cut(start: int) -> None:
        output[start:] = [" " + stand_in("".join(output[start:]))]

    def finish() -> None:
        for start in reversed(stretches[-1].else_starts[_LINKS_AT_ONCE::_LINKS_AT_ONCE]):
            cut(start)

    for found in tokenize(source):
        token, current = found[0], stretches[-1]
        if token in ("(", "[", "{"):
            stretches.append(_Stretch(len(output) + 1))
        elif token in (")", "]", "}") and len(stretches) > 1:
            finish()
            stretches.pop()
        elif token == "," or (token == ":" and not current.asked):
            finish()
            stretches[-1] = _Stretch(len(output) + 1)
        elif token in ("+", "-") and after_operand:
            current.terms += 1
            if current.terms % _LINKS_AT_ONCE == 0:
                cut(current.sum_start)
        elif token in _BELOW_SUMS or token in ("?", ":"):
            if token == ":":
                current.else_starts.append(len(output) + 1)
            current.asked = (current.asked and token != ":") or (token == "?" and after_operand)
            current.sum_start, current.terms = len(output) + 1, 0
        output.append(source[position : found.end()])
        position = found.end()
        after_operand = token != "in" and (token[-1].isalnum() or token[-1] in "_'\")]}")
    finish()
    return "".join(output)
