"""Joins the table of built-in resources with each kind's behavior."""

from collections.abc import Mapping

from apiplane.api.objects import join_api_version
from apiplane.rest.catalog import Catalog
from apiplane.rest.resource import Resource
from apiplane.schema.builtin import BuiltInResource, builtin_resources, builtin_schema
from apiserver.auth import access_reviews, identity_reviews
from apiserver.crds.behavior import CustomResourceDefinition
from apiserver.kinds import aggregation, core, network, pods, policy, storage, workloads
from apiserver.kinds.base import BuiltIn, Storages
from apiserver.kinds.network.allocation import ServiceRanges
from apiserver.kinds.network.services import Service

KINDS: Mapping[tuple[str, str], type[BuiltIn]] = {
    **access_reviews.KINDS,
    **aggregation.KINDS,
    **core.KINDS,
    **identity_reviews.KINDS,
    **network.KINDS,
    **pods.KINDS,
    **policy.KINDS,
    **storage.KINDS,
    **workloads.KINDS,
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"): CustomResourceDefinition,
}


def builtin_catalog(storages: Storages, ranges: ServiceRanges) -> Catalog:
    """Every stored kind, and those of the others that have a behavior to serve them."""
    resources = []
    for entry in builtin_resources():
        kind = KINDS.get((join_api_version(entry.group, entry.version), entry.kind))
        if kind or "watch" in entry.verbs:
            resources.append(resource := _resource(entry, kind or BuiltIn, storages))
            if isinstance(resource.behavior, Service):
                resource.behavior.ranges = ranges
    priorities = {
        (entry.group, entry.version): (entry.group_priority, entry.version_priority)
        for entry in builtin_resources()
    }
    return Catalog(resources, priorities)


def _resource(entry: BuiltInResource, kind: type[BuiltIn], storages: Storages) -> Resource:
    schema = builtin_schema(entry.type_name)
    behavior = kind(schema, storages, has_status="status" in entry.subresources)
    return Resource(
        entry.group,
        entry.version,
        entry.kind,
        entry.plural,
        entry.singular,
        entry.namespaced,
        schema,
        storages(*(behavior.stored_in or (entry.group, entry.plural))),
        behavior,
        short_names=entry.short_names,
        categories=entry.categories,
        verbs=entry.verbs,
        columns=behavior.columns,
        selectable_fields=behavior.selectable_fields,
        partial_updates={name: entry.subresources[name].verbs for name in behavior.partial_updates},
        scale=behavior.scale,
        subresources=behavior.subresources,
        conversion=behavior.conversion,
        typed=True,
        deprecation=behavior.deprecation,
    )
