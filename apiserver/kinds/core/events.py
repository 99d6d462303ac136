"""Events: one object, which `v1` and `events.k8s.io/v1` serve under different field names."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.rest.resource import Column
from apiplane.rest.tables import age
from apiplane.schema.builtin import schema_of
from apiplane.schema.node import Node
from apiserver.kinds.base import BuiltIn
from apiserver.kinds.cells import at
from apiserver.kinds.checks import (
    Check,
    at_least,
    fields,
    holds,
    named,
    present,
    required,
    run,
    unchanged,
)

CORE, MODERN = "v1", "events.k8s.io/v1"

_MODERN_NAMES = {
    "involvedObject": "regarding",
    "message": "note",
    "source": "deprecatedSource",
    "firstTimestamp": "deprecatedFirstTimestamp",
    "lastTimestamp": "deprecatedLastTimestamp",
    "count": "deprecatedCount",
    "reportingComponent": "reportingController",
}
_NAMES_IN = {MODERN: _MODERN_NAMES, CORE: {new: old for old, new in _MODERN_NAMES.items()}}


def _renamed(event: Json, api_version: str) -> Json:
    spelling = _NAMES_IN[api_version]
    return {spelling.get(name, name): value for name, value in event.items()}


def _converted(event: Json, api_version: str) -> Json:
    if event["apiVersion"] != api_version:
        event = _renamed(event, api_version) | {"apiVersion": api_version}
        schema_of(api_version, "Event").normalize(event)
    return event


class EventConversion:
    stored_as = CORE

    def moved_root(self, api_version: str) -> Node | None:
        return None

    async def convert(self, objects: list[Json], api_version: str) -> list[Json]:
        return [_converted(event, api_version) for event in objects]


def _source(event: Json) -> str:
    component = event["source"].get("component") or event.get("reportingComponent", "")
    host = event["source"].get("host") or event.get("reportingInstance")
    return f"{component}, {host}" if host else component


def _subject(event: Json) -> str:
    subject = event["involvedObject"]
    kind = subject.get("kind", "").lower()
    return f"{kind}/{subject['name']}" if "name" in subject else kind


def _first_seen(event: Json) -> str:
    return age(event["firstTimestamp"] or event["eventTime"])


def _last_seen(event: Json) -> str:
    if "series" in event:
        return age(event["series"]["lastObservedTime"])
    return age(event["lastTimestamp"]) if event["lastTimestamp"] else _first_seen(event)


def _count(event: Json) -> Any:
    return event["series"].get("count", 0) if "series" in event else event.get("count", 1)


_COLUMNS = (
    Column("Last Seen", _last_seen),
    Column("Type", at("type")),
    Column("Reason", at("reason")),
    Column("Object", _subject),
    Column("Subobject", at("involvedObject.fieldPath"), priority=1),
    Column("Source", _source, priority=1),
    Column("Message", lambda event: event.get("message", "").strip()),
    Column("First Seen", _first_seen, priority=1),
    Column("Count", _count, priority=1),
    Column("Name", at("metadata.name"), format="name", priority=1),
)
_REFERENCE = ("apiVersion", "fieldPath", "kind", "name", "namespace", "resourceVersion", "uid")


def _selectable(subject: str, reporter: str) -> dict[str, Callable[[Json], str]]:
    paths = (*(f"{subject}.{name}" for name in _REFERENCE), "reason", "type", reporter)
    return {path: at(path) for path in paths}


def _short(limit: int) -> Check:
    return holds(lambda text: len(text.encode()) <= limit, f"can have at most {limit} characters")


_TIMED = fields(
    {
        "reportingInstance": required(_short(128)),
        "action": required(_short(128)),
        "reason": required(_short(128)),
        "message": _short(1024),
    }
)
"""For an event with `eventTime`, which only newer clients set."""


def _check_event(event: Json, reporter_field: str) -> Iterator[Cause]:
    namespace = event["metadata"].get("namespace")
    theirs = event["involvedObject"].get("namespace")
    if not event["eventTime"]:
        fits = namespace == (theirs or "default")
    else:
        fits = bool(theirs) or namespace in ("default", "kube-system")
        if not (reporter := event.get("reportingComponent", "")):
            yield causes.required(reporter_field)
        yield from run(named(names.qualified_name), reporter, reporter_field)
        yield from run(_TIMED, event)
    if not fits:
        yield causes.invalid("involvedObject.namespace", theirs, "does not match event.namespace")


class _EitherEvent(BuiltIn):
    create_on_update = True
    conversion = EventConversion()
    default_propagation = None


class Event(_EitherEvent):
    any_finalizer = True
    columns = _COLUMNS
    selectable_fields: ClassVar = {
        **_selectable("involvedObject", "reportingComponent"),
        "source": lambda event: event["source"].get("component") or event["reportingComponent"],
    }

    def check_name(self, name: str) -> list[str]:
        return names.path_segment(name)

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        return _check_event(obj, "reportingComponent")


def _on_core_form(column: Column) -> Column:
    return replace(column, cell=lambda event: column.cell(_renamed(event, CORE)))


_SERIES = fields({"series": fields({"count": at_least(2), "lastObservedTime": present()})})
_FROZEN = (*_MODERN_NAMES.keys() - {"reportingComponent"}, "reason", "type", "eventTime", "action")


class ModernEvent(_EitherEvent):
    """Is checked more strictly. Causes name the fields as `v1` does, as in Kubernetes."""

    stored_in = ("", "events")
    columns = tuple(map(_on_core_form, _COLUMNS))
    selectable_fields: ClassVar = _selectable("regarding", "reportingController")

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        event = _renamed(obj, CORE)
        yield from _check_event(event, "reportingController")
        if old is None or obj.get("series") != old.get("series"):
            yield from run(_SERIES, obj)
        if old is not None:
            yield from unchanged(event, _renamed(old, CORE), "", _FROZEN)
            yield from unchanged(
                obj, old, "", ("related", "reportingController", "reportingInstance")
            )
            return
        if not event["eventTime"]:
            yield causes.required("eventTime")
        if event.get("type") not in ("Normal", "Warning"):
            yield causes.invalid("type", event.get("type", ""), "must be Normal or Warning")
        for name in ("firstTimestamp", "lastTimestamp", "count", "source"):
            if event.get(name):
                yield causes.invalid(name, event[name], "needs to be unset")
