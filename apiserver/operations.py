"""What watches over the requests of the main server: limits, metrics, audit and the log."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from apiplane.transport.http.exchange import Observer
from apiserver.audit.log_file import LogFile, Rotation
from apiserver.audit.policy import DEFAULT_POLICY, Policy
from apiserver.audit.trail import Auditor
from apiserver.flow import FlowControl, FlowLimits
from apiserver.metrics import Metrics
from apiserver.plane import Plane
from apiserver.request_log import log_requests


@dataclass(frozen=True)
class OperationSettings:
    flow: FlowLimits = field(default_factory=FlowLimits)
    audit_log: Path | None = None
    audit_policy: Policy = DEFAULT_POLICY
    audit_rotation: Rotation = field(default_factory=Rotation)
    log_requests: bool = False


@dataclass(frozen=True)
class Operations:
    flow: FlowControl
    metrics: Metrics
    observers: list[Observer]


@contextmanager
def operating(plane: Plane, settings: OperationSettings) -> Iterator[Operations]:
    flow = FlowControl(settings.flow)
    metrics = Metrics(plane, flow)
    operations = Operations(flow, metrics, [metrics.requests.observe])
    if settings.log_requests:
        operations.observers.append(log_requests)
    if settings.audit_log is None:
        yield operations
        return
    with closing(LogFile(settings.audit_log, settings.audit_rotation)) as log:
        operations.observers.append(Auditor(settings.audit_policy, log, plane.authorizer).observe)
        yield operations
