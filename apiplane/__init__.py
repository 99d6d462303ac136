"""The library that every apiplane server is made of. Its top-level names are the SDK.

They load on first use, so that importing one part of the library does not import it all.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from msgspec import Meta as Meta
    from msgspec import field as field

    from apiplane.api.conditions import find_condition as find_condition
    from apiplane.api.conditions import set_condition as set_condition
    from apiplane.api.errors import AlreadyExists as AlreadyExists
    from apiplane.api.errors import ApiError as ApiError
    from apiplane.api.errors import BadRequest as BadRequest
    from apiplane.api.errors import Conflict as Conflict
    from apiplane.api.errors import Expired as Expired
    from apiplane.api.errors import Forbidden as Forbidden
    from apiplane.api.errors import Invalid as Invalid
    from apiplane.api.errors import NotFound as NotFound
    from apiplane.api.errors import SetupError as SetupError
    from apiplane.api.errors import Unavailable as Unavailable
    from apiplane.api.objects import Json as Json
    from apiplane.api.objects import dig as dig
    from apiplane.api.objects import parse_timestamp as parse_timestamp
    from apiplane.api.objects import timestamp as timestamp
    from apiplane.api.pods import effective as effective
    from apiplane.api.pods import parse_amounts as parse_amounts
    from apiplane.api.quantity import Quantity as Quantity
    from apiplane.api.replies import Exec as Exec
    from apiplane.api.request import User as User
    from apiplane.api.selectors import label_selector as label_selector
    from apiplane.api.tasks import background as background
    from apiplane.client import ApiResource as ApiResource
    from apiplane.client import Client as Client
    from apiplane.client import Collection as Collection
    from apiplane.client import find_kind as find_kind
    from apiplane.client import find_resource as find_resource
    from apiplane.controllers.election import Election as Election
    from apiplane.controllers.informer import Informer as Informer
    from apiplane.controllers.queue import WorkQueue as WorkQueue
    from apiplane.controllers.updates import add_finalizer as add_finalizer
    from apiplane.controllers.updates import modify as modify
    from apiplane.controllers.updates import remove_finalizer as remove_finalizer
    from apiplane.controllers.updates import set_status as set_status
    from apiplane.sdk.actions import Call as Call
    from apiplane.sdk.command import extension_command as extension_command
    from apiplane.sdk.hooks import Attempt as Attempt
    from apiplane.sdk.hooks import Problem as Problem
    from apiplane.sdk.kind import Kind as Kind
    from apiplane.sdk.logs import Logs as Logs
    from apiplane.sdk.marks import Atomic as Atomic
    from apiplane.sdk.marks import Column as Column
    from apiplane.sdk.marks import MergeKey as MergeKey
    from apiplane.sdk.marks import ProtoField as ProtoField
    from apiplane.sdk.marks import Replicas as Replicas
    from apiplane.sdk.marks import ScaleSelector as ScaleSelector
    from apiplane.sdk.marks import Selectable as Selectable
    from apiplane.sdk.objects import ITSELF as ITSELF
    from apiplane.sdk.program import run_controller as run_controller
    from apiplane.sdk.server import Server as Server
    from apiplane.sdk.types import Metadata as Metadata
    from apiplane.sdk.types import Object as Object
    from apiplane.sdk.types import OwnerReference as OwnerReference
    from apiplane.sdk.types import Struct as Struct
    from apiplane.sdk.webhook import Review as Review
    from apiplane.sdk.webhook import Webhook as Webhook
    from apiplane.storage.contract import ABSENT as ABSENT
    from apiplane.storage.contract import Change as Change
    from apiplane.storage.contract import Page as Page
    from apiplane.storage.contract import Progress as Progress
    from apiplane.storage.contract import Scope as Scope
    from apiplane.storage.contract import Stale as Stale
    from apiplane.storage.contract import Storage as Storage
    from apiplane.storage.etcd.standalone import EtcdStorage as EtcdStorage
    from apiplane.storage.memory import MemoryStorage as MemoryStorage
    from apiplane.storage.mirrored import MirroredStorage as MirroredStorage
    from apiplane.storage.record import Key as Key
    from apiplane.storage.record import Record as Record
    from apiplane.storage.sqlite import SqliteStorage as SqliteStorage

__version__ = "0.1.0"

_NAMES = {
    "msgspec": "Meta field",
    "apiplane.api.conditions": "find_condition set_condition",
    "apiplane.api.errors": (
        "AlreadyExists ApiError BadRequest Conflict Expired Forbidden Invalid NotFound "
        "SetupError Unavailable"
    ),
    "apiplane.api.objects": "Json dig parse_timestamp timestamp",
    "apiplane.api.pods": "effective parse_amounts",
    "apiplane.api.quantity": "Quantity",
    "apiplane.api.replies": "Exec",
    "apiplane.api.request": "User",
    "apiplane.api.selectors": "label_selector",
    "apiplane.api.tasks": "background",
    "apiplane.client": "ApiResource Client Collection find_kind find_resource",
    "apiplane.controllers.election": "Election",
    "apiplane.controllers.informer": "Informer",
    "apiplane.controllers.queue": "WorkQueue",
    "apiplane.controllers.updates": "add_finalizer modify remove_finalizer set_status",
    "apiplane.sdk.actions": "Call",
    "apiplane.sdk.command": "extension_command",
    "apiplane.sdk.hooks": "Attempt Problem",
    "apiplane.sdk.kind": "Kind",
    "apiplane.sdk.logs": "Logs",
    "apiplane.sdk.marks": "Atomic Column MergeKey ProtoField Replicas ScaleSelector Selectable",
    "apiplane.sdk.objects": "ITSELF",
    "apiplane.sdk.program": "run_controller",
    "apiplane.sdk.server": "Server",
    "apiplane.sdk.types": "Metadata Object OwnerReference Struct",
    "apiplane.sdk.webhook": "Review Webhook",
    "apiplane.storage.contract": "ABSENT Change Page Progress Scope Stale Storage",
    "apiplane.storage.memory": "MemoryStorage",
    "apiplane.storage.mirrored": "MirroredStorage",
    "apiplane.storage.etcd.standalone": "EtcdStorage",
    "apiplane.storage.record": "Key Record",
    "apiplane.storage.sqlite": "SqliteStorage",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'apiplane' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
