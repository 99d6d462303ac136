"""Compiles a schema into checks. A part is compiled when a value first reaches it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import dropwhile
from typing import Any

from apiplane.api import causes
from apiplane.api.objects import Json
from apiplane.schema.formats import find_format
from apiplane.schema.structural import keywords
from apiplane.schema.structural.embedded import check_embedded
from apiplane.schema.structural.faults import Check, Fault, Faults, Later, Mismatch, Within, flaw
from apiplane.schema.structural.keywords import OpenApi


class Checker(dict[type, Check | None]):
    """For each Python type, the one check that a schema makes of it, or None if any value passes.

    Callers look the check up themselves, which saves a call for most values of an object.
    """

    __slots__ = ("_branches", "_parts", "_schema")

    def __init__(self, schema: OpenApi) -> None:
        self._schema = schema
        self._parts: dict[str, Checker] = {}
        self._branches: dict[str, list[Checker]] = {}

    def __missing__(self, kind: type) -> Check | None:
        check = self[kind] = _all(list(self._compile(kind)))
        return check

    def faults(self, value: Any) -> Faults:
        check = self[type(value)]
        return check(value) if check else ()

    def _compile(self, kind: type) -> Iterator[Check]:
        schema = self._schema
        if kind is not type(None):
            for keyword, judge in _JUNCTORS.items():
                if keyword in schema and (branches := self._branches_of(keyword)):
                    yield partial(judge, branches)
        yield from keywords.checks_for(schema, kind)
        if kind is list and type(schema.get("items")) is dict:
            yield _each(self._branches_of("items")[0], enumerate, is_map_key=False)
        if kind is dict:
            if schema.get("properties") or schema.get("required"):
                yield self._fields()
            if schema.get("additionalProperties", True) is not True:
                yield self._map_values()
            if schema.get("x-kubernetes-embedded-resource"):
                yield check_embedded

    def _branches_of(self, keyword: str) -> list["Checker"]:
        if keyword not in self._branches:
            nested = self._schema.get(keyword, [])
            schemas = nested if type(nested) is list else [nested] if type(nested) is dict else []
            self._branches[keyword] = [type(self)(schema) for schema in schemas]
        return self._branches[keyword]

    def _property(self, name: str) -> "Checker | None":
        if name not in self._parts and name in self._schema.get("properties", ()):
            self._parts[name] = type(self)(self._schema["properties"][name])
        return self._parts.get(name)

    def _fields(self) -> Check:
        compiled, compile_property = self._parts, self._property
        required = tuple(self._schema.get("required", ()))

        def check_fields(value: Json) -> Faults:
            faults: list[Fault] = []
            for name, child in value.items():
                checker = compiled.get(name)
                if checker is None and (checker := compile_property(name)) is None:
                    continue
                if (check := checker[type(child)]) and (found := check(child)):
                    faults.append(Within(name, found))
            for name in required:
                if name not in value:
                    faults.append(Within(name, [flaw(causes.required)]))
            return faults

        return check_fields

    def _map_values(self) -> Check:
        declared = self._schema.get("properties", ())
        if self._schema["additionalProperties"] is False:
            return lambda value: [
                flaw(causes.invalid, name, "is a forbidden property")
                for name in value
                if name not in declared
            ]
        (checker,) = self._branches_of("additionalProperties")
        return _each(checker, dict.items, is_map_key=True)

    def reach(self, value: Any) -> int:
        """How much of this schema bears on a value.

        Of alternatives that all fail, Kubernetes explains the one that scores highest here.
        """
        kind = type(value)
        fits = keywords.admits(self._schema, kind)
        if value is None:
            return fits
        has_format = find_format(self._schema.get("format", "")) is not None
        score = _BASE_REACH[kind] + (has_format and kind is str)
        if has_format or self._schema.get("type"):
            score += 1 + (fits and (kind is list or bool(self._schema.get("type"))))
        score += sum(branch.reach(value) for branch in self._branches_of("allOf"))
        for keyword in ("anyOf", "oneOf"):
            branches = self._branches_of(keyword)
            passed = [branch for branch in branches if not branch.faults(value)]
            if keyword == "anyOf" or len(passed) < 2:
                score += max((branch.reach(value) for branch in passed[:1] or branches), default=0)
        if kind is list:
            score += sum(each.reach(item) for each in self._branches_of("items") for item in value)
        elif kind is dict:
            parts = ((self._property(name), child) for name, child in value.items())
            score += sum(each.reach(child) for each, child in parts if each is not None)
        return score


_BASE_REACH: dict[type, int] = {bool: 4, str: 5, dict: 5, int: 6, float: 6, list: 6}


def _all(checks: Sequence[Check]) -> Check | None:
    if len(checks) < 2:
        return checks[0] if checks else None

    def check_all(value: Any) -> Faults:
        faults: list[Fault] = []
        for check in checks:
            faults += check(value)
        return faults

    return check_all


def _each(
    checker: Checker, parts: Callable[[Any], Iterable[tuple[str | int, Any]]], *, is_map_key: bool
) -> Check:
    """The one schema of all the items of a list, or all the values of a map."""

    def check_parts(value: Any) -> Faults:
        for step, part in parts(value):
            if (check := checker[type(part)]) and (found := check(part)):
                return [Within(step, found, is_map_key), Later(partial(after, step, value))]
        return ()

    def after(first: str | int, value: Any) -> Iterator[Fault]:
        for step, part in dropwhile(lambda each: each[0] != first, parts(value)):
            if step != first and (found := checker.faults(part)):
                yield Within(step, found, is_map_key)

    return check_parts


def _closest(branches: Sequence[Checker], value: Any) -> Faults:
    return max(branches, key=lambda branch: branch.reach(value)).faults(value)


def _any_of(branches: Sequence[Checker], value: Any) -> Faults:
    for branch in branches:
        if not branch.faults(value):
            return ()
    expectation = "must validate at least one schema (anyOf)"
    return [Mismatch(expectation, partial(_closest, branches, value))]


def _one_of(branches: Sequence[Checker], value: Any) -> Faults:
    passed = sum(not branch.faults(value) for branch in branches)
    if passed == 1:
        return ()
    expectation = f"must validate one and only one schema (oneOf), but validates {passed}"
    return [Mismatch(expectation, tuple if passed else partial(_closest, branches, value))]


def _all_of(branches: Sequence[Checker], value: Any) -> Faults:
    faults = [fault for branch in branches for fault in branch.faults(value)]
    return [Mismatch("must validate all the schemas (allOf)", lambda: faults)] if faults else ()


def _not(branches: Sequence[Checker], value: Any) -> Faults:
    return (
        () if branches[0].faults(value) else [Mismatch("must not validate the schema (not)", tuple)]
    )


_JUNCTORS: dict[str, Callable[[Sequence[Checker], Any], Faults]] = {
    "anyOf": _any_of,
    "oneOf": _one_of,
    "allOf": _all_of,
    "not": _not,
}
