"""Logs and exec, for a container that a supervisor has."""

import sys

from aggregator.servers.runner.lifecycle import Slot
from aggregator.servers.runner.sandbox.session import attend
from aggregator.servers.runner.sandbox.steps import SandboxError
from aggregator.servers.runner.status import waiting
from aggregator.servers.runner.supervisor import Supervisor
from apiplane import BadRequest, Exec, Logs


def _slot(supervisor: Supervisor, name: str) -> Slot:
    life, meta = supervisor.life, supervisor.pod["metadata"]
    if not name and len(life.apps) == 1:
        return life.apps[0]
    for slot in life.slots:
        if slot.name == name:
            return slot
    choices = " ".join(slot.name for slot in life.slots)
    problem = f"container {name} is not valid" if name else "a container name must be specified"
    raise BadRequest(f"{problem} for {meta['name']}, choose one of: [{choices}]")


async def send_logs(supervisor: Supervisor, logs: Logs) -> None:
    slot = _slot(supervisor, logs.container)
    reason, run = waiting(supervisor.life, slot), slot.restarts
    subject = f'container "{slot.name}" in pod "{supervisor.pod["metadata"]["name"]}"'
    if logs.previous:
        # The previous run is the one that the status shows as the last state.
        if (slot.run if reason else slot.previous) is None:
            raise BadRequest(f"previous terminated {subject} not found")
        run -= reason is None
    elif slot.run is None and reason:
        raise BadRequest(f"{subject} is waiting to start: {reason.reason}")
    chunks = supervisor.log_of(slot, run).read(
        follow=logs.follow, tail_lines=logs.tail_lines, since=logs.since, timestamps=logs.timestamps
    )
    room = logs.limit_bytes or sys.maxsize
    async for chunk in chunks:
        await logs.send(chunk[:room])
        if (room := room - len(chunk)) <= 0:
            return


async def run_command(supervisor: Supervisor, session: Exec) -> int:
    slot = _slot(supervisor, session.container)
    execution = supervisor.executions.get(slot.name)
    if execution is None or execution.container is None:
        raise BadRequest(f'container "{slot.name}" is not running')
    if not session.command:
        raise BadRequest("an exec needs a command")
    try:
        return await attend(execution.container, session)
    except SandboxError as error:
        raise BadRequest(f"cannot run the command: {error}") from None
