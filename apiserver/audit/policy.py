"""Reads an audit policy, and finds the rule that decides what is recorded of a request."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from apiplane.api.encoding import load_yaml
from apiplane.api.errors import BadRequest, SetupError
from apiplane.api.request import User
from apiplane.files import read_file
from apiserver.auth.attributes import Attributes

Level = Literal["None", "Metadata", "Request", "RequestResponse"]
Stage = Literal["RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"]


class _Part(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A misspelt condition would silently make its rule match more, so it is refused."""


class Resources(_Part, frozen=True):
    group: str = ""
    resources: tuple[str, ...] = ()
    resource_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.resource_names and not self.resources:
            raise ValueError("resourceNames needs resources")
        if "/" in self.group:
            raise ValueError(f"the group {self.group!r} may not have a version")

    def matches(self, asked: Attributes) -> bool:
        if self.group != asked.group:
            return False
        if self.resource_names and asked.name not in self.resource_names:
            return False
        spellings = {"*", asked.endpoint, f"{asked.resource}/*", f"*/{asked.subresource}"}
        return not self.resources or not spellings.isdisjoint(self.resources)


class Rule(_Part, frozen=True):
    level: Level
    users: tuple[str, ...] = ()
    user_groups: tuple[str, ...] = ()
    verbs: tuple[str, ...] = ()
    resources: tuple[Resources, ...] = ()
    namespaces: tuple[str, ...] = ()
    urls: tuple[str, ...] = msgspec.field(default=(), name="nonResourceURLs")
    omit_stages: tuple[Stage, ...] = ()
    omit_managed_fields: bool | None = None

    def __post_init__(self) -> None:
        if self.urls and (self.resources or self.namespaces):
            raise ValueError("nonResourceURLs cannot go with resources or namespaces")
        for url in self.urls:
            if url != "*" and (not url.startswith("/") or "*" in url[:-1]):
                raise ValueError(f"the URL {url!r} must start with /, and have * only at its end")

    def matches(self, user: User, asked: Attributes) -> bool:
        if (
            (self.users and user.name not in self.users)
            or (self.user_groups and set(self.user_groups).isdisjoint(user.groups))
            or (self.verbs and asked.verb not in self.verbs)
        ):
            return False
        if (path := asked.path) is not None:
            return not (self.resources or self.namespaces) and (
                not self.urls or any(_covers(url, path) for url in self.urls)
            )
        if self.urls or (self.namespaces and asked.namespace not in self.namespaces):
            return False
        return not self.resources or any(each.matches(asked) for each in self.resources)


def _covers(url: str, path: str) -> bool:
    return path.startswith(url[:-1]) if url.endswith("*") else path == url


class Verdict(NamedTuple):
    level: Level
    omit_stages: tuple[Stage, ...] = ()
    omit_managed_fields: bool = False
    names_secrets: bool = False
    """The rule asks for Secrets by name, and does not just happen to cover them."""


class Policy(_Part, frozen=True):
    api_version: Literal["audit.k8s.io/v1"]
    kind: Literal["Policy"]
    rules: tuple[Rule, ...]
    metadata: Any = None
    omit_stages: tuple[Stage, ...] = ()
    omit_managed_fields: bool = False

    def __post_init__(self) -> None:
        if not self.rules:
            raise ValueError("it has no rules")

    def judge(self, user: User, asked: Attributes) -> Verdict:
        for rule in self.rules:
            if rule.matches(user, asked):
                omit = rule.omit_managed_fields
                return Verdict(
                    rule.level,
                    self.omit_stages + rule.omit_stages,
                    self.omit_managed_fields if omit is None else omit,
                    any("secrets" in each.resources for each in rule.resources),
                )
        return Verdict("None")


DEFAULT_POLICY = Policy(
    "audit.k8s.io/v1",
    "Policy",
    (Rule("None", urls=("/healthz*", "/livez*", "/readyz*")), Rule("Metadata")),
    omit_stages=("RequestReceived",),
)


def read_policy(path: Path) -> Policy:
    try:
        return msgspec.convert(_without_nulls(load_yaml(read_file(path))), Policy)
    except (BadRequest, msgspec.ValidationError) as error:
        raise SetupError(f"{path} is not an audit policy: {error}") from None


def _without_nulls(value: Any) -> Any:
    """A key with nothing after it counts as absent."""
    if type(value) is dict:
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if type(value) is list else value
