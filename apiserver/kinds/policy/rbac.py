"""Roles and their bindings, as stored objects."""

from collections.abc import Iterator

from apiplane.api import causes, names
from apiplane.api.causes import Cause
from apiplane.api.objects import Json
from apiplane.api.selectors import validate_label_selector
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.cells import PLAIN_COLUMNS
from apiserver.kinds.checks import (
    ANYTHING,
    REQUIRED,
    Check,
    each,
    fields,
    named,
    one_of,
    refused,
    required,
    unless_empty,
    using,
    when,
)
from apiserver.kinds.declared import Declared, reach

GROUP = "rbac.authorization.k8s.io"


def _urls_stand_alone(rule: Json, field: str) -> Iterator[Cause]:
    if "nonResourceURLs" in rule and rule.keys() & {"apiGroups", "resources", "resourceNames"}:
        detail = "a rule is for resources or for non-resource URLs, not both"
        yield causes.invalid(f"{field}.nonResourceURLs", rule["nonResourceURLs"], detail)


def _rules(urls: Check) -> Check:
    on_resources = fields({"apiGroups": REQUIRED, "resources": REQUIRED})
    return each(
        fields(
            {"verbs": REQUIRED, "nonResourceURLs": urls},
            using(_urls_stand_alone),
            when(lambda rule: "nonResourceURLs" not in rule, on_resources),
        )
    )


def _aggregating_selector(selector: Json, field: str) -> Iterator[Cause]:
    if found := validate_label_selector(selector, field):
        yield from found
        yield causes.invalid(field, selector, "invalid label selector")


class _Rbac(Declared):
    create_on_update = True

    def check_name(self, name: str) -> list[str]:
        return names.path_segment(name)


class Role(_Rbac):
    columns = PLAIN_COLUMNS
    rules = fields({"rules": _rules(refused("are only for ClusterRoles"))})


class ClusterRole(_Rbac):
    columns = PLAIN_COLUMNS
    rules = fields(
        {
            "rules": _rules(ANYTHING),
            "aggregationRule": fields(
                {"clusterRoleSelectors": required(each(using(_aggregating_selector)))}
            ),
        }
    )


def _binding(role_kinds: tuple[str, ...], account: Check) -> Check:
    of_account = fields(
        {"name": unless_empty(named(names.dns_subdomain)), "apiGroup": one_of("")}, account
    )
    subject = fields(
        {"name": REQUIRED, "kind": one_of("ServiceAccount", "User", "Group")},
        when(lambda one: one["kind"] == "ServiceAccount", of_account),
        when(lambda one: one["kind"] in ("User", "Group"), fields({"apiGroup": one_of(GROUP)})),
    )
    role = fields(
        {
            "apiGroup": one_of(GROUP),
            "kind": one_of(*role_kinds),
            "name": required(named(names.path_segment)),
        }
    )
    return fields({"roleRef": role, "subjects": each(subject)})


def _subjects(title: str, kind: str) -> Column:
    def show(subject: Json) -> str:
        prefix = f"{subject.get('namespace', '')}/" if kind == "ServiceAccount" else ""
        return f"{prefix}{subject['name']}"

    def cell(binding: Json) -> str:
        return ", ".join(show(one) for one in reach(binding, "subjects") if one["kind"] == kind)

    return Column(title, cell, priority=1)


class _Binding(_Rbac):
    columns = (
        NAME,
        Column("Role", lambda obj: f"{obj['roleRef']['kind']}/{obj['roleRef']['name']}"),
        AGE,
        _subjects("Users", "User"),
        _subjects("Groups", "Group"),
        _subjects("ServiceAccounts", "ServiceAccount"),
    )
    immutable = ("roleRef",)

    def default(self, obj: Json) -> None:
        obj["roleRef"]["apiGroup"] = obj["roleRef"]["apiGroup"] or GROUP
        for subject in obj.get("subjects", ()):
            if subject["kind"] in ("User", "Group"):
                subject.setdefault("apiGroup", GROUP)


class RoleBinding(_Binding):
    rules = _binding(("Role", "ClusterRole"), ANYTHING)


class ClusterRoleBinding(_Binding):
    rules = _binding(("ClusterRole",), fields({"namespace": REQUIRED}))
