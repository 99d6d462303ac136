"""Get and list. Every read is current, whichever resourceVersion it would settle for."""

import asyncio
import base64
from typing import NamedTuple

from apiplane.api.causes import Cause
from apiplane.api.errors import BadRequest, Expired, NotFound, Timeout
from apiplane.api.objects import Json
from apiplane.api.replies import Document, Listing
from apiplane.api.request import Options, Request
from apiplane.rest.forms import served_bodies, served_body
from apiplane.rest.options import EXACT, check_list_options, parse_version
from apiplane.rest.resource import Resource
from apiplane.rest.selection import Selection
from apiplane.rest.views import Presenter, present
from apiplane.storage.contract import Scope
from apiplane.storage.record import Key, Record

_RECORDS_PER_TURN = 2000


class Found(NamedTuple):
    records: list[Record]
    version: int
    unread: int
    """How many visible records of the scope follow the last one found, matching or not."""


def require_reached(version: int, wanted: int) -> None:
    """A current read that is older than `wanted` shows that no such version was given out."""
    if version < wanted:
        cause = Cause("ResourceVersionTooLarge", "", "Too large resource version")
        message = f"Too large resource version: {wanted}, current: {version}"
        raise Timeout(message, causes=[cause], retry_after=1)


async def find(
    resource: Resource,
    selection: Selection,
    *,
    limit: int = 0,
    after: Key | None = None,
    at: int | None = None,
) -> Found:
    """The selected records at one version, gathered a part at a time."""
    records: list[Record] = []
    size = (
        min(limit, _RECORDS_PER_TURN) if limit and selection.is_whole_scope else _RECORDS_PER_TURN
    )
    while True:
        page = await resource.storage.scan(selection.scope, limit=size, after=after, at=at)
        records += await selection.filter(page.records)
        unread = page.remaining - page.uninitialized * selection.hides_uninitialized
        if limit and len(records) >= limit:
            return Found(records[:limit], page.version, unread + len(records) - limit)
        if not unread:
            return Found(records, page.version, 0)
        size = min(2 * size, _RECORDS_PER_TURN)
        after, at = page.records[-1].key, page.version
        await asyncio.sleep(0)


async def get_record(resource: Resource, request: Request) -> Record:
    key = Key(request.namespace, request.name)
    if wanted := parse_version(request.options.resource_version):
        require_reached((await resource.storage.scan(Scope(*key), limit=1)).version, wanted)
    record = await resource.storage.get(key)
    if record is None:
        raise NotFound.of(request.subject)
    return record


async def get(resource: Resource, request: Request) -> Document:
    body = await served_body(resource, await get_record(resource, request))
    return Document(present(resource, request, body))


async def find_page(resource: Resource, request: Request) -> tuple[list[Record], Json]:
    """What a list request asks for, and the metadata of its reply."""
    options = request.options
    check_list_options(options)
    selection = Selection(resource, request)
    wanted, exact, after = _position(options)
    limit = max(options.limit, 0)
    try:
        found = await find(
            resource, selection, limit=limit, after=after, at=wanted if exact else None
        )
    except Expired:
        if after is None:
            raise
        raise Expired("the continue token is too old to go on from; start a new list") from None
    require_reached(found.version, wanted)
    meta: Json = {"resourceVersion": str(found.version)}
    if found.unread:
        token = f"{found.version}/{found.records[-1].key}".encode()
        meta["continue"] = base64.urlsafe_b64encode(token).decode().rstrip("=")
        if selection.is_whole_scope:
            meta["remainingItemCount"] = found.unread
    return found.records, meta


async def list_objects(resource: Resource, request: Request) -> Listing:
    presenter = Presenter(resource, request)
    records, meta = await find_page(resource, request)
    bodies: list[bytes] = []
    for start in range(0, len(records), _RECORDS_PER_TURN):
        if start:
            await asyncio.sleep(0)
        bodies += await served_bodies(resource, records[start : start + _RECORDS_PER_TURN])
    return await presenter.many(bodies, meta)


def _position(options: Options) -> tuple[int, bool, Key | None]:
    """The version asked for, whether it must be that very one, and the key to go on after."""
    wanted = parse_version(options.resource_version)
    if not options.continue_:
        match = options.resource_version_match
        return wanted, match == EXACT or bool(wanted and not match and options.limit > 0), None
    if wanted:
        raise BadRequest("a resourceVersion cannot be given together with continue")
    try:
        version, key = base64.urlsafe_b64decode(options.continue_ + "==").decode().split("/", 1)
        return int(version), True, Key.parse(key)
    except ValueError:
        raise BadRequest("invalid continue token: it is not one that we gave out") from None
