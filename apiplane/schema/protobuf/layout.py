"""Protobuf message classes, made at run time from nothing but numbers and types."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Slot(NamedTuple):
    type: "str | Layout"
    """A scalar by its name in a .proto file, or a message."""
    repeated: bool = False


@dataclass(eq=False)
class Layout:
    """A message's fields by number. Layouts may form cycles."""

    slots: dict[int, Slot] = field(default_factory=dict)


def attribute(number: int) -> str:
    """What message classes call a field."""
    return f"f{number}"


def message_class(root: Layout) -> Any:
    """A proto2 class, whose instances know an unset field from a zero one.

    Its constructor takes nested messages as dicts, keyed by `attribute`.
    """
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="layout.proto", syntax="proto2")
    names = {root: "Root"}
    waiting = [root]
    while waiting:
        layout = waiting.pop()
        message = file.message_type.add(name=names[layout])
        for number, slot in layout.slots.items():
            entry = message.field.add(name=attribute(number), number=number)
            entry.label = entry.LABEL_REPEATED if slot.repeated else entry.LABEL_OPTIONAL
            if isinstance(slot.type, str):
                entry.type = entry.Type.Value(f"TYPE_{slot.type.upper()}")
                continue
            if slot.type not in names:
                names[slot.type] = f"Message{len(names)}"
                waiting.append(slot.type)
            entry.type, entry.type_name = entry.TYPE_MESSAGE, f".{names[slot.type]}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(names[root]))
