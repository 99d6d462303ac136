"""What webhooks and policies are asked about. It knows nothing of storage or transport."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from apiplane.api.objects import Json, clone, join_api_version
from apiplane.api.request import Request, User

CREATE, UPDATE, DELETE, CONNECT = "CREATE", "UPDATE", "DELETE", "CONNECT"

Kind = tuple[str, str, str]
"""A group, a version and a kind."""


class Form(NamedTuple):
    """One group and version of an endpoint, and the kind that it takes there."""

    group: str
    version: str
    kind: Kind

    @property
    def api_version(self) -> str:
        """Of the objects, which for a subresource may not be the endpoint's."""
        return join_api_version(*self.kind[:2])


class Versions:
    """What is known of a kind. These defaults suit one with a single version and no schema."""

    def equivalents(self) -> Sequence[Form]:
        """The other forms through which the same objects are reached."""
        return ()

    async def convert(self, objects: list[Json], form: Form) -> list[Json]:
        """May change and return the objects. Needed only with `equivalents`."""
        raise NotImplementedError

    def normalize(self, obj: Json, form: Form) -> None:
        """Prune and default what a webhook has patched. Raises ApiError if it does not fit."""


@dataclass(slots=True)
class AdmissionRequest:
    call: Request
    """Gives the path, the user and the deadline, and takes warnings and audit annotations."""
    operation: str
    kind: Kind
    obj: Json | None = None
    """Mutation replaces it, and never changes it in place."""
    old: Json | None = None
    preconditions: Json | None = None
    """Those of a DELETE."""
    versions: Versions = field(default_factory=Versions)
    answers: dict[Any, Any] = field(default_factory=dict)
    """Share it between attempts at one call, and no webhook is asked the same thing twice."""
    _converted: dict[Kind, tuple[Json | None, Json | None]] = field(
        default_factory=dict, init=False
    )

    @property
    def form(self) -> Form:
        return Form(self.call.group, self.call.version, self.kind)

    @property
    def is_for_namespace(self) -> bool:
        return self.call.resource == "namespaces" and not self.call.group

    @property
    def name(self) -> str:
        """Empty while it has yet to be generated."""
        return self.call.name or (self.obj["metadata"].get("name", "") if self.obj else "")

    @property
    def namespace(self) -> str:
        """A namespace counts as being inside itself."""
        return self.name if self.is_for_namespace else self.call.namespace

    async def objects(self, form: Form) -> tuple[Json | None, Json | None]:
        """The object and the old one, in a form. They are not to be changed."""
        pair = self.obj, self.old
        if form.kind == self.kind:
            return pair
        if form.kind not in self._converted:
            converted = iter(await self.versions.convert(clone([*filter(None, pair)]), form))
            self._converted[form.kind] = self.obj and next(converted), self.old and next(converted)
        return self._converted[form.kind]

    async def adopt(self, obj: Json, form: Form) -> None:
        """Go on with what a webhook made of the object in that form."""
        _, old = await self.objects(form)
        self._converted = {form.kind: (obj, old)}
        if form.kind != self.kind:
            (obj,) = await self.versions.convert([clone(obj)], self.form)
        self.obj = obj

    def describe(self, form: Form) -> Json:
        """The `request` of a review or an expression, but for its uid and objects."""
        call, own = self.call, self.form
        texts = {
            "subResource": call.subresource,
            "requestSubResource": call.subresource,
            "name": "" if call.of_collection else self.name,
            "namespace": "" if call.of_collection and self.is_for_namespace else self.namespace,
        }
        return {
            "kind": _kind(form),
            "resource": _resource(form, call),
            "requestKind": _kind(own),
            "requestResource": _resource(own, call),
            **_given(texts),
            "operation": self.operation,
            "userInfo": _user_info(call.user),
            "dryRun": bool(call.options.dry_run) and self.operation != CONNECT,
            "options": self._options(),
        }

    def _options(self) -> Json | None:
        if self.operation == CONNECT:
            return None
        options = self.call.options
        fields: Json = {"dryRun": list(options.dry_run) or None}
        if self.operation == DELETE:
            fields["gracePeriodSeconds"] = options.grace_period_seconds
            fields["preconditions"] = self.preconditions or None
            fields["orphanDependents"] = options.orphan_dependents
            fields["propagationPolicy"] = options.propagation_policy
        else:
            fields["fieldManager"] = options.field_manager or None
            fields["fieldValidation"] = options.field_validation or None
        head = {"kind": f"{self.operation.title()}Options", "apiVersion": "meta.k8s.io/v1"}
        return head | {name: value for name, value in fields.items() if value is not None}


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def _kind(form: Form) -> Json:
    return dict(zip(("group", "version", "kind"), form.kind, strict=True))


def _resource(form: Form, call: Request) -> Json:
    return {"group": form.group, "version": form.version, "resource": call.resource}


def _user_info(user: User) -> Json:
    extra = {key: list(values) for key, values in user.extra.items()}
    return _given(
        {"username": user.name, "uid": user.uid, "groups": list(user.groups), "extra": extra}
    )
