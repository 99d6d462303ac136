"""Container image references, read only as far as the default pull policy needs."""

import re

_MAX_NAME_LENGTH = 255
_LABEL = r"[a-zA-Z0-9]++(?:-++[a-zA-Z0-9]++)*+"
_HOST = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*+|\[[a-fA-F0-9:]++\])(?::[0-9]++)?")
_WORD = r"[a-z0-9]++(?:(?:\.|__?|-++)[a-z0-9]++)*+"
_PATH = re.compile(rf"{_WORD}(?:/{_WORD})*+")
_DIGEST = re.compile("sha256:[a-f0-9]{64}|sha384:[a-f0-9]{96}|sha512:[a-f0-9]{128}")
_IMAGE_ID = re.compile("[a-f0-9]{64}")


def default_pull_policy(image: str) -> str:
    """Always for a well-formed reference to the tag `latest`, be it implied."""
    reference, at, digest = image.partition("@")
    name, colon, tag = reference.rpartition(":")
    if not colon or "/" in tag:
        name, tag = reference, "" if at else "latest"
    if tag != "latest" or (at and not _DIGEST.fullmatch(digest)) or _IMAGE_ID.fullmatch(image):
        return "IfNotPresent"
    host, slash, path = name.partition("/")
    well_formed = _PATH.fullmatch(name) or (_HOST.fullmatch(host) and _PATH.fullmatch(path))
    stored_path = path if slash else f"library/{name}"
    return "Always" if well_formed and len(stored_path) <= _MAX_NAME_LENGTH else "IfNotPresent"
