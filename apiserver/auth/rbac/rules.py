"""What the rules of one role allow. No I/O."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
from msgspec import Struct, field

from apiserver.auth.attributes import Attributes

ANY = "*"


class Rule(Struct, frozen=True, gc=False, rename="camel"):
    verbs: frozenset[str] = frozenset()
    api_groups: frozenset[str] = frozenset()
    resources: frozenset[str] = frozenset()
    resource_names: frozenset[str] = frozenset()
    urls: frozenset[str] = field(default=frozenset(), name="nonResourceURLs")

    def has_verb(self, verb: str) -> bool:
        return verb in self.verbs or ANY in self.verbs

    def has_url(self, path: str) -> bool:
        return path in self.urls or any(
            url.endswith(ANY) and path.startswith(url.rstrip(ANY)) for url in self.urls
        )


class _Ruled(Struct):
    rules: list[Rule] | None = None


_decode = msgspec.json.Decoder(_Ruled).decode


class Role:
    """A stored Role or ClusterRole, which is decoded when it is first asked about."""

    def __init__(self, body: bytes) -> None:
        self.body = body

    @cached_property
    def rules(self) -> Sequence[Rule]:
        try:
            return _decode(self.body).rules or ()
        except msgspec.DecodeError:
            return ()

    @cached_property
    def _by_resource(self) -> dict[str, list[Rule]]:
        index: dict[str, list[Rule]] = {}
        for rule in self.rules:
            for resource in rule.resources:
                index.setdefault(resource, []).append(rule)
        return index

    @cached_property
    def _on_urls(self) -> Sequence[Rule]:
        return [rule for rule in self.rules if rule.urls]

    def allows(self, asked: Attributes) -> bool:
        verb = asked.verb
        if asked.path is not None:
            return any(rule.has_verb(verb) and rule.has_url(asked.path) for rule in self._on_urls)
        spellings: Sequence[str] = (asked.resource, ANY)
        if asked.subresource:
            spellings = (asked.endpoint, ANY, f"*/{asked.subresource}")
        index = self._by_resource
        for spelling in spellings:
            for rule in index.get(spelling, ()):
                if (
                    (verb in rule.verbs or ANY in rule.verbs)
                    and (asked.group in rule.api_groups or ANY in rule.api_groups)
                    and (not rule.resource_names or asked.name in rule.resource_names)
                ):
                    return True
        return False
