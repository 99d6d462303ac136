"""Subresources that this server adds to a kind which the main server stores."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from apiplane.api import names
from apiplane.api.delegation import CONVERT
from apiplane.api.errors import ApiError, MethodNotAllowed, NotFound
from apiplane.api.objects import Json, split_api_version
from apiplane.api.replies import Reply, Service
from apiplane.api.request import Request
from apiplane.rest.published import Published
from apiplane.rest.service import RestService
from apiplane.sdk.delegation import convert
from apiplane.sdk.handlers import Handlers, Target


class Extended(Handlers[Target]):
    def __init__(self, api_version: str, plural: str, cls: type[Target]) -> None:
        super().__init__()
        self.group, self.version = split_api_version(api_version)
        self.plural = plural
        if names.dns_1035_label(self.version) or names.dns_1035_label(plural):
            raise TypeError('extend takes an apiVersion and a plural, as in extend("v1", "pods")')
        self._decode = msgspec.json.Decoder(cls).decode

    async def _load(self, request: Request, service: Service) -> Target:
        try:
            return self._decode(request.parent)
        except msgspec.DecodeError as error:
            raise ApiError(f"{request.subject} does not fit its handler: {error}") from None

    def describe(self) -> Json:
        """As a discovery entry without a kind of its own."""
        no_kind = {"group": "", "version": "", "kind": ""}
        return {
            "resource": self.plural,
            "responseKind": no_kind,
            "scope": "Namespaced",
            "singularResource": "",
            "verbs": [],
            "subresources": [
                {"subresource": name, "responseKind": no_kind, "verbs": list(each.verbs)}
                for name, each in self.subresources.items()
            ],
        }


class WithRoutes:
    """Serves what only the main server asks, routed calls and conversions. Passes on the rest."""

    def __init__(self, extended: Iterable[Extended[Any]], own: RestService) -> None:
        self._extended = {(each.group, each.plural): each for each in extended}
        self._own = own

    def published(self) -> Sequence[Published]:
        """What the main server's checks of the routes look for."""
        entries: dict[tuple[str, str], list[Json]] = {}
        for each in self._extended.values():
            entries.setdefault((each.group, each.version), []).append(each.describe())
        return [Published(*place, resources) for place, resources in entries.items()]

    async def serve(self, request: Request) -> Reply:
        if request.subresource == CONVERT:
            return await convert(self._own.catalog, request)
        if not request.parent:
            return await self._own.serve(request)
        extended = self._extended.get((request.group, request.resource))
        if not (handled := extended and extended.subresources.get(request.subresource)):
            raise NotFound.path()
        if request.verb not in handled.verbs:
            raise MethodNotAllowed(f"{request.subresource} does not take {request.verb}")
        return await handled.serve(request, self._own)
