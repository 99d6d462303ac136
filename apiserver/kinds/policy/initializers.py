"""InitializerConfigurations, as stored objects."""

from apiserver.kinds.cells import PLAIN_COLUMNS
from apiserver.kinds.checks import NOT_EMPTY, each, fields, holds, required, unique, using
from apiserver.kinds.domains import check_domain
from apiserver.kinds.policy.epoch import AdmissionConfiguration
from apiserver.kinds.policy.matching import WILDCARD_ALONE

INITIALIZER_NAME = using(lambda name, field: check_domain(name, field, segments=3))

_NO_SUBRESOURCE = holds(lambda name: "/" not in name, "must not name a subresource")
_RULE = fields(
    {
        "apiGroups": required(WILDCARD_ALONE),
        "apiVersions": required(WILDCARD_ALONE, each(NOT_EMPTY)),
        "resources": required(WILDCARD_ALONE, each(NOT_EMPTY, _NO_SUBRESOURCE)),
    }
)
_INITIALIZER = fields({"name": INITIALIZER_NAME, "rules": each(_RULE)})


class InitializerConfiguration(AdmissionConfiguration):
    columns = PLAIN_COLUMNS
    rules = fields({"initializers": (each(_INITIALIZER), unique("name"))})
