"""Kinds that carry a pod template."""

from collections.abc import Iterable
from typing import ClassVar

from apiplane.api.objects import Json, dig
from apiplane.rest.resource import Column
from apiplane.rest.tables import NAME
from apiserver.kinds.cells import labels_text
from apiserver.kinds.checks import fields
from apiserver.kinds.declared import Declared
from apiserver.kinds.pods.columns import container_columns
from apiserver.kinds.pods.defaults import default_template, drop_disabled
from apiserver.kinds.pods.resources import equivalent
from apiserver.kinds.pods.spec import pod_template
from apiserver.kinds.pods.warnings import name_warnings, template_warnings


class Templated(Declared):
    has_generation = True
    template_path: ClassVar[tuple[str, ...]] = ("spec", "template")
    names_pods: ClassVar[bool] = False
    """Its name becomes part of its pods' hostnames."""

    def default(self, obj: Json) -> None:
        super().default(obj)
        if template := dig(obj, *self.template_path):
            default_template(template)

    def prepare(self, obj: Json, old: Json | None, subresource: str) -> None:
        super().prepare(obj, old, subresource)
        if not subresource and (template := dig(obj, *self.template_path)):
            drop_disabled(template["spec"])

    def changes_generation(self, obj: Json, old: Json) -> bool:
        top = self.template_path[0]
        return not equivalent(obj[top], old[top])

    def warnings(self, obj: Json, old: Json | None) -> Iterable[str]:
        if old is None and self.names_pods:
            yield from name_warnings(obj)
        if old is None or self.changes_generation(obj, old):
            yield from self.spec_warnings(obj)

    def spec_warnings(self, obj: Json) -> Iterable[str]:
        """For a new object, or one that enters a new generation."""
        return template_warnings(dig(obj, *self.template_path), ".".join(self.template_path))


class PodTemplate(Templated):
    template_path = ("template",)
    returns_deleted = True
    rules = fields({"template": pod_template})
    columns = (
        NAME,
        *container_columns(template_path, priority=0),
        Column("Pod Labels", labels_text("template.metadata.labels")),
    )
