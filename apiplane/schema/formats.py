"""The string formats that custom resources are checked against, as leniently as Kubernetes does."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterable

from apiplane.schema.patterns import compile_pattern

Format = Callable[[str], bool]


def _whole(pattern: str) -> Format:
    anchored = f"^(?:{pattern})$"
    return lambda text: compile_pattern(anchored)(text)


def _uuid(version: str = "[0-9a-f]", variant: str = "[0-9a-f]") -> Format:
    digit = "[0-9a-f]"
    return _whole(
        f"(?i){digit}{{8}}-?{digit}{{4}}-?{version}{digit}{{3}}-?{variant}{digit}{{3}}-?{digit}{{12}}"
    )


_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)", re.ASCII)
# Any character may stand before the fraction, and anything at all after a second "T".
_TIME = re.compile(
    r"T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:[^T\n]\d+)?(?:Z|[+-]\d\d:\d\d)(?:T|\Z)",
    re.ASCII | re.IGNORECASE,
)


def _date(text: str) -> bool:
    found = _DATE.fullmatch(text)
    return found is not None and 0 < int(found[3]) <= monthrange(int(found[1]), int(found[2]))[1]


def _date_time(text: str) -> bool:
    return _date(text[:10]) and _TIME.match(text, 10) is not None


_go_duration = _whole(r"[-+]?(?:0|(?:(?:\d+\.?\d*|\.\d+)(?:[nuµμm]?s|m|h))+)")
_UNIT_IN_WORDS = (
    r"\d\s*(?i:(?:[nuµm]?s|[mhdw]|hr|wk)(?:[^a-zµ]|$)|nano|micro|milli|sec|min|hour|day|week)"
)


def _duration(text: str) -> bool:
    """Go's notation, or any text in which a count is followed by a unit, as in "3 days"."""
    return _go_duration(text) or compile_pattern(_UNIT_IN_WORDS)(text)


_OCTET = r"(?:[1-9]?\d|1\d\d|2[0-4]\d|25[0-5])"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = "[[:xdigit:]]{1,4}"
_LAST_GROUPS = [
    "",
    _GROUP,
    *(f"(?:{_GROUP}:){{{n}}}(?:{_GROUP}:{_GROUP}|{_IPV4})" for n in range(7)),
]
"""By their number. The last two may be written as an IPv4 address."""
_IPV6 = "(?:{}|::{}|{})".format(
    _LAST_GROUPS[8],
    _LAST_GROUPS[7],
    "|".join(f"(?:(?:{_GROUP}:){{0,{6 - n}}}{_GROUP})?::{_LAST_GROUPS[n]}" for n in range(7)),
)
_LEADING_ZEROS = re.compile(r"(?<![^.:/])0+(?=[0-9A-Fa-f])")

_ip = _whole(f"{_IPV4}|{_IPV6}")
_network = _whole(rf"{_IPV4}/(?:[12]?\d|3[0-2])|{_IPV6}/(?:[1-9]?\d|1[01]\d|12[0-8])")


def _ipv4(text: str) -> bool:
    return "." in text and _ip(_LEADING_ZEROS.sub("", text))


def _mac() -> Format:
    """Six, eight or twenty bytes, in one of three notations."""
    notations = ((":", 1), ("-", 1), (r"\.", 2))
    return _whole(
        "|".join(
            separator.join([f"[[:xdigit:]]{{{2 * width}}}"] * (size // width))
            for separator, width in notations
            for size in (6, 8, 20)
        )
    )


_HOST_CHARACTER = r"0-9\pS\pL"
_host_shape = _whole(
    rf"[{_HOST_CHARACTER}]-?[{_HOST_CHARACTER}]*"
    rf"|(?:[{_HOST_CHARACTER}](?:[-{_HOST_CHARACTER}]*[{_HOST_CHARACTER}])?\.)+\pL{{2,}}"
)


def _hostname(text: str) -> bool:
    raw = text.encode()
    return len(raw) <= 255 and max(map(len, raw.split(b"."))) <= 63 and _host_shape(text)


_SCHEME = "[A-Za-z][-+.A-Za-z0-9]*:"
_ESCAPE = "%[[:xdigit:]]{2}"
_IN_PATH = rf"(?:[^?%[:cntrl:]]|{_ESCAPE})"
_PATH = f"/{_IN_PATH}*"
_USER = rf"(?:[-\w.:~!$&'()*+,;=@]|{_ESCAPE})*@"
_IN_HOST = r"""(?:[-\w.~!$&'()*+,;=<>"\][:^ascii:]]|%25|%[89a-fA-F][[:xdigit:]])"""
_HOST = (
    rf"[^/?@[:cntrl:]]*\[{_IPV6}(?:%25{_IN_HOST}+)?\](?::\d*)?"
    rf"|{_IN_HOST}*(?:(?::{_IN_HOST}*)*:\d*)?"
)
is_uri = _whole(
    rf"\*|(?:{_PATH}"
    rf"|{_SCHEME}(?:[^/?[:cntrl:]][^?[:cntrl:]]*)?"
    rf"|{_SCHEME}/(?:(?:[^/?%[:cntrl:]]|{_ESCAPE}){_IN_PATH}*)?"
    rf"|{_SCHEME}//(?:{_USER})?(?:{_HOST})(?:{_PATH})?"
    r")(?:\?[^[:cntrl:]]*)?"
)

_IN_ATOM = r"\-\w!#$%&'*+/=?^`{|}~[:^ascii:]"
_DOT_ATOM = rf"[{_IN_ATOM}]+(?:\.[{_IN_ATOM}]+)*"
_IN_QUOTES = r'(?:[^"\\[:cntrl:]]|\t|\\[^[:cntrl:]])'
_COMMENTS = r"(?:[ \t]|\((?:[^()\\]|\\.)*\))*"
_ADDRESS = rf'[ \t]*(?:{_DOT_ATOM}|"{_IN_QUOTES}+")@[ \t]*(?:{_DOT_ATOM}|\[(?:{_IPV4}|{_IPV6})\])'
_PHRASE = rf'(?:[ \t]*(?:[.{_IN_ATOM}]+|"{_IN_QUOTES}*"))+{_COMMENTS}'
_MAILBOX = rf"(?:{_ADDRESS}|(?:{_PHRASE}|[ \t]*)<{_ADDRESS}>){_COMMENTS}"
_email = _whole(f"{_MAILBOX}|{_PHRASE}:{_MAILBOX};{_COMMENTS}")

_card_issuer = _whole(
    r"4\d{12}|(?:4\d|5[1-5]|65|35)\d{14}|6011\d{12}|3[47]\d{13}|(?:30[0-5]|3[68]\d|2131|1800)\d{11}"
)


def _credit_card(text: str) -> bool:
    digits = re.sub("[^0-9]", "", text)
    luhn = (sum(divmod(int(digit) << place % 2, 10)) for place, digit in enumerate(digits[::-1]))
    return _card_issuer(digits) and sum(luhn) % 10 == 0


def _isbn(shape: str, weights: Iterable[int], modulus: int) -> Format:
    has_shape = _whole(shape)

    def check(text: str) -> bool:
        digits = re.sub(r"[- \t\n\f\r]", "", text)
        terms = (
            int(digit.replace("X", "10")) * by for digit, by in zip(digits, weights, strict=True)
        )
        return has_shape(digits) and sum(terms) % modulus == 0

    return check


_isbn10 = _isbn(r"\d{9}[\dX]", range(1, 11), 11)
_isbn13 = _isbn(r"\d{13}", (1, 3) * 6 + (1,), 10)
_CHANNEL = rf"\s*{_OCTET}\s*"
_BASE64 = "[A-Za-z0-9+/]"

_FORMATS: dict[str, Format] = {
    "bsonobjectid": _whole("[[:xdigit:]]{24}"),
    "byte": _whole(f"(?:{_BASE64}{{4}})*{_BASE64}{{2}}(?:==|{_BASE64}=|{_BASE64}{{2}})"),
    "cidr": lambda text: _network(_LEADING_ZEROS.sub("", text)),
    "creditcard": _credit_card,
    "date": _date,
    "datetime": _date_time,
    "duration": _duration,
    "email": _email,
    "hexcolor": _whole("#?(?:[[:xdigit:]]{3}){1,2}"),
    "hostname": _hostname,
    "ipv4": _ipv4,
    "ipv6": _whole(_IPV6),
    "isbn": lambda text: _isbn10(text) or _isbn13(text),
    "isbn10": _isbn10,
    "isbn13": _isbn13,
    "mac": _mac(),
    "password": lambda text: True,
    "rgbcolor": _whole(rf"rgb\({_CHANNEL},{_CHANNEL},{_CHANNEL}\)"),
    "ssn": _whole(r"\d{3}[- ]\d{2}[- ]\d{4}"),
    "uri": is_uri,
    "uuid": _uuid(),
    "uuid3": _uuid("3"),
    "uuid4": _uuid("4", "[89ab]"),
    "uuid5": _uuid("5", "[89ab]"),
}


def find_format(name: str) -> Format | None:
    """Hyphens in the name do not count. A format that is not known here checks nothing."""
    return _FORMATS.get(name.replace("-", ""))
