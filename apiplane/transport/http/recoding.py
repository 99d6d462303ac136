"""Turns replies from JSON into another format, a bounded part at a time."""

import asyncio
from collections.abc import Callable, Iterator, Sequence

import msgspec
from cachetools import FIFOCache

from apiplane.api.objects import Json, decode
from apiplane.api.replies import Listing, WatchEvent
from apiplane.api.request import JSON, PROTOBUF, YAML
from apiplane.api.tasks import weighed

MAX_PRETTY_BYTES = 256 * 1024
"""Indentation can make a deep object hundreds of times longer, so a larger one stays compact."""
_WEIGHT = 8
"""How much slower than JSON the other formats are written."""
_PART_BYTES = 64 * 1024
_remembered: FIFOCache[tuple[str, bytes], bytes] = FIFOCache(16 * 1024 * 1024, len)
"""By form and JSON: lists and watchers mostly send what others were just sent."""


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
    if media_type == JSON or not listing.items:
        pieces = list(listing.pieces(MAX_PRETTY_BYTES))
        return pieces if pieces[1:] else [await formatted(pieces[0], media_type, pretty=pretty)]
    if media_type == YAML:
        from apiplane.api.yaml import dump_yaml

        opening = dump_yaml(listing.envelope) + f"{listing.items_field}:\n".encode()
        return [opening, *await _in_parts(listing, YAML, lambda item: dump_yaml([item]))]
    from apiplane.schema import protobuf

    kind = {name: listing.envelope[name] for name in ("apiVersion", "kind")}
    parts = await _in_parts(
        listing, PROTOBUF, lambda item: protobuf.encode_fields(kind | {"items": [item]})
    )
    return [protobuf.encode(listing.envelope, b"".join(parts))]


async def _in_parts(listing: Listing, form: str, write: Callable[[Json], bytes]) -> list[bytes]:
    skip = listing.implied_prefix

    def write_item(item: bytes) -> bytes:
        return write(decode(b"{" + item[skip:] if skip else item))

    parts = []
    for items in _parts(listing.items):
        parts.append(b"".join(await _recoded(items, form, write_item)))
        await asyncio.sleep(0)
    return parts


async def _recoded(
    bodies: Sequence[bytes], form: str, write: Callable[[bytes], bytes]
) -> list[bytes]:
    written = [_remembered.get((form, body), b"") for body in bodies]
    if missing := [body for body, known in zip(bodies, written, strict=True) if not known]:
        made = await weighed(
            _WEIGHT * sum(map(len, missing)), lambda: {b: write(b) for b in missing}
        )
        _remembered.update(((form, b), data) for b, data in made.items() if len(b) < _PART_BYTES)
        written = [known or made[body] for body, known in zip(bodies, written, strict=True)]
    return written


def _parts(items: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    start = size = 0
    for end, item in enumerate(items, 1):
        if (size := size + len(item)) >= _PART_BYTES or end == len(items):
            yield items[start:end]
            start, size = end, 0


async def protobuf_frame(event: WatchEvent) -> Sequence[bytes]:
    from apiplane.schema import protobuf

    def write(body: bytes) -> bytes:
        return protobuf.encode_watch_event(event.type, decode(body))

    return await _recoded([event.body], event.type, write)
