"""The file of `--token-auth-file`."""

import csv
from pathlib import Path

from apiplane.api.errors import SetupError
from apiplane.api.request import User
from apiserver.auth.tokens.proof import digest
from apiserver.auth.users import identified

_FORM = 'token,user,uid,"group,group"'


def read_token_file(path: Path) -> dict[bytes, User]:
    """The users by the digests of their tokens. An error names a line, never what is on it."""
    users = {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for number, line in enumerate(file, 1):
                if not (fields := _fields(line, number)):
                    continue
                token, name, uid, groups = (*fields, "", "")[:4]
                if digest(token) in users:
                    raise ValueError(f"line {number} repeats an earlier token")
                listed = filter(None, map(str.strip, groups.split(",")))
                users[digest(token)] = identified(name, listed, uid)
    except UnicodeError:
        raise SetupError(f"cannot use the token file {path}: it is not UTF-8") from None
    except (OSError, ValueError) as error:
        raise SetupError(f"cannot use the token file {path}: {error}") from None
    return users


def _fields(line: str, number: int) -> list[str]:
    """Each line is read alone, so that an open quote cannot take in the next one's token."""
    line = line.strip()
    if line.startswith("#") or not line.strip(', "'):
        return []
    malformed = ValueError(f"line {number} is not {_FORM}, with commas between")
    try:
        (row,) = csv.reader([line], skipinitialspace=True)
    except csv.Error:
        raise malformed from None
    fields = [field.strip() for field in row]
    if line.count('"') % 2 or len(fields) < 3 or any(fields[4:]) or not all(fields[:2]):
        raise malformed
    if any('"' in field for field in fields):
        raise malformed
    if " " in fields[0] or not fields[0].isprintable():
        raise ValueError(f"line {number} has a token with a space or a control character")
    if fields[0].lower() == "token" and fields[2].lower() == "uid":
        raise ValueError(f"line {number} is a heading, which would work as a token: remove it")
    return fields
