"""What the kinds that keep a set of pods running have in common."""

import re
from collections.abc import Iterator

from apiplane.api import causes
from apiplane.api.causes import Cause
from apiplane.api.objects import Json, dig
from apiplane.api.selectors import label_selector, validate_label_selector
from apiplane.rest.resource import Column, Scale
from apiserver.kinds.cells import NONE, at
from apiserver.kinds.checks import (
    NON_NEGATIVE,
    Check,
    all_of,
    fields,
    forbidden,
    holds,
    one_of,
    run,
    using,
)
from apiserver.kinds.pods.columns import container_columns
from apiserver.kinds.pods.spec import pod_template
from apiserver.kinds.pods.templates import Templated

_is_percent = re.compile("[0-9]+%").fullmatch

Portion = int | str
"""A number of pods, or a percentage of them."""


def is_zero(portion: Portion) -> bool:
    """Whatever is neither a number nor a percentage counts as none."""
    return not (
        _is_percent(portion) and portion.strip("0%") if isinstance(portion, str) else portion
    )


def _within_whole(portion: Portion) -> bool:
    return isinstance(portion, int) or not _is_percent(portion) or float(portion[:-1]) <= 100


PORTION = holds(
    lambda portion: _is_percent(portion) if isinstance(portion, str) else portion >= 0,
    "must be a number that is not negative, or a percentage such as 25%",
)
PART_OF_WHOLE = all_of(PORTION, holds(_within_whole, "must not be greater than 100%"))

LASTING_TEMPLATE = all_of(
    pod_template,
    fields(
        {
            "spec": fields(
                {
                    "restartPolicy": one_of("Always"),
                    "activeDeadlineSeconds": forbidden("these pods run until they are replaced"),
                }
            )
        }
    ),
)


def check_selected(spec: Json, field: str) -> Iterator[Cause]:
    """The pods of the template are among those of a valid selector. No selector selects none."""
    labels = spec["template"]["metadata"].get("labels", {})
    if spec.get("selector") is None or not label_selector(spec["selector"]).matches(labels):
        detail = "`selector` does not match template `labels`"
        yield causes.invalid(f"{field}.template.metadata.labels", labels, detail)


def selecting(template: Check = LASTING_TEMPLATE) -> Check:
    """The rules for the selector and the template of a spec."""

    def check(spec: Json, field: str, found: list[Cause]) -> None:
        selector, blamed = spec.get("selector"), f"{field}.selector"
        if selector is None:
            found.append(causes.required(blamed))
        elif not selector:
            found.append(causes.invalid(blamed, selector, "an empty selector is not allowed"))
        if problems := validate_label_selector(selector, blamed):
            found += (*problems, causes.invalid(blamed, selector, "invalid label selector"))
        else:
            found += check_selected(spec, field)
            template(spec["template"], f"{field}.template", found)

    return check


def counters(*names: str, **ceilings: tuple[str, ...]) -> Check:
    """A status whose numbers are not negative. Each keyword names what a number may not exceed."""
    signs = fields(dict.fromkeys(("observedGeneration", *names, *ceilings), NON_NEGATIVE))

    def check(status: Json, field: str) -> Iterator[Cause]:
        yield from run(signs, status, field)
        for name, others in ceilings.items():
            for other in others:
                if status.get(name, 0) > status.get(other, 0):
                    detail = f"cannot be greater than {field}.{other}"
                    yield causes.invalid(f"{field}.{name}", status.get(name, 0), detail)

    return using(check)


class Revised(Templated):
    """A kind whose controller names revisions by a hash, and counts the collisions."""

    def validate(self, obj: Json, old: Json | None, subresource: str) -> Iterator[Cause]:
        yield from super().validate(obj, old, subresource)
        before = dig(old, "status", "collisionCount")
        if before is not None and (count := obj["status"].get("collisionCount", -1)) < before:
            yield causes.invalid("status.collisionCount", count, "cannot be decremented")


def selector_text(obj: Json) -> str:
    return str(label_selector(obj["spec"].get("selector") or {}))


def number(name: str, path: str, type: str = "integer") -> Column:
    return Column(name, at(path, 0), type=type)


def out_of(obj: Json) -> str:
    return f"{obj['status'].get('readyReplicas', 0)}/{obj['spec']['replicas']}"


SCALE = Scale(selector=selector_text)
CONTAINERS = container_columns(("spec", "template"))
SELECTOR = Column("Selector", lambda obj: selector_text(obj) or NONE, priority=1)
