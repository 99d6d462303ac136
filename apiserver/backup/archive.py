"""The backup file: lines of JSON in gzip, whose checksum shows any damage."""

import gzip
import zlib
from collections.abc import AsyncIterable, Iterator
from typing import IO, Annotated

import msgspec

from apiplane.api.errors import SetupError
from apiplane.storage.etcd.transfer import Entry

FORMAT = 1
FILE_NAME = r"^[\w-][\w.-]{0,200}\Z"
"""Neither a path, nor the hidden draft of a file."""
_MAX_LINE = 16 * 1024 * 1024
_FileName = Annotated[str, msgspec.Meta(pattern=FILE_NAME)]


class _Formatted(msgspec.Struct):
    """All that a first line of every format has."""

    apiplane_backup: int


class Header(_Formatted):
    taken: str
    version: Annotated[int, msgspec.Meta(ge=0, le=2**62)]
    """The resourceVersion that the objects are a copy of."""
    pki: dict[_FileName, bytes]


class _Object(msgspec.Struct, tag="object"):
    key: str
    value: bytes


class _End(msgspec.Struct, tag="end"):
    """A writer that fails still closes the gzip stream, but does not write this."""

    objects: int


_decode_line = msgspec.json.Decoder(_Object | _End).decode


async def write(output: IO[bytes], header: Header, entries: AsyncIterable[Entry]) -> int:
    """Returns the number of objects."""
    count = 0
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=output, mtime=0) as file:
        file.write(_line(header))
        async for key, value in entries:
            file.write(_line(_Object(key.decode(errors="replace"), value)))
            count += 1
        file.write(_line(_End(count)))
    output.flush()
    return count


def _line(content: msgspec.Struct) -> bytes:
    return msgspec.json.encode(content) + b"\n"


def check(source: IO[bytes]) -> tuple[Header, int]:
    """Read all of it. Returns its header and its number of objects, or raises SetupError."""
    try:
        return _header(next(_lines(source), b"")), sum(1 for _ in entries(source))
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError) as error:
        raise SetupError(f"the file is not a whole apiplane backup: {error}") from None


def entries(source: IO[bytes]) -> Iterator[Entry]:
    lines = _lines(source)
    next(lines)
    for count, line in enumerate(map(_decode_line, lines)):
        if isinstance(line, _Object):
            yield Entry(line.key.encode(), line.value)
        elif line.objects == count and next(lines, None) is None:
            return
        else:
            raise ValueError("its last line does not match its content")
    raise EOFError("it ends too soon")


def _header(line: bytes) -> Header:
    if (found := msgspec.json.decode(line, type=_Formatted).apiplane_backup) > FORMAT:
        raise SetupError(
            f"the backup has format {found}, and this release reads up to {FORMAT}; "
            "upgrade apiplane"
        )
    return msgspec.json.decode(line, type=Header)


def _lines(source: IO[bytes]) -> Iterator[bytes]:
    source.seek(0)
    with gzip.GzipFile("", "rb", fileobj=source) as file:
        while line := file.readline(_MAX_LINE):
            yield line
