"""What authorization is asked, and what it answers."""

from typing import Self

from msgspec import Struct

from apiplane.api import names
from apiplane.api.errors import BadRequest, Forbidden, Subject
from apiplane.api.request import Request, User
from apiplane.api.selectors import parse_field_selector


def _selected_name(selector: str) -> str:
    """The one object to which a field selector confines a list or a watch, if it does."""
    try:
        name = parse_field_selector(selector).exact("metadata.name")
    except BadRequest:
        return ""
    return "" if names.path_segment(name) else name


class Attributes(Struct, frozen=True, gc=False):
    """Something to do: to a resource, or else, if it has a `path`, to a URL that is none."""

    verb: str
    group: str = ""
    resource: str = ""
    subresource: str = ""
    namespace: str = ""
    name: str = ""
    path: str | None = None

    @classmethod
    def of(cls, request: Request) -> Self:
        verb, resource, name = request.verb, request.resource, request.name
        if not resource:
            return cls(verb, path=request.path)
        namespace = request.namespace
        if resource == "namespaces" and not namespace:
            # A namespace counts as being inside itself.
            namespace = name
        if request.options.field_selector and not name and verb in ("list", "watch"):
            name = _selected_name(request.options.field_selector)
        return cls(verb, request.group, resource, request.subresource, namespace, name)

    @property
    def endpoint(self) -> str:
        """The resource and subresource, as a rule names them."""
        return f"{self.resource}/{self.subresource}" if self.subresource else self.resource

    def refusal(self, user: User) -> Forbidden:
        """Repeats the question, and so tells the caller nothing that they did not send."""
        cannot = f'User "{user.name}" cannot {self.verb}'
        if self.path is not None:
            return Forbidden(f'forbidden: {cannot} path "{self.path}"', Subject("", ""))
        scope = f'in the namespace "{self.namespace}"' if self.namespace else "at the cluster scope"
        why = f'{cannot} resource "{self.endpoint}" in API group "{self.group}" {scope}'
        return Forbidden.of(Subject(self.group, self.resource, self.name), why)


class Decision(Struct, frozen=True, gc=False):
    allowed: bool
    reason: str = ""

    def __bool__(self) -> bool:
        return self.allowed
