"""What a test does with a control plane. Every method blocks, and refusals raise ApiError."""

import os
import secrets
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from apiplane.api.conditions import holds
from apiplane.api.encoding import load_yaml_documents
from apiplane.api.errors import NotFound, SetupError
from apiplane.api.objects import Json
from apiplane.api.yaml import dump_yaml
from apiplane.client import ApiResource, Client, Collection, find_kind, find_resource
from apiplane.files import write_private
from apiplane.testing.manifests import Source, read_manifests
from apiplane.testing.portal import Portal, Result
from apiplane.tether import Tethered

if TYPE_CHECKING:
    from apiplane.sdk.server import Server

IN_CLUSTER_VARIABLES = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")
"""In a CI job that runs as a Pod, these lead clients to that cluster, whatever KUBECONFIG says."""

_NAMESPACES = ApiResource("v1", "Namespace", "namespaces", namespaced=False)
_DEFINITION = "CustomResourceDefinition"
_PATIENCE = 60
_POLL_EVERY = 0.02
_STOP_SECONDS = 10


@dataclass(frozen=True)
class Cluster:
    """A control plane as its admin sees it. A `kind` is whatever `kubectl get` would take."""

    kubeconfig: Path
    namespace: str
    """That of the kubeconfig, and of every object that names none."""
    server_log: Path
    _portal: Portal = field(repr=False)
    _client: Client = field(repr=False)

    @property
    def url(self) -> str:
        return self._client.config.cluster.server

    @contextmanager
    def new_namespace(self) -> Iterator["Cluster"]:
        """The same cluster within a new namespace, whose deletion is asked for on leaving."""
        name = f"test-{secrets.token_hex(5)}"
        namespaces = Collection(self._client, _NAMESPACES)
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        (config,) = load_yaml_documents(self.kubeconfig.read_bytes())
        for entry in config["contexts"]:
            entry["context"]["namespace"] = name
        kubeconfig = self.server_log.with_name(f"{name}.kubeconfig")
        write_private(kubeconfig, dump_yaml(config))
        try:
            yield replace(self, kubeconfig=kubeconfig, namespace=name)
        finally:
            with suppress(NotFound):
                self._portal.call(namespaces.delete(name))

    def install_crds(self, *sources: Source) -> list[Json]:
        """Apply the CRDs among the manifests, and nothing else."""
        definitions = [each for each in read_manifests(sources) if each["kind"] == _DEFINITION]
        if not definitions:
            raise SetupError(f"found no {_DEFINITION} in {', '.join(map(str, sources))}")
        return self.apply(*definitions)

    def apply(self, *sources: Source) -> list[Json]:
        """Server-side apply, in order. A CRD is established before the next manifest is sent."""
        return [self._apply(manifest) for manifest in read_manifests(sources)]

    def _apply(self, manifest: Json) -> Json:
        found = find_kind(self._client, manifest["apiVersion"], manifest["kind"])
        objects = Collection(self._client, self._portal.call(found), self.namespace)
        applied = self._portal.call(objects.beside(manifest).apply(manifest, "test", force=True))
        if manifest["kind"] == _DEFINITION:
            name = applied["metadata"]["name"]
            return self._wait_for(objects, name, lambda crd: holds(crd, "Established"), _PATIENCE)
        return applied

    def get(self, kind: str, name: str) -> Json:
        return self._portal.call(self._collection(kind).get(name))

    def get_all(self, kind: str, labels: str | None = None) -> list[Json]:
        return self._portal.call(self._collection(kind).list(labels=labels)).items

    def patch(self, kind: str, name: str, patch: Json, subresource: str = "") -> Json:
        """A JSON merge patch."""
        return self._portal.call(self._collection(kind).patch(name, patch, subresource))

    def delete(self, kind: str, name: str) -> None:
        self._portal.call(self._collection(kind).delete(name))

    def logs(self, kind: str, name: str) -> str:
        path = self._collection(kind).path(name, "log")

        async def read(client: Client) -> bytes:
            async with client.stream(path) as chunks:
                return b"".join([chunk async for chunk in chunks])

        return self.call(read).decode()

    def call(self, job: Callable[[Client], Awaitable[Result]]) -> Result:
        """Run an async function of the admin's client, for what the other methods cannot do."""

        async def run() -> Result:
            return await job(self._client)

        return self._portal.call(run())

    def wait_for(
        self,
        kind: str,
        name: str,
        check: Callable[[Json], object] = bool,
        timeout: float = _PATIENCE,
    ) -> Json:
        """The object, once it exists and passes `check`. A missing key counts as "not yet"."""
        return self._wait_for(self._collection(kind), name, check, timeout)

    def _wait_for(
        self, objects: Collection, name: str, check: Callable[[Json], object], timeout: float
    ) -> Json:
        for obj in self._states(objects, name, timeout):
            with suppress(LookupError):
                if obj and check(obj):
                    return obj
        raise _impatience(objects, name, timeout, obj)

    def wait_until_gone(self, kind: str, name: str, timeout: float = _PATIENCE) -> None:
        objects = self._collection(kind)
        for obj in self._states(objects, name, timeout):
            if obj is None:
                return
        raise _impatience(objects, name, timeout, obj)

    def _states(self, objects: Collection, name: str, timeout: float) -> Iterator[Json | None]:
        """At least one. Polling works also for an extension that cannot watch."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                obj = self._portal.call(objects.get(name))
            except NotFound:
                obj = None
            yield obj
            if time.monotonic() > deadline:
                return
            time.sleep(_POLL_EVERY)

    @contextmanager
    def mount(self, server: "Server", transport: str = "http") -> Iterator[None]:
        """Serve an SDK server's kinds from a thread of this process, and unregister them after."""
        from apiplane.sdk.command import unregister_all

        with ExitStack() as stack:
            stack.enter_context(
                self._portal.entered(server.serving(self._client, transport=transport))
            )
            stack.callback(self.call, lambda client: unregister_all(client, server))
            yield

    @contextmanager
    def running(self, *command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
        """Run a program, such as an operator, with this KUBECONFIG. Then print its output."""
        log = self.server_log.with_name(f"program-{secrets.token_hex(5)}.log")
        env = {key: value for key, value in os.environ.items() if key not in IN_CLUSTER_VARIABLES}
        process = Tethered(command, log, env=env | {"KUBECONFIG": str(self.kubeconfig)})
        try:
            yield process
        finally:
            process.stop(_STOP_SECONDS)
            print(log.read_text(errors="replace"), end="")

    def _collection(self, kind: str) -> Collection:
        resource = self._portal.call(find_resource(self._client, kind))
        return Collection(self._client, resource, self.namespace)


def _impatience(objects: Collection, name: str, timeout: float, obj: Json | None) -> AssertionError:
    state = "does not exist"
    if obj:
        obj["metadata"].pop("managedFields", None)
        state = f"is:\n{dump_yaml(obj).decode()}"
    return AssertionError(f"after {timeout:g} s, {objects.resource.kind} {name} {state}")
