"""A server's log on standard error: one entry to a line, whatever users' text is in it."""

import json
import logging
from datetime import UTC, datetime
from time import monotonic

FORMATS = ("text", "json")
REQUESTS_LEVEL = 3
"""The verbosity from which each request is logged."""

_DEBUG_LEVEL = 4
_OUR_PACKAGES = ("apiplane", "aggregator", "apiserver")
_MAX_TEXT_LENGTH = 8192
_BURST, _BURST_SECONDS = 20, 10.0


def configure_logging(log_format: str = "text", verbosity: int = 0) -> None:
    """A record's `fields`, given through `extra`, become fields of its entry."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormat() if log_format == "json" else TextFormat())
    handler.addFilter(Throttle())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    # Libraries stay quiet at any verbosity: what they log about a request may hold its token.
    if verbosity:
        for package in _OUR_PACKAGES:
            level = logging.DEBUG if verbosity >= _DEBUG_LEVEL else logging.INFO
            logging.getLogger(package).setLevel(level)


def _fields(record: logging.LogRecord) -> dict[str, object]:
    return getattr(record, "fields", {})


def _escaped(text: str) -> str:
    shown = text[:_MAX_TEXT_LENGTH]
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown)


class TextFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = (f"{name}={json.dumps(value)}" for name, value in _fields(record).items())
        lines = [" ".join((moment, record.levelname, _escaped(record.getMessage()), *fields))]
        if record.exc_info:
            # Only entries start in the first column.
            trace = self.formatException(record.exc_info).split("\n")
            lines += (f"    {_escaped(line)}" for line in trace)
        return "\n".join(lines)


class JsonFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "ts": round(record.created * 1000, 3),
            "level": record.levelname.lower(),
            "logger": record.name,
            "msg": record.getMessage()[:_MAX_TEXT_LENGTH],
            **_fields(record),
        }
        if record.exc_info:
            entry["err"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class Throttle(logging.Filter):
    """Drops warnings and errors that one line of code repeats too often, and counts them."""

    def __init__(self) -> None:
        self._windows: dict[tuple[str, int], tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        place, now = (record.pathname, record.lineno), monotonic()
        ends, seen = self._windows.get(place, (0.0, 0))
        if now >= ends:
            if seen > _BURST:
                record.fields = {**_fields(record), "dropped": seen - _BURST}
            ends, seen = now + _BURST_SECONDS, 0
        self._windows[place] = ends, seen + 1
        return seen < _BURST
