"""The flags of `serve` for limits, audit and logs."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from apiplane.logs import FORMATS, REQUESTS_LEVEL
from apiserver.cli.flags.formats import FILE, options

if TYPE_CHECKING:
    from apiserver.operations import OperationSettings

_COUNT = click.IntRange(0)

operation_flags = options(
    click.option(
        "--max-requests-inflight",
        type=_COUNT,
        default=4000,
        help="Reads at once, of which one user gets up to half; 0 for no limit.",
    ),
    click.option(
        "--max-mutating-requests-inflight", type=_COUNT, default=2000, help="The same for writes."
    ),
    click.option(
        "--audit-log-path",
        type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
        help="Where audit events go; '-' for standard output.",
    ),
    click.option(
        "--audit-policy-file", type=FILE, help="What to record. By default, requests' metadata."
    ),
    click.option(
        "--audit-log-maxsize",
        type=_COUNT,
        default=100,
        help="MiB at which it is rotated; 0 for 100.",
    ),
    click.option("--audit-log-maxbackup", type=_COUNT, default=0, help="Old logs kept; 0 for all."),
    click.option(
        "--audit-log-maxage", type=_COUNT, default=0, help="Days that they are kept; 0 for ever."
    ),
    click.option(
        "--logging-format", type=click.Choice(FORMATS), default="text", help="Of the server's log."
    ),
    click.option(
        "-v",
        "--v",
        "verbosity",
        type=_COUNT,
        default=0,
        help=f"1 logs notices, {REQUESTS_LEVEL} each request, and 4 clients' protocol errors.",
    ),
)


def operation_settings(flags: Mapping[str, Any]) -> "OperationSettings":
    from apiserver.audit.log_file import Rotation
    from apiserver.audit.policy import DEFAULT_POLICY, read_policy
    from apiserver.flow import FlowLimits
    from apiserver.operations import OperationSettings

    policy_file = flags["audit_policy_file"]
    if policy_file and not flags["audit_log_path"]:
        raise click.UsageError("--audit-policy-file needs --audit-log-path")
    return OperationSettings(
        FlowLimits(flags["max_requests_inflight"], flags["max_mutating_requests_inflight"]),
        flags["audit_log_path"],
        read_policy(policy_file) if policy_file else DEFAULT_POLICY,
        Rotation(
            (flags["audit_log_maxsize"] or 100) << 20,
            flags["audit_log_maxbackup"],
            flags["audit_log_maxage"],
        ),
        log_requests=flags["verbosity"] >= REQUESTS_LEVEL,
    )
