"""Webhook configurations, as stored objects."""

from typing import ClassVar

from apiplane.api.objects import Json
from apiplane.rest.resource import Column
from apiplane.rest.tables import AGE, NAME
from apiserver.kinds.cells import count
from apiserver.kinds.checks import (
    between,
    each,
    fields,
    one_of,
    or_zero,
    present,
    unique,
    using,
)
from apiserver.kinds.domains import check_domain
from apiserver.kinds.policy.epoch import AdmissionConfiguration
from apiserver.kinds.policy.expressions import request_variables
from apiserver.kinds.policy.matching import (
    FAILURE_POLICY,
    MATCH_DEFAULTS,
    RULE,
    RULE_DEFAULTS,
    SELECTION,
    match_conditions,
)
from apiserver.webhooks.config import validate_client, validate_reviews

_WEBHOOK = fields(
    {
        **SELECTION,
        "name": using(lambda name, field: check_domain(name, field, segments=3)),
        "rules": each(RULE),
        "failurePolicy": FAILURE_POLICY,
        "sideEffects": present(one_of("None", "NoneOnDryRun")),
        "timeoutSeconds": between(1, 30),
        "reinvocationPolicy": one_of("IfNeeded", "Never"),
        "clientConfig": using(validate_client),
        "admissionReviewVersions": or_zero([], using(validate_reviews)),
        "matchConditions": match_conditions(request_variables),
    }
)


class ValidatingWebhookConfiguration(AdmissionConfiguration):
    columns = (NAME, Column("Webhooks", count("webhooks"), type="integer"), AGE)
    defaults: ClassVar = {
        "webhooks": {**MATCH_DEFAULTS, "failurePolicy": "Fail", "timeoutSeconds": 10},
        "webhooks.rules": RULE_DEFAULTS,
        "webhooks.clientConfig.service": {"port": 443},
    }
    rules = fields({"webhooks": (each(_WEBHOOK), unique("name"))})


class MutatingWebhookConfiguration(ValidatingWebhookConfiguration):
    def default(self, obj: Json) -> None:
        super().default(obj)
        for webhook in obj.get("webhooks", ()):
            webhook.setdefault("reinvocationPolicy", "Never")
