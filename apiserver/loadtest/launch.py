"""A run as a foreground process: progress, Ctrl-C, and word of anything left behind."""

import asyncio
import signal
import sys

from apiplane.api.errors import SetupError
from apiplane.api.objects import Json, dig, split_api_version
from apiplane.client import Client, Collection, Kubeconfig, find_kind
from apiserver.loadtest.display import show_progress
from apiserver.loadtest.objects import Objects
from apiserver.loadtest.report import Report
from apiserver.loadtest.run import Run
from apiserver.loadtest.settings import Settings


async def launch(
    config: Kubeconfig, settings: Settings, template: Json | None, namespace: str | None
) -> tuple[Report, bool]:
    """The report, and whether a signal cut the run short."""
    objects = Objects(template, settings.object_size)
    namespace = namespace or dig(template, "metadata", "namespace") or config.namespace
    async with Client(
        config, agent="apiplane-loadtest", timeout=settings.request_timeout
    ) as client:
        resource = await find_kind(client, objects.template["apiVersion"], objects.template["kind"])
        run = Run(settings, Collection(client, resource, namespace), objects)
        try:
            return await _supervise(run)
        finally:
            if run.has_objects:
                group, _ = split_api_version(resource.api_version)
                name = ".".join(filter(None, (resource.plural, group)))
                scope = f" -n {namespace}" if resource.namespaced else ""
                command = f"kubectl delete {name}{scope} -l {objects.selector}"
                print(f"Objects may be left. To remove them: {command}", file=sys.stderr)


async def _supervise(run: Run) -> tuple[Report, bool]:
    interrupted, abandoned = False, asyncio.Event()

    def interrupt() -> None:
        nonlocal interrupted
        if interrupted:
            abandoned.set()
        else:
            print("Stopping and cleaning up. Interrupt again to quit at once.", file=sys.stderr)
        interrupted = True
        run.stop.set()

    async def quit_when_abandoned() -> None:
        await abandoned.wait()
        raise SetupError("interrupted")

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, interrupt)
    async with asyncio.TaskGroup() as group:
        helpers = [group.create_task(show_progress(run)), group.create_task(quit_when_abandoned())]
        report = await run.execute()
        for helper in helpers:
            helper.cancel()
    return report, interrupted
