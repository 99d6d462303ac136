"""`'%s has %d'.format([name, count])`."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from apiplane.schema.cel.budget import Budget, scan_cost
from apiplane.schema.cel.functions.conversions import double_text
from apiplane.schema.cel.functions.overload import Overload, scan_first
from apiplane.schema.cel.functions.strings import quote
from apiplane.schema.cel.syntax import Expr, Kind
from apiplane.schema.cel.values import MISSING, PUBLIC_TYPE_NAMES, type_name

_CLAUSE = re.compile(r"%(?:%|(?:\.([0-9]{1,9}+))?(.?))", re.DOTALL)
_INTEGERS = {"int", "uint"}
_ACCEPTED = {
    "s": {*_INTEGERS, "bool", "bytes", "double", "string", "duration", "timestamp"}
    | {"list", "map", "null", "type"},
    "d": _INTEGERS,
    "o": _INTEGERS,
    "b": {*_INTEGERS, "bool"},
    "x": {*_INTEGERS, "string", "bytes"},
    "X": {*_INTEGERS, "string", "bytes"},
    "f": {"double", "string"},
    "e": {"double", "string"},
}
_NOT_FINITE = {"NaN": "NaN", "Infinity": "∞", "-Infinity": "-∞"}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+")


def _require(verb: str, of: str) -> None:
    if verb not in _ACCEPTED:
        raise ValueError(f"unrecognized formatting clause '%{verb}'")
    if of != "dyn" and of not in _ACCEPTED[verb]:
        raise ValueError(f"the clause '%{verb}' cannot format a value of type {of}")


def _text(budget: Budget, value: Any, *, nested: bool = False) -> str:
    """A value for `%s`. Within a list or a map, it is written as a literal."""
    of = type_name(value)
    _require("s", of)
    if of == "list":
        text = f"[{', '.join(_text(budget, item, nested=True) for item in value)}]"
    elif of == "map":
        entries = sorted([_text(budget, part, nested=True) for part in of] for of in value.items())
        text = f"{{{', '.join(map(':'.join, entries))}}}"
    else:
        text = _literal(value, of) if nested else _scalar(value, of)
    # kube-apiserver charges only for the template, whose result has no bound.
    budget.spend(len(text) // 10)
    return text


def _scalar(value: Any, of: str) -> str:
    match of:
        case "bool" | "null":
            return {True: "true", False: "false", None: "null"}[value]
        case "bytes":
            return str(value.decode())
        case "double":
            return double_text(value)
        case "type":
            return PUBLIC_TYPE_NAMES.get(value.name, str(value.name))
    return str(value)


def _literal(value: Any, of: str) -> str:
    text = _scalar(value, of)
    match of:
        case "string" | "bytes":
            return ("b" if of == "bytes" else "") + quote(text)
        case "duration" | "timestamp":
            return f"{of}({quote(text)})"
        case "double":
            return f"{value:f}" if math.isfinite(value) else quote(text)
    return text


def _real(value: float | str, verb: str, precision: int) -> str:
    """In the conventions of the locale en-US, as kube-apiserver has it."""
    if isinstance(value, str):
        if value not in _NOT_FINITE:
            raise ValueError(f"the clause '%{verb}' cannot format a value of type string")
        return _NOT_FINITE[value]
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "∞" if value > 0 else "-∞"
    if verb == "f":
        return f"{value:,.{precision}f}"
    digits, _, exponent = f"{value:e}".partition("e")
    return f"{digits}\u00d710{exponent.translate(_SUPERSCRIPTS)}".rjust(precision)


def _format(budget: Budget, template: str, values: list[Any]) -> str:
    remaining = iter(values)

    def fill(clause: re.Match[str]) -> str:
        budget.spend()
        if clause[0] == "%%":
            return "%"
        verb, precision, value = clause[2], int(clause[1] or 6), next(remaining, MISSING)
        if value is MISSING:
            raise ValueError("the template has more clauses than there are values")
        _require(verb, type_name(value))
        if verb == "s":
            return _text(budget, value)
        if verb in "fe":
            budget.spend(precision // 10)
            return _real(value, verb, precision)
        if isinstance(value, (str, bytes)):
            budget.spend(scan_cost(len(value)))
            digits = (value.encode() if isinstance(value, str) else value).hex()
            return digits.upper() if verb == "X" else digits
        return format(value, verb)

    return _CLAUSE.sub(fill, template)


def _vet(args: Sequence[Expr]) -> None:
    template, values = args
    if template.kind is not Kind.LITERAL or values.kind is not Kind.LIST:
        return
    verbs = [clause[2] for clause in _CLAUSE.finditer(template.value) if clause[0] != "%%"]
    if len(verbs) != len(values.args):
        raise ValueError(f"the template has {len(verbs)} clauses for {len(values.args)} values")
    for verb, value in zip(verbs, values.args, strict=True):
        _vet_value(verb, value)


def _vet_value(verb: str, value: Expr) -> None:
    _require(verb, value.type.name)
    if value.kind in (Kind.LIST, Kind.MAP):
        for part in value.args:
            _vet_value(verb, part)


def overloads() -> Iterator[Overload]:
    yield Overload(".format(string, list(A)) string", _format, scan_first, metered=True, vet=_vet)
