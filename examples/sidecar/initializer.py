from injection import inject

from apiplane import Client, Collection, Informer, NotFound, find_kind, run_controller

NAME = "sidecar.initializer.example.com"


async def main(client: Client) -> None:
    """Add a proxy to each new Pod that asks for one, before anyone else sees it."""
    pods = Collection(client, await find_kind(client, "v1", "Pod"))

    async def initialize(pod: dict) -> None:
        initializers = pod["metadata"].get("initializers", {})
        if initializers.get("pending", [])[:1] != [{"name": NAME}]:
            return
        try:
            await inject(pod, client)
            del initializers["pending"][0]
        except NotFound as error:
            initializers["result"] = error.to_status()
        await pods.beside(pod).update(pod)

    await Informer(pods, query={"includeUninitialized": True}).reconcile(initialize)


run_controller(main)
