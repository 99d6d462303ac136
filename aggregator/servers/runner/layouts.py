"""From a container's spec to what its sandbox is given."""

import os
import posixpath
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from aggregator.servers.runner.environment import expand_all, variables_of
from aggregator.servers.runner.sandbox.containers import OWNER, Layout, Mount
from aggregator.servers.runner.sources import ConfigError, Sources
from aggregator.servers.runner.support import unsupported
from aggregator.servers.runner.volumes import Volumes
from apiplane import Json, dig

_MESSAGE_BYTES = 4096
_UNNAMED_USER = 65534
"""For runAsNonRoot without runAsUser, where the image would name a user."""


class Layouts:
    def __init__(self, folder: Path, sources: Sources, shares_network: bool) -> None:
        self.volumes = Volumes(folder / "volumes", sources)
        self._messages = folder / "messages"
        self._sources, self._shares_network = sources, shares_network

    async def prepare(self, container: Json) -> tuple[Layout, list[str]]:
        """The layout and the command. Raises ConfigError, ApiError or OSError."""
        sources, spec = self._sources, self._sources.pod["spec"]
        if problem := unsupported(spec, self._shares_network):
            raise ConfigError(problem)

        def security(name: str) -> Any:
            own = dig(container, "securityContext", name)
            return dig(spec, "securityContext", name) if own is None else own

        uid = security("runAsUser")
        if security("runAsNonRoot") and uid == 0:
            raise ConfigError("runAsUser is 0, which runAsNonRoot forbids")
        if uid is None:
            uid = _UNNAMED_USER if security("runAsNonRoot") else 0
        variables = await variables_of(container, self._api_address(), sources)
        with_account = self._shares_network and await sources.mounts_token()
        mounts = await self.volumes.mounts(container, variables, with_account)
        if target := container.get("terminationMessagePath"):
            mounts.append(Mount(self._new_message(container), _absolute(target)))
        layout = Layout(
            variables,
            mounts,
            _absolute(container.get("workingDir", "/")),
            (uid, security("runAsGroup") or 0),
            bool(security("readOnlyRootFilesystem")),
        )
        words = [*container.get("command", ()), *container.get("args", ())]
        return layout, expand_all(words, variables)

    def _api_address(self) -> dict[str, str]:
        if not self._shares_network:
            return {}
        url = urlsplit(self._sources.client.config.cluster.server)
        return {
            "KUBERNETES_SERVICE_HOST": url.hostname or "",
            "KUBERNETES_SERVICE_PORT": str(url.port or 443),
        }

    def _new_message(self, container: Json) -> Path:
        self._messages.mkdir(parents=True, exist_ok=True)
        path: Path = self._messages / container["name"]
        path.unlink(missing_ok=True)
        path.touch()
        os.chown(path, *OWNER)
        return path

    def message(self, container: Json) -> bytes:
        """What the container wrote to its terminationMessagePath."""
        with suppress(OSError), Path(self._messages, container["name"]).open("rb") as file:
            return file.read(_MESSAGE_BYTES)
        return b""


def _absolute(path: str) -> str:
    return posixpath.join("/", path)
