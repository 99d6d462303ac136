"""What the rules of one role allow. No I/O."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct, field

from apiserver.auth.attributes import Attributes

ANY = "*"


class Rule(Struct, frozen=True, gc=False, omit_defaults=True, rename="camel"):
    verbs: frozenset[str] = frozenset()
    api_groups: frozenset[str] = frozenset()
    resources: frozenset[str] = frozenset()
    resource_names: frozenset[str] = frozenset()
    urls: frozenset[str] = field(default=frozenset(), name="nonResourceURLs")


decode_rules = msgspec.json.Decoder(list[Rule]).decode


def spellings(endpoint: str) -> Sequence[str]:
    """The entries of `resources` that cover a resource, or a resource/subresource."""
    _, slash, subresource = endpoint.partition("/")
    return (endpoint, ANY, f"*/{subresource}") if slash else (endpoint, ANY)


def url_prefix(url: str) -> str | None:
    """How the paths begin that an entry of `nonResourceURLs` covers, unless it is exact."""
    return url.rstrip(ANY) if url.endswith(ANY) else None


class Role:
    def __init__(self, listed: bytes) -> None:
        self.listed = listed
        """The rules as a JSON array."""
        self.rules = decode_rules(listed)
        self._by_resource: dict[str, list[Rule]] = {}
        self._on_urls: list[tuple[Rule, tuple[str, ...]]] = []
        for rule in self.rules:
            for resource in rule.resources:
                self._by_resource.setdefault(resource, []).append(rule)
            if rule.urls:
                prefixes = [one for one in map(url_prefix, rule.urls) if one is not None]
                self._on_urls.append((rule, tuple(prefixes)))

    def allows(self, asked: Attributes) -> bool:
        verb, path = asked.verb, asked.path
        if path is not None:
            return any(
                (verb in rule.verbs or ANY in rule.verbs)
                and (path in rule.urls or path.startswith(prefixes))
                for rule, prefixes in self._on_urls
            )
        index = self._by_resource
        for spelling in spellings(asked.endpoint) if asked.subresource else (asked.resource, ANY):
            for rule in index.get(spelling, ()):
                if (
                    (verb in rule.verbs or ANY in rule.verbs)
                    and (asked.group in rule.api_groups or ANY in rule.api_groups)
                    and (not rule.resource_names or asked.name in rule.resource_names)
                ):
                    return True
        return False
