"""What both injectors do to a Pod."""

import yaml

from apiplane import Client, Collection, find_kind


async def inject(pod: dict, client: Client) -> None:
    """Merge in the container from the ConfigMap `sidecar`. The Pod's own settings for it win."""
    if pod["metadata"].get("annotations", {}).get("sidecar.example.com/inject") != "true":
        return
    maps = Collection(client, await find_kind(client, "v1", "ConfigMap")).beside(pod)
    proxy = yaml.safe_load((await maps.get("sidecar"))["data"]["container"])
    containers = {container["name"]: container for container in pod["spec"]["containers"]}
    containers[proxy["name"]] = proxy | containers.get(proxy["name"], {})
    pod["spec"]["containers"] = list(containers.values())
