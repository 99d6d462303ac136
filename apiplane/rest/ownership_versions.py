"""Lets field ownership, which does no I/O, see an object in its other versions."""

from apiplane.api.errors import ApiError
from apiplane.api.objects import Json, clone
from apiplane.rest.resource import Conversion
from apiplane.schema.node import Node


class NotConverted(Exception):
    def __init__(self, objects: list[Json], api_version: str) -> None:
        self.objects, self.api_version = objects, api_version


class RecordedVersions:
    """Answers each conversion that a computation asks for from a record, in the order asked.

    At the record's end it raises NotConverted: `extend` the record, and run the computation again.
    """

    def __init__(self, conversion: Conversion, *, must_convert: bool) -> None:
        self._conversion = conversion
        self._must_convert = must_convert
        self._answers: list[list[Json]] = []
        self._asked = 0
        self._failed: set[str] = set()

    def root(self, api_version: str) -> Node | None:
        return None if api_version in self._failed else self._conversion.moved_root(api_version)

    def convert(self, objects: list[Json], api_version: str) -> list[Json]:
        if self._asked == len(self._answers):
            raise NotConverted(objects, api_version)
        self._asked += 1
        return self._answers[self._asked - 1]

    async def extend(self, wanted: NotConverted) -> None:
        self._asked = 0
        try:
            converted = await self._conversion.convert(clone(wanted.objects), wanted.api_version)
        except ApiError:
            if self._must_convert:
                raise
            # An update goes through while a webhook is down, taking the paths to be its own.
            self._failed.add(wanted.api_version)
        else:
            self._answers.append(converted)
