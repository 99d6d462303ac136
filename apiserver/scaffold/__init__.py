"""The project that `apiplane new` writes."""

import keyword
from importlib.resources import files
from pathlib import Path
from string import Template

from apiplane import __version__
from apiplane.api import names
from apiplane.api.errors import SetupError

_FILES = (
    ".gitignore",
    "README.md",
    "example.yaml",
    "extension.py",
    "pyproject.toml",
    "test_extension.py",
)
_MAX_NAME_LENGTH = 59
"""The kind of its lists, which ends in List, must be a DNS label too."""


def write_project(folder: Path, group: str | None) -> str:
    """Returns the name of its kind. Nothing that exists is overwritten."""
    name = folder.absolute().name
    kind = "".join(word.capitalize() for word in name.split("-"))
    group = group or f"{name}.example.com"
    if names.dns_1035_label(name) or len(name) > _MAX_NAME_LENGTH or keyword.iskeyword(kind):
        raise SetupError(
            f"cannot name a kind after {name!r}: choose a name like night-owl, of up to "
            f"{_MAX_NAME_LENGTH} lowercase letters, digits and dashes"
        )
    if "." not in group or names.dns_subdomain(group):
        raise SetupError(f"{group!r} is not an API group: choose a domain like zoo.example.com")
    words = {"name": name, "kind": kind, "singular": kind.lower(), "group": group}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise SetupError(f"{folder} is not empty: choose another name")
        for file in _FILES:
            template = Template((files(__name__) / f"{file.lstrip('.')}.template").read_text())
            (folder / file).write_text(template.substitute(words, version=__version__))
    except OSError as error:
        raise SetupError(f"cannot write in {folder}: {error.strerror}") from error
    return kind
