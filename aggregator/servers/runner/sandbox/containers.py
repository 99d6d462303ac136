"""A sandbox is a set of namespaces; a container is bubblewrap's file system and process tree in it.

bubblewrap runs only a placeholder. A container's command, an exec and a probe all join it in the
same way, so they have the same files, environment and confinement.
"""

import json
import os
import platform
import signal
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    suppress,
)
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from aggregator.servers.runner.sandbox import syscalls
from aggregator.servers.runner.sandbox.descriptors import chunks, read_all
from aggregator.servers.runner.sandbox.steps import NOWHERE, SandboxError, Step, Streams, step
from aggregator.servers.runner.sandbox.view import View

_NOBODY = 65534
OWNER = (os.getuid(), os.getgid()) if os.getuid() else (_NOBODY, _NOBODY)
"""Who a container's processes are on the host: never root."""

_LONGEST_PATH = 1024
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CONFINEMENT = (
    *("--unshare-pid", "--unshare-cgroup", "--as-pid-1", "--new-session", "--die-with-parent"),
    *("--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--dir", "/etc", "--dir", "/root"),
    *("--dir", "/run", "--symlink", "../run", "/var/run"),
    *("--perms", "1777", "--dir", "/tmp", "--perms", "1777", "--dir", "/var/tmp"),
)
# It says that the container is ready, reaps orphans, and ends with the runner's end of its input.
_PLACEHOLDER = ("/bin/sh", "-c", "trap '' HUP INT QUIT TERM; echo; (read -r _); exit")
_ADVICE = (
    "The runner needs Linux 5.12 or later and unprivileged user namespaces: check the sysctls "
    "user.max_user_namespaces, kernel.unprivileged_userns_clone and "
    "kernel.apparmor_restrict_unprivileged_userns, and in Docker set security_opt to "
    "seccomp=unconfined, apparmor=unconfined and systempaths=unconfined."
)


class Mount(NamedTuple):
    source: Path
    target: str
    read_only: bool = False
    part: str = ""
    """A path within the source. It is made if it is missing."""


@dataclass(frozen=True)
class Layout:
    environment: Mapping[str, str] = field(default_factory=dict)
    mounts: Sequence[Mount] = ()
    directory: str = "/"
    user: tuple[int, int] = (0, 0)
    read_only_root: bool = False


def pipe(stack: ExitStack | AsyncExitStack) -> tuple[FileIO, FileIO]:
    """The reading and the writing end. A container may open them again, as /dev/stdout does."""
    reading, writing = os.pipe()
    os.fchown(reading, *OWNER)
    return stack.enter_context(FileIO(reading)), stack.enter_context(FileIO(writing, "w"))


@dataclass(frozen=True)
class Host:
    bubblewrap: Path | None
    view: View
    shares_network: bool = False

    async def problem(self) -> str:
        """Why no sandbox can run here, and what to do about it. Empty if one can."""
        if platform.system() != "Linux":
            return "bubblewrap needs Linux: run the runner in a virtual machine or a container."
        if self.bubblewrap is None or not os.access(self.bubblewrap, os.X_OK):
            return "bubblewrap was not found: install it (apt install bubblewrap), or pass --bwrap."
        try:
            async with (
                self.sandbox("check") as sandbox,
                sandbox.container(Layout(read_only_root=True)) as container,
                container.start(["true"]) as process,
            ):
                if code := await process.wait():
                    raise SandboxError(f"`true` exited with {code}")
        except (SandboxError, OSError) as error:
            return f"bubblewrap cannot make a sandbox ({error}). {_ADVICE}"
        return ""

    @asynccontextmanager
    async def sandbox(self, hostname: str) -> AsyncIterator["Sandbox"]:
        kinds = ("user", "ipc", "uts", *(() if self.shares_network else ("net",)))
        with ExitStack() as stack:
            namespaces = []
            async with step("create", hostname=hostname, own_network="net" in kinds) as maker:
                _map_users(Path(f"/proc/{maker.pid}"))
                for kind in kinds:
                    namespaces.append(os.open(f"/proc/{maker.pid}/ns/{kind}", os.O_RDONLY))
                    stack.callback(os.close, namespaces[-1])
            yield Sandbox(self, hostname, namespaces)


def _map_users(process: Path) -> None:
    # Root maps the other users too, so that bubblewrap can reach files in their private folders.
    others = "" if os.getuid() else f"1 0 {_NOBODY}\n"
    (process / "setgroups").write_text("deny")
    for name, owner in zip(("uid_map", "gid_map"), OWNER, strict=True):
        (process / name).write_text(f"0 {owner} 1\n{others}")


@dataclass(frozen=True)
class Sandbox:
    host: Host
    hostname: str
    namespaces: list[int]

    async def socket(self, family: socket.AddressFamily) -> socket.socket:
        """A TCP socket in the sandbox's network."""
        shared = self.namespaces
        async with step("open_socket", shared, namespaces=shared, family=int(family)) as maker:
            return socket.socket(fileno=os.dup(maker.descriptors[0]))

    @asynccontextmanager
    async def container(self, layout: Layout) -> AsyncIterator["Container"]:
        """On leaving, every process in it is dead."""
        needed = [layout.directory, *(mount.target for mount in layout.mounts)]
        if any("\0" in path or len(path) > _LONGEST_PATH for path in needed):
            raise SandboxError(f"a path has a NUL character, or more than {_LONGEST_PATH} others")
        mounts = sorted(layout.mounts, key=lambda mount: len(PurePosixPath(mount.target).parts))
        plan = self.host.view.plan(needed)
        async with AsyncExitStack() as stack:
            init = await self._launch(stack, plan.options)
            async with step(
                "furnish",
                [*self.namespaces, init],
                namespaces=self.namespaces,
                init=init,
                files=self._files(*layout.user),
                mounts=[(str(m.source), m.part, m.target, m.read_only) for m in mounts],
                directory=layout.directory,
                sealed=[*plan.writable, *(["/"] if layout.read_only_root else [])],
            ) as furnisher:
                if code := await furnisher.wait():
                    raise SandboxError(f"mounting the volumes ended with code {code}")
            yield Container(self, layout, stack.enter_context(FileIO(init, closefd=False)))

    async def _launch(self, stack: AsyncExitStack, view: Sequence[str]) -> int:
        """Returns a handle of the container's first process."""
        (tether, _), (said, output), (told, info) = pipe(stack), pipe(stack), pipe(stack)
        with tether, output, info:
            options = [*_CONFINEMENT, *view, "--info-fd", str(info.fileno())]
            launching = step(
                "launch",
                [*self.namespaces, info.fileno()],
                (tether.fileno(), output.fileno(), output.fileno()),
                namespaces=self.namespaces,
                command=[str(self.host.bubblewrap), *options, "--", *_PLACEHOLDER],
            )
            bubblewrap = await stack.enter_async_context(launching)
        if (first := await anext(chunks(said.fileno()), b"")) != b"\n":
            complaint = (first + await read_all(said.fileno())).decode(errors="replace").strip()
            raise SandboxError(complaint or f"bubblewrap exited with {await bubblewrap.wait()}")
        init = syscalls.pidfd_open(json.loads(await read_all(told.fileno()))["child-pid"])
        stack.callback(os.close, init)
        stack.push_async_callback(_end, init, bubblewrap)
        return init

    def _files(self, uid: int, gid: int) -> dict[str, str]:
        files = {
            "/etc/hostname": f"{self.hostname}\n",
            "/etc/hosts": f"127.0.0.1 localhost {self.hostname}\n::1 localhost\n",
            "/etc/passwd": f"root:x:0:0::/root:/bin/sh\nnobody:x:{_NOBODY}:{_NOBODY}::/:/bin/sh\n",
            "/etc/group": f"root:x:0:\nnogroup:x:{_NOBODY}:\n",
        }
        if uid not in (0, _NOBODY):
            files["/etc/passwd"] += f"user:x:{uid}:{gid}::/:/bin/sh\n"
        if self.host.shares_network:
            for name in ("/etc/hosts", "/etc/resolv.conf"):
                with suppress(OSError):
                    files[name] = (
                        Path(name).read_text(errors="replace") + "\n" + files.get(name, "")
                    )
        return files


async def _end(init: int, bubblewrap: Step) -> None:
    """The kernel lets a namespace's first process end only after all the others."""
    with suppress(ProcessLookupError):
        syscalls.pidfd_send_signal(init, signal.SIGKILL)
    await bubblewrap.wait()


@dataclass(frozen=True)
class Container:
    sandbox: Sandbox
    layout: Layout
    init: FileIO
    """A handle of its first process. It is closed when the container ends."""

    def start(
        self,
        command: Sequence[str],
        streams: Streams = (NOWHERE, NOWHERE, NOWHERE),
        *,
        terminal: bytes | None = None,
    ) -> AbstractAsyncContextManager[Step]:
        """`terminal` is a `struct winsize`. The step's one descriptor is then the master side."""
        if self.init.closed:
            # The numbers of its descriptors may belong to another container by now.
            raise SandboxError("the container has ended")
        layout, namespaces, init = self.layout, self.sandbox.namespaces, self.init.fileno()
        usual = {
            "PATH": _PATH,
            "HOSTNAME": self.sandbox.hostname,
            "HOME": "/" if layout.user[0] else "/root",
            **({"TERM": "xterm"} if terminal else {}),
        }
        return step(
            "run",
            [*namespaces, init],
            streams,
            namespaces=namespaces,
            init=init,
            command=list(command),
            environment={**usual, **layout.environment},
            directory=layout.directory,
            user=layout.user,
            terminal=terminal,
        )
