"""Turns replies from JSON into another format, a bounded part at a time."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from apiplane.api.objects import Json, decode
from apiplane.api.replies import Listing, WatchEvent
from apiplane.api.request import JSON, PROTOBUF, YAML
from apiplane.api.tasks import weighed

MAX_PRETTY_BYTES = 256 * 1024
"""Indentation can make a deep object hundreds of times longer, so a larger one stays compact."""
_WEIGHT = 8
"""How much slower than JSON the other formats are written."""
_PART_BYTES = 64 * 1024


def recode(body: bytes, media_type: str) -> bytes:
    if media_type == YAML:
        from apiplane.api.yaml import dump_yaml

        return dump_yaml(decode(body))
    if media_type == PROTOBUF:
        from apiplane.schema import protobuf

        return protobuf.encode(decode(body))
    return body


async def formatted(body: bytes, media_type: str, *, pretty: bool) -> bytes:
    if media_type != JSON:
        return await weighed(_WEIGHT * len(body), recode, body, media_type)
    return msgspec.json.format(body) if pretty and len(body) <= MAX_PRETTY_BYTES else body


async def formatted_list(listing: Listing, media_type: str, *, pretty: bool) -> list[bytes]:
    """Decoded all at once, a list would take a hundred times the memory."""
    if sum(map(len, listing.items)) <= MAX_PRETTY_BYTES:
        whole = b"".join(listing.pieces(MAX_PRETTY_BYTES))
        return [await formatted(whole, media_type, pretty=pretty)]
    if media_type == JSON:
        return list(listing.pieces(MAX_PRETTY_BYTES))
    if media_type == YAML:
        from apiplane.api.yaml import dump_yaml

        opening = dump_yaml(listing.envelope) + f"{listing.items_field}:\n".encode()
        first, *rest = await _in_parts(listing, dump_yaml)
        return [opening + first, *rest]
    from apiplane.schema import protobuf

    kind = {name: listing.envelope[name] for name in ("apiVersion", "kind")}
    parts = await _in_parts(listing, lambda items: protobuf.encode_fields(kind | {"items": items}))
    return [protobuf.encode(listing.envelope, b"".join(parts))]


async def _in_parts(listing: Listing, write: Callable[[list[Json]], bytes]) -> list[bytes]:
    def recode_part(items: Sequence[bytes]) -> bytes:
        skip = listing.implied_prefix
        return write([decode(b"{" + item[skip:] if skip else item) for item in items])

    return [
        await weighed(_WEIGHT * sum(map(len, part)), recode_part, part)
        for part in _parts(listing.items)
    ]


def _parts(items: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    start = size = 0
    for end, item in enumerate(items, 1):
        if (size := size + len(item)) >= _PART_BYTES or end == len(items):
            yield items[start:end]
            start, size = end, 0


async def protobuf_frame(event: WatchEvent) -> Sequence[bytes]:
    from apiplane.schema import protobuf

    def write() -> bytes:
        return protobuf.encode_watch_event(event.type, decode(event.body))

    return (await weighed(_WEIGHT * len(event.body), write),)
