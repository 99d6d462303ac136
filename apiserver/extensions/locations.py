"""Where an APIService leads: to its annotation's URL, or else to its Service's endpoints."""

import base64
from collections.abc import Sequence

from aggregator.availability import Availability
from aggregator.backend import Endpoint
from apiplane.api import apiservice
from apiplane.api.apiservice import SERVER_NAME_ANNOTATION, URL_ANNOTATION, Address
from apiplane.api.objects import Json
from apiserver.webhooks.services import ServiceResolver, Unresolved


def locate(resolver: ServiceResolver, service: Json) -> Sequence[Endpoint] | Availability:
    spec = service["spec"]
    if (url := apiservice.annotation(service, URL_ANNOTATION)) is not None:
        addresses = [Address.parse(url)]
        usual_name = addresses[0].host
    else:
        namespace, name, port = (spec["service"][field] for field in ("namespace", "name", "port"))
        try:
            addresses = [Address("https", *at) for at in resolver.addresses(namespace, name, port)]
        except Unresolved as error:
            return Availability(False, error.reason, str(error))
        usual_name = f"{name}.{namespace}.svc"
    server_name = apiservice.annotation(service, SERVER_NAME_ANNOTATION) or usual_name
    bundle, verify = (
        base64.b64decode(spec.get("caBundle", "")),
        not spec.get("insecureSkipTLSVerify"),
    )
    return [Endpoint(address, server_name, bundle, verify) for address in addresses]
