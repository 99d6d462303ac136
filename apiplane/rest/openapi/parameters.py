"""The parameters that operations take."""

from apiplane.api.objects import Json

_QUERY = {
    "allowWatchBookmarks": ("boolean", "Let a watch send BOOKMARK events."),
    "command": ("string", "A word of the command to run. Repeat it for each."),
    "container": ("string", "The part of the object that is meant."),
    "continue": ("string", "The token that the previous page ended with."),
    "dryRun": ("string", "With All, check the request and store nothing."),
    "fieldManager": ("string", "Who comes to own the fields that are written."),
    "fieldSelector": ("string", "Only objects whose fields match."),
    "fieldValidation": ("string", "For unknown and repeated fields: Ignore, Warn or Strict."),
    "follow": ("boolean", "Keep sending lines as they come."),
    "force": ("boolean", "Let an apply take fields from other managers."),
    "gracePeriodSeconds": ("integer", "How long the object may take to stop."),
    "labelSelector": ("string", "Only objects whose labels match."),
    "limit": ("integer", "The most objects in one page."),
    "limitBytes": ("integer", "The most bytes to send."),
    "orphanDependents": ("boolean", "The older form of propagationPolicy=Orphan."),
    "pretty": ("string", "With true, indent the reply."),
    "previous": ("boolean", "The log of the run before this one."),
    "propagationPolicy": ("string", "For dependents: Background, Foreground or Orphan."),
    "resourceVersion": ("string", "The version to read at, or to watch from."),
    "resourceVersionMatch": ("string", "How resourceVersion is meant: Exact or NotOlderThan."),
    "sendInitialEvents": ("boolean", "Begin a watch with the current objects and a bookmark."),
    "sinceSeconds": ("integer", "Only lines at most this old."),
    "stderr": ("boolean", "Receive standard error."),
    "stdin": ("boolean", "Send standard input."),
    "stdout": ("boolean", "Receive standard output."),
    "tailLines": ("integer", "Only this many of the last lines."),
    "timeoutSeconds": ("integer", "End the call after this long."),
    "timestamps": ("boolean", "Begin each line with its time."),
    "tty": ("boolean", "Run on a terminal."),
    "watch": ("boolean", "Stream changes instead of listing."),
}
_PATH = {"name": "The object's name.", "namespace": "The namespace to act in."}

WRITING = ("dryRun", "fieldManager", "fieldValidation")
DELETING = ("dryRun", "gracePeriodSeconds", "orphanDependents", "propagationPolicy")
SELECTING = (
    *("continue", "fieldSelector", "labelSelector", "limit", "resourceVersion"),
    *("resourceVersionMatch", "sendInitialEvents", "timeoutSeconds"),
)
WATCHING = ("allowWatchBookmarks", "watch")
LOGGING = (
    *("container", "follow", "limitBytes", "previous"),
    *("sinceSeconds", "tailLines", "timestamps"),
)
EXECUTING = ("command", "container", "stderr", "stdin", "stdout", "tty")


def in_query(names: tuple[str, ...]) -> list[Json]:
    return [
        {"name": name, "in": "query", "description": description, "schema": {"type": json_type}}
        for name, (json_type, description) in _QUERY.items()
        if name in names
    ]


def in_path(path: str) -> list[Json]:
    return [
        {"name": name, "in": "path", "description": description}
        | {"required": True, "schema": {"type": "string"}}
        for name, description in _PATH.items()
        if f"{{{name}}}" in path
    ]
