"""Migrates the documents of a file."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from apiplane.api.encoding import load_yaml_documents
from apiplane.api.errors import ApiError, SetupError
from apiplane.api.objects import Json, clone, dig
from apiplane.schema.builtin import schema_of
from apiserver.crds.behavior import default_definition
from apiserver.crds.validation import validate_definition
from apiserver.migrate.definitions import DEFINITION, from_third_party, from_v1beta1
from apiserver.migrate.exports import clean
from apiserver.migrate.schemas import Note

_CONVERTERS = {
    ("extensions/v1beta1", "ThirdPartyResource"): from_third_party,
    ("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition"): from_v1beta1,
}


def is_definition(obj: Json) -> bool:
    return DEFINITION.items() <= obj.items()


def migrate(data: bytes, source: str, note: Note) -> Iterator[Json]:
    """`note` hears of each change that is more than a change of form."""
    try:
        documents = load_yaml_documents(data)
    except ApiError as error:
        raise SetupError(f"{source}: {error}") from None
    for number, document in enumerate(documents, 1):
        for obj in _objects(document, f"{source}, document {number}"):
            label = f"{source}: {obj['kind']} {obj['metadata'].get('name', '')}"
            try:
                yield _migrated(obj, partial(_note_about, label, note))
            except (ApiError, ValueError) as error:
                raise SetupError(f"{label}: {error}") from None
            except (AttributeError, KeyError, TypeError) as error:
                raise SetupError(
                    f"{label}: a field is missing or of the wrong type: {error}"
                ) from None


def _note_about(label: str, note: Note, text: str) -> None:
    note(f"{label}: {text}")


def _objects(document: Any, place: str) -> Iterator[Json]:
    api_version, kind = dig(document, "apiVersion"), dig(document, "kind")
    if type(api_version) is not str or type(kind) is not str:
        raise SetupError(f"{place} is not an object with an apiVersion and a kind")
    if kind.endswith("List") and "items" in document and not dig(document, "metadata", "name"):
        # The items of a built-in kind's list do not repeat their type.
        implied = {"apiVersion": api_version, "kind": kind.removesuffix("List") or None}
        for item in document["items"] or ():
            yield from _objects(
                implied | item if type(item) is dict else item, f"an item of {place}"
            )
    elif type(document.get("metadata")) is not dict:
        raise SetupError(f"{place} has no metadata")
    else:
        yield document


def _migrated(obj: Json, note: Note) -> Json:
    if convert := _CONVERTERS.get((obj["apiVersion"], obj["kind"])):
        obj = convert(obj, note)
    clean(obj, note)
    if convert:
        schema_of(obj["apiVersion"], obj["kind"]).normalize(trial := clone(obj))
        default_definition(trial)
        if problems := list(map(str, validate_definition(trial, None))):
            raise ValueError(f"it needs a change by hand to be valid in v1: {'; '.join(problems)}")
    return obj
