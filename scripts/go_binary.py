"""Reads the struct types and the protobuf descriptors out of a Go program for 64-bit Linux."""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError

# The numbering of reflect.Kind, and the layout of the runtime's internal/abi.Type.
KINDS = {
    1: "bool",
    5: "int32",
    6: "int64",
    8: "byte",
    14: "float64",
    20: "any",
    21: "map",
    22: "pointer",
    23: "slice",
    24: "string",
    25: "struct",
}
KIND_AT, NAME_AT, HEADER_SIZE = 23, 40, 48
FLAGS_AT, HAS_PACKAGE = 20, 1
FIELD_SIZE = 24
HAS_TAG = 2
GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00"


class GoField(NamedTuple):
    type: "GoType"
    tags: dict[str, str]


class GoBinary:
    def __init__(self, path: Path) -> None:
        self.data = path.read_bytes()
        (table,) = struct.unpack_from("<Q", self.data, 0x28)
        entry_size, count, names_index = struct.unpack_from("<3H", self.data, 0x3A)
        headers = [
            struct.unpack_from("<I12x3Q", self.data, table + index * entry_size)
            for index in range(count)
        ]
        names = headers[names_index][2]
        sections = {
            self.data[names + name : self.data.index(0, names + name)].decode(): place
            for name, *place in headers
        }
        # A position-independent program keeps its types apart from other constants.
        relocated = ".data.rel.ro.typelink" in sections
        self._types, offset, _ = sections[".data.rel.ro" if relocated else ".rodata"]
        self._shift = self._types - offset
        self._links = sections[".data.rel.ro.typelink" if relocated else ".typelink"]

    def read(self, layout: str, address: int) -> tuple[int, ...]:
        return struct.unpack_from(layout, self.data, address - self._shift)

    def texts(self, address: int) -> tuple[str, str]:
        """The name and the tag at an address."""
        at = address - self._shift
        name, after = self._text(at + 1)
        return name, self._text(after)[0] if self.data[at] & HAS_TAG else ""

    def name(self, reference: int) -> str:
        """The name whose offset is stored at an address."""
        return self.texts(self._types + self.read("<i", reference)[0])[0]

    def _text(self, at: int) -> tuple[str, int]:
        size = self.data[at]
        if size >= 0x80:
            at += 1
            size = size & 0x7F | self.data[at] << 7
        return self.data[at + 1 : at + 1 + size].decode(), at + 1 + size

    def structs(self) -> Iterator["GoType"]:
        """Every named struct to which the program has a pointer type."""
        address, _, size = self._links
        for offset in self.read(f"<{size // 4}i", address):
            linked = GoType(self, self._types + offset)
            if linked.kind == "pointer" and linked.element.is_named_struct:
                yield linked.element

    def messages(self) -> Iterator[tuple[str, DescriptorProto]]:
        """Every message of the gzipped descriptors, with its full name."""
        for match in re.finditer(GZIP_HEADER, self.data):
            try:
                packed = memoryview(self.data)[match.start() : match.start() + 2**20]
                file = FileDescriptorProto.FromString(zlib.decompressobj(31).decompress(packed))
            except (zlib.error, DecodeError):
                continue
            for message in file.message_type:
                yield f"{file.package}.{message.name}", message


@dataclass(frozen=True)
class GoType:
    binary: GoBinary
    address: int

    @property
    def kind(self) -> str:
        return KINDS.get(self.binary.read("B", self.address + KIND_AT)[0] & 0x1F, "other")

    @property
    def is_named_struct(self) -> bool:
        (flags,) = self.binary.read("B", self.address + FLAGS_AT)
        return self.kind == "struct" and bool(flags & HAS_PACKAGE)

    @property
    def element(self) -> "GoType":
        """What a pointer, slice or map holds."""
        at = self.address + HEADER_SIZE + (8 if self.kind == "map" else 0)
        return GoType(self.binary, self.binary.read("<Q", at)[0])

    @property
    def path(self) -> str:
        """A struct's package and name, such as k8s.io/api/core/v1/Pod."""
        package = self.binary.name(self.address + HEADER_SIZE + 32)
        return f"{package}/{self.binary.name(self.address + NAME_AT).rpartition('.')[2]}"

    def fields(self) -> Iterator[GoField]:
        first, count = self.binary.read("<2Q", self.address + HEADER_SIZE + 8)
        for index in range(count):
            name, field_type = self.binary.read("<2Q", first + index * FIELD_SIZE)
            tags = re.findall(r'(\w+):"([^"]*)"', self.binary.texts(name)[1])
            yield GoField(GoType(self.binary, field_type), dict(tags))
