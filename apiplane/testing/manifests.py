"""The manifests that a test names."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from apiplane.api.encoding import load_yaml_documents
from apiplane.api.errors import ApiError, SetupError
from apiplane.api.objects import Json
from apiplane.files import read_file

Source = Json | str | os.PathLike[str]
"""A manifest, a YAML or JSON file of them, or a folder of such files."""

_SUFFIXES = (".yaml", ".yml", ".json")


def read_manifests(sources: Iterable[Source]) -> Iterator[Json]:
    for source in sources:
        if isinstance(source, dict):
            yield from _objects([source], "the manifest")
        elif (path := Path(source)).is_dir():
            yield from read_manifests(sorted(p for p in path.iterdir() if p.suffix in _SUFFIXES))
        else:
            try:
                documents = load_yaml_documents(read_file(path))
            except ApiError as error:
                raise SetupError(f"{path}: {error}") from None
            yield from _objects(documents, f"each document in {path}")


def _objects(documents: Iterable[object], what: str) -> Iterator[Json]:
    for document in documents:
        match document:
            case {"kind": "List", "items": list(items)}:
                yield from _objects(items, what)
            case dict({"apiVersion": str(), "kind": str(), "metadata": {"name": str()}}):
                yield document
            case _:
                raise SetupError(f"{what} needs an apiVersion, a kind and a metadata.name")
