"""The values that a Pod's variables and files refer to: other objects, and its own fields."""

import base64
import json
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field

from aggregator.servers.runner.resources import CONFIGMAPS, SECRETS, SERVICE_ACCOUNTS
from apiplane import AlreadyExists, ApiError, Client, Collection, Json, NotFound, dig, parse_amounts

ADDRESS = "127.0.0.1"
"""Of every Pod and of the node: a Pod has a loopback interface of its own, or the runner's."""
_RENEW_AFTER = 0.5
_RESOURCES = {"configMap": CONFIGMAPS, "secret": SECRETS}


class ConfigError(Exception):
    """A container cannot be set up as things stand. It is tried again."""


@dataclass
class Sources:
    client: Client
    pod: Json
    allocatable: dict[str, str]
    _tokens: dict[tuple[str, int], tuple[float, str]] = field(default_factory=dict)

    @property
    def account_name(self) -> str:
        return str(self.pod["spec"].get("serviceAccountName") or "default")

    async def data(self, kind: str, name: str, optional: bool, *, binary: bool) -> dict[str, bytes]:
        """The entries of a `configMap` or a `secret`. `binary` includes binaryData."""
        objects = Collection(self.client, _RESOURCES[kind], self.pod["metadata"]["namespace"])
        try:
            found = await objects.get(name)
        except NotFound:
            if optional:
                return {}
            raise ConfigError(f'{kind.lower()} "{name}" not found') from None
        text, encoded = {}, found.get("data", {})
        if kind == "configMap":
            text, encoded = encoded, found.get("binaryData", {}) if binary else {}
        decoded = {key: base64.b64decode(value or "") for key, value in encoded.items()}
        return decoded | {key: value.encode() for key, value in text.items()}

    async def mounts_token(self) -> bool:
        """Makes the namespace's default account, if nothing else has."""
        if (wanted := self.pod["spec"].get("automountServiceAccountToken")) is False:
            return False
        accounts = Collection(self.client, SERVICE_ACCOUNTS, self.pod["metadata"]["namespace"])
        try:
            account = await accounts.get(name := self.account_name)
        except NotFound:
            if name != "default":
                raise ConfigError(f'serviceaccount "{name}" not found') from None
            account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}
            with suppress(AlreadyExists):
                await accounts.create(account)
        return bool(wanted or account.get("automountServiceAccountToken", True))

    async def token(self, request: Json) -> str:
        """For the Pod's ServiceAccount."""
        audience, seconds = request.get("audience", ""), request.get("expirationSeconds", 3600)
        renew_at, token = self._tokens.get((audience, seconds), (0, ""))
        if time.time() < renew_at:
            return token
        meta = self.pod["metadata"]
        spec = {"expirationSeconds": seconds}
        # The server binds a token to a Pod only if the Pod names the account.
        if self.pod["spec"].get("serviceAccountName"):
            spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Pod"} | {
                key: meta[key] for key in ("name", "uid")
            }
        asked = {
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": spec | ({"audiences": [audience]} if audience else {}),
        }
        accounts = Collection(self.client, SERVICE_ACCOUNTS, meta["namespace"])
        try:
            given = await self.client.request(
                "POST", accounts.path(self.account_name, "token"), asked
            )
        except ApiError as error:
            raise ConfigError(f"no token for the account {self.account_name}: {error}") from None
        lifetime = given["spec"].get("expirationSeconds", seconds)
        token = str(given["status"]["token"])
        self._tokens[audience, seconds] = (time.time() + lifetime * _RENEW_AFTER, token)
        return token

    def own_value(self, reference: Json, container: str = "") -> str:
        """What a `fieldRef` or a `resourceFieldRef` stands for."""
        if "fieldRef" in reference:
            return self._field(reference["fieldRef"]["fieldPath"])
        if "resourceFieldRef" in reference:
            return self._amount(reference["resourceFieldRef"], container)
        raise ConfigError(f"the runner does not support {', '.join(reference)}")

    def _field(self, path: str) -> str:
        if path.startswith("status."):
            return ADDRESS
        if path == "spec.serviceAccountName":
            return self.account_name
        path, _, key = path.partition("['")
        value = dig(self.pod, *path.split("."), *([key.removesuffix("']")] if key else []))
        if isinstance(value, dict):
            pairs = sorted(value.items())
            return "\n".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in pairs)
        return value or ""

    def _amount(self, reference: Json, container: str) -> str:
        spec, name = self.pod["spec"], reference.get("containerName") or container
        side, _, resource = reference["resource"].partition(".")
        for each in (*spec.get("initContainers", ()), *spec["containers"]):
            if each["name"] == name:
                unlimited = self.allocatable.get(resource) if side == "limits" else None
                text = dig(each, "resources", side, resource) or unlimited or "0"
                amounts = parse_amounts({"whole": text, "unit": reference.get("divisor", "0")})
                return str(math.ceil(amounts["whole"].value / (amounts["unit"].value or 1)))
        raise ConfigError(f"resourceFieldRef names {name}, which is not a container of this Pod")
