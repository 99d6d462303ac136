"""Source text to a tree, by way of the CEL library's parser."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from apiplane.api.tasks import checkpoint
from apiplane.schema.cel.chains import shorten, tokenize
from apiplane.schema.cel.types import DYN, Type
from apiplane.schema.cel.values import UInt

if TYPE_CHECKING:
    from apiplane.schema.cel.functions.overload import Overload

MAX_SOURCE_LENGTH = 100_000
MAX_DEPTH = 256
_MAX_CACHED_LENGTH = 4_096
_MAX_MESSAGE_LENGTH = 2_000
_STAND_IN = "__part_"


class CompileError(Exception):
    """An expression is malformed or ill typed. The message is for its author."""


class _TooDeepError(CompileError):
    pass


class Kind(Enum):
    """What an expression's `value` and `args` are."""

    LITERAL = auto()
    NAME = auto()
    SELECT = auto()
    """The field's name; the operand."""
    CALL = auto()
    """The function's name, as `_+_` for an operator and `.size` for a method; the arguments."""
    LIST = auto()
    """The places of the optional items; the items."""
    MAP = auto()
    """The places of the optional values; keys and values in turn."""
    BIND = auto()
    """A variable's name; its value, and the expression that sees it."""
    HAS = auto()
    """As SELECT. Only in a checked tree."""
    LOOP = auto()
    """A `Loop`; the range, the condition and the step. Only in a checked tree."""


@dataclass(frozen=True, slots=True)
class Expr:
    kind: Kind
    value: Any
    args: tuple["Expr", ...] = ()
    type: Type = DYN
    overloads: tuple["Overload", ...] = ()
    """Those that a checked call may reach."""


def parse(source: str) -> Expr:
    """Macros stay calls, but for optMap and optFlatMap, which the library always expands."""
    if len(source) > MAX_SOURCE_LENGTH:
        raise CompileError(f"an expression may have at most {MAX_SOURCE_LENGTH} characters")
    checkpoint(heavy=len(source) > _MAX_CACHED_LENGTH)
    return (_parse_cached if len(source) <= _MAX_CACHED_LENGTH else _parse)(source)


def _parse(source: str) -> Expr:
    if "`" in source and any(token[0] == "`" for token in tokenize(source)):
        raise CompileError("unsupported syntax: '`'")
    try:
        return _parser()(source, {})
    except _TooDeepError:
        if _STAND_IN in source:
            raise
        return _parse_in_parts(source)


def _parse_in_parts(source: str) -> Expr:
    parts: dict[str, Expr] = {}

    def stand_in(part: str) -> str:
        name = f"{_STAND_IN}{len(parts)}"
        parts[name] = _parser()(part, parts)
        return name

    parsed = _parser()(shorten(source, stand_in), parts)
    level = [parsed]
    for _ in range(MAX_DEPTH):
        level = [arg for each in level for arg in each.args]
    if level:
        raise CompileError(f"an expression may nest at most {MAX_DEPTH} levels")
    return parsed


_parse_cached = lru_cache(maxsize=1024)(_parse)

# What we read of the library's output, cel.expr.ParsedExpr inside an Any: for each message, the
# names, numbers and types of fields. Expressions stay bytes, since protobuf limits nesting.
_MESSAGES = {
    "Any": "parsed 2 Parsed",
    "Parsed": "expr 2 bytes",
    "Expr": "literal 3 Literal, name 4 Name, select 5 Select, call 6 Call, list 7 List, map 8 Map,"
    " bind 9 Bind",
    "Literal": "null 1 int32, bool 2 bool, int 3 int64, uint 4 uint64, double 5 double,"
    " string 6 string, bytes 7 bytes",
    "Name": "name 1 string",
    "Select": "operand 1 bytes, field 2 string",
    "Call": "target 1 bytes, function 2 string, args 3 *bytes",
    "List": "items 1 *bytes, optional 2 *int32",
    "Map": "message 1 string, entries 2 *Entry",
    "Entry": "key 3 bytes, value 4 bytes, optional 5 bool",
    "Bind": "name 3 string, value 4 bytes, body 7 bytes",
}
_CONFIGURATION = "{stdlib: {disable_macros: true}, extensions: [{name: optional}]}"


@cache
def _parser() -> Callable[[str, Mapping[str, Expr]], Expr]:
    """Takes a text, and the trees to put in the place of some names."""
    from cel_expr_python import cel  # type: ignore[import-untyped]

    configuration = cel.NewEnvConfigFromYaml(_CONFIGURATION)
    library = cel.NewEnv(config=configuration, options=cel.Options(enable_pratt_parser=True))
    messages = _message_classes()

    def parse_text(source: str, parts: Mapping[str, Expr]) -> Expr:
        def read(encoded: bytes) -> Expr:
            ((field, content),) = messages["Expr"].FromString(encoded).ListFields()
            expr = _expression(field.name, content, read)
            return parts.get(expr.value, expr) if expr.kind is Kind.NAME else expr

        try:
            serialized = library.compile(source, disable_check=True).serialize()
        except UnicodeDecodeError:
            # The library's own message was cut inside a character.
            raise CompileError("Syntax error: an escape or a character is not valid") from None
        except RuntimeError as error:
            status, _, text = str(error).partition(": ")
            text = text.removesuffix(f" [{status}]")[:_MAX_MESSAGE_LENGTH]
            raise (_TooDeepError if status == "CANCELLED" else CompileError)(text) from None
        return read(messages["Any"].FromString(serialized).parsed.expr)

    return parse_text


def _message_classes() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    declared = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="cel.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, spelled in map(str.split, fields.split(",")):
            label = declared.LABEL_REPEATED if "*" in spelled else declared.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            kind = spelled.lstrip("*")
            if kind in _MESSAGES:
                field.type, field.type_name = declared.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = declared.Type.Value(f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


def _expression(kind: str, content: Any, read: Callable[[bytes], Expr]) -> Expr:
    match kind:
        case "literal":
            ((field, value),) = content.ListFields()
            value = UInt(value) if field.name == "uint" else value
            return Expr(Kind.LITERAL, None if field.name == "null" else value)
        case "name":
            return Expr(Kind.NAME, content.name.removeprefix("."))
        case "select":
            return Expr(Kind.SELECT, content.field, (read(content.operand),))
        case "call" if content.target:
            args = (content.target, *content.args)
            return Expr(Kind.CALL, f".{content.function}", tuple(map(read, args)))
        case "call":
            args = tuple(map(read, content.args))
            return Expr(Kind.CALL, content.function.removeprefix("."), args)
        case "list":
            return Expr(Kind.LIST, frozenset(content.optional), tuple(map(read, content.items)))
        case "bind":
            return Expr(Kind.BIND, content.name, (read(content.value), read(content.body)))
    if content.message:
        raise CompileError(f"undeclared reference to '{content.message}'")
    entries = content.entries
    optional = frozenset(2 * place + 1 for place, each in enumerate(entries) if each.optional)
    parts = (part for each in entries for part in (each.key, each.value))
    return Expr(Kind.MAP, optional, tuple(map(read, parts)))
