"""Which objects a list, a watch or a deletecollection is about."""

from collections.abc import Mapping, Sequence
from itertools import compress
from operator import attrgetter

from apiplane.api.errors import BadRequest
from apiplane.api.objects import decode
from apiplane.api.request import Request
from apiplane.api.selectors import Requirement, Selector, parse_field_selector, parse_label_selector
from apiplane.api.tasks import paced
from apiplane.rest.forms import require_readable, served_bodies
from apiplane.rest.resource import Resource
from apiplane.storage.contract import Scope
from apiplane.storage.record import Record

_NAME, _NAMESPACE = _KEY_FIELDS = ("metadata.name", "metadata.namespace")
_is_uninitialized = attrgetter("uninitialized")


class Selection:
    def __init__(self, resource: Resource, request: Request) -> None:
        self._resource = resource
        self._labels = parse_label_selector(request.options.label_selector)
        fields = parse_field_selector(request.options.field_selector)
        if request.name:
            fields = Selector((*fields, Requirement(_NAME, "=", frozenset([request.name]))))
        for requirement in fields:
            if requirement.key not in (known := (*_KEY_FIELDS, *resource.selectable_fields)):
                raise BadRequest(
                    f"field label not supported: {requirement.key}; only {', '.join(known)} are"
                )
        self._by_key = Selector(term for term in fields if term.key in _KEY_FIELDS)
        self._by_content = Selector(term for term in fields if term.key not in _KEY_FIELDS)
        self.is_whole_scope = not (self._labels or fields)
        self.hides_uninitialized = not (
            request.options.include_uninitialized or request.verb == "deletecollection"
        )
        namespace = (request.namespace or fields.exact(_NAMESPACE)) if resource.namespaced else ""
        name = fields.exact(_NAME) if namespace or not resource.namespaced else ""
        self.scope = Scope(namespace, name)

    async def filter(self, records: Sequence[Record]) -> Sequence[Record]:
        """Those of the scope's records that the selectors match."""
        if self.hides_uninitialized and any(map(_is_uninitialized, records)):
            records = [record for record in records if not record.uninitialized]
        if self._by_key:
            records = [record for record in records if self._key_matches(record)]
        if self._labels:
            require_readable(self._resource, records)
            matches = self._labels.matches
            records = [record for record in records if matches(record.labels)]
        if self._by_content:
            values = await _selectable_values(self._resource, records)
            records = list(compress(records, map(self._by_content.matches, values)))
        return records

    def _key_matches(self, record: Record) -> bool:
        return self._by_key.matches({_NAME: record.key.name, _NAMESPACE: record.key.namespace})


async def _selectable_values(
    resource: Resource, records: Sequence[Record]
) -> list[Mapping[str, str]]:
    """They are kept with each record, so that it is decoded for them once."""
    token, readers = resource.token, resource.selectable_fields
    notes = [record.selectable for record in records]
    shared: dict[tuple[str, ...], tuple[object, Mapping[str, str]]] = {}

    def read(body: bytes) -> tuple[object, Mapping[str, str]]:
        obj = decode(body)
        values = {field: reader(obj) for field, reader in readers.items()}
        return shared.setdefault(tuple(values.values()), (token, values))

    if unknown := [index for index, note in enumerate(notes) if note[0] is not token]:
        bodies = await served_bodies(resource, [records[index] for index in unknown])
        for index, note in zip(unknown, await paced(read, bodies), strict=True):
            notes[index] = records[index].selectable = note
    return [values for _, values in notes]
