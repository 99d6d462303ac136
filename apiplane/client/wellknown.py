"""Built-in resources that both extensions and the main server use without asking discovery."""

from apiplane.api import subresource_route as route
from apiplane.api.apiservice import GROUP, PLURAL, VERSION
from apiplane.client.discovery import ApiResource

APISERVICES = ApiResource(f"{GROUP}/{VERSION}", "APIService", PLURAL, namespaced=False)
CONFIGMAPS = ApiResource("v1", "ConfigMap", "configmaps", namespaced=True)
SUBRESOURCE_ROUTES = ApiResource(
    f"{route.GROUP}/{route.VERSION}", route.KIND, route.PLURAL, namespaced=False
)
