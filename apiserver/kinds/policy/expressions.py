"""The CEL expressions in webhooks, admission policies and device selectors.

CEL is imported when the first of them is written: it is slow to load.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiserver.kinds.checks import Check, using

if TYPE_CHECKING:
    from apiplane.schema.cel import Type

Variables = dict[str, "Type"]


@dataclass(frozen=True)
class _Fields:
    types: Variables
    convert = None

    def select(self, name: str) -> "tuple[str, Type] | None":
        return (name, self.types[name]) if name in self.types else None


def object_type(name: str, types: Variables) -> "Type":
    from apiplane.schema.cel.types import OBJECT_PREFIX, Type

    return Type(OBJECT_PREFIX + name, layout=_Fields(types))


@cache
def request_variables() -> Variables:
    """What every admission expression can name."""
    from apiplane.schema.cel.functions.authorization import AUTHORIZER, RESOURCE_CHECK
    from apiplane.schema.cel.types import BOOL, DYN, INT, STRING, TIMESTAMP, list_of, map_of

    def struct(name: str, texts: str, **others: "Type") -> "Type":
        return object_type(name, dict.fromkeys(texts.split(), STRING) | others)

    texts, labels = list_of(STRING), map_of(STRING, STRING)
    kind = struct("kind", "group version kind")
    resource = struct("resource", "group version resource")
    request = struct(
        "request",
        "name namespace operation subResource requestSubResource",
        kind=kind,
        requestKind=kind,
        resource=resource,
        requestResource=resource,
        userInfo=struct("userInfo", "username uid", groups=texts, extra=map_of(STRING, texts)),
        dryRun=BOOL,
        options=DYN,
    )
    metadata = struct(
        "metadata",
        "name generateName namespace UID resourceVersion",
        labels=labels,
        annotations=labels,
        finalizers=texts,
        generation=INT,
        deletionGracePeriodSeconds=INT,
        creationTimestamp=TIMESTAMP,
        deletionTimestamp=TIMESTAMP,
    )
    condition = struct("condition", "type status reason message", lastTransitionTime=TIMESTAMP)
    namespace = struct(
        "namespace",
        "",
        metadata=metadata,
        spec=struct("spec", "", finalizers=texts),
        status=struct("status", "phase", conditions=list_of(condition)),
    )
    return {
        "object": DYN,
        "oldObject": DYN,
        "request": request,
        "namespaceObject": namespace,
        "authorizer": AUTHORIZER,
        "authorizer.requestResource": RESOURCE_CHECK,
    }


@cache
def device_variables() -> Variables:
    from apiplane.schema.cel.types import DYN, STRING, map_of

    by_domain = map_of(STRING, map_of(STRING, DYN))
    members = {"driver": STRING, "attributes": by_domain, "capacity": by_domain}
    return {"device": object_type("device", members)}


def compile_checked(
    text: str, variables: Variables, field: str, *results: str
) -> "tuple[Type, list[Cause]]":
    """The type of an expression, and what is wrong with it. Without `results`, any type will do."""
    from apiplane.schema.cel import DYN, CompileError, compile_expression

    if not text.strip():
        return DYN, [causes.required(field)]
    try:
        found = compile_expression(text, variables).type
    except CompileError as error:
        return DYN, [causes.invalid(field, text, f"compilation failed: {error}")]
    if results and found.name not in results:
        detail = f"must evaluate to {' or '.join(results)}, not {found}"
        return DYN, [causes.invalid(field, text, detail)]
    return found, []


def expression(variables: Callable[[], Variables], *results: str, optional: bool = False) -> Check:
    """A blank expression is missing or, where it need not be given, invalid."""

    def check(text: str, field: str) -> list[Cause]:
        if optional and not text.strip():
            return [causes.invalid(field, text, "must not be blank")]
        return compile_checked(text, variables(), field, *results)[1]

    return using(check)
