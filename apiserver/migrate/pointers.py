"""Tells whoever sends an old definition what to do instead.

v1beta1 is not served, because charts that see it in discovery choose it.
"""

import re

from apiplane.api.errors import ApiError
from apiplane.api.request import Request

_ADVICE = "; convert it with `apiplane migrate FILE`"
_OLD_PATHS = {
    ("apiextensions.k8s.io", "v1beta1", "customresourcedefinitions"),
    ("extensions", "v1beta1", "thirdpartyresources"),
}
_OLD_BODY = re.compile(rb"apiextensions\.k8s\.io/v1beta1|ThirdPartyResource")


def point_to_migrate(request: Request, refusal: ApiError) -> None:
    if (request.group, request.version, request.resource) in _OLD_PATHS:
        refusal.message = f"{request.resource} are not served in {request.api_version}{_ADVICE}"
    elif request.resource == "customresourcedefinitions" and _OLD_BODY.search(request.body):
        refusal.message += _ADVICE
