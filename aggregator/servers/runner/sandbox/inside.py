"""The steps that happen within a sandbox's namespaces, which a threaded process cannot join.

This file runs as a program, with the standard library alone and an empty environment. Its two
arguments are descriptors: a file that names a step and its arguments, and a socket on which it
hands descriptors back or says what went wrong.
"""

import ctypes
import fcntl
import marshal
import os
import signal
import socket
import stat
import struct
import sys
import termios
from contextlib import suppress

_MOUNTS, _CGROUPS, _HOSTNAME, _IPC = 0x20000, 0x2000000, 0x4000000, 0x8000000
_USERS, _PROCESSES, _NETWORK = 0x10000000, 0x20000000, 0x40000000
# Calls this recent have the same numbers on every architecture.
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_CWD, _EMPTY_PATH = -100, 0x1000
_CLONE_TREE, _FROM_DESCRIPTOR, _TO_SYMLINK_TARGET = 1, 4, 0x10
_READ_ONLY, _NO_SETUID_OR_DEVICES = 1, 6
_DEATH_SIGNAL, _DUMPABLE, _DROP_BOUNDING, _NO_NEW_PRIVILEGES = 1, 4, 24, 38
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_UNLOCK_TERMINAL, _TERMINAL_NUMBER = 0x40045431, 0x80045430

_libc = ctypes.CDLL(None, use_errno=True)


def _call(what: str, function: str, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    if (result := int(getattr(_libc, function)(*words))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)
    return result


def _prctl(option: int, value: int) -> None:
    _call("prctl", "prctl", option, value, 0, 0, 0)


def _write(path: str, text: str, folder: int | None = None) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644, dir_fd=folder), "w") as file:
        file.write(text)


def _tune(sysctl: str, value: str, folder: int | None = None) -> None:
    """A container engine may have made /proc/sys read-only. The isolation does not rest on it."""
    with suppress(OSError):
        _write(sysctl, value, folder)


def _join(namespaces: list[int]) -> None:
    """Become root of the sandbox's user namespace, which comes first."""
    if os.getuid() == 0:
        os.setgroups([])
    for namespace in namespaces:
        _call("joining a namespace", "setns", namespace, 0)
    os.setresgid(0, 0, 0)
    os.setresuid(0, 0, 0)


def create(reply: socket.socket, hostname: str, own_network: bool) -> None:
    """Make the namespaces that a sandbox's containers share, and wait while they are opened."""
    kinds = _USERS | _IPC | _HOSTNAME | (_NETWORK if own_network else 0)
    _call("making a user namespace", "unshare", kinds)
    socket.sethostname(hostname)
    if own_network:
        fcntl.ioctl(socket.socket(), _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        _tune("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")
    reply.shutdown(socket.SHUT_WR)
    reply.recv(1)


def open_socket(reply: socket.socket, namespaces: list[int], family: int) -> None:
    _join(namespaces)
    with socket.socket(family) as made:
        socket.send_fds(reply, [b"\0"], [made.fileno()])


def launch(reply: socket.socket, namespaces: list[int], command: list[str]) -> None:
    _join(namespaces)
    for namespace in namespaces:
        os.close(namespace)
    os.execve(command[0], command, {})


def furnish(
    reply: socket.socket,
    namespaces: list[int],
    init: int,
    files: dict[str, str],
    mounts: list[tuple[str, str, str, bool]],
    directory: str,
    sealed: list[str],
) -> None:
    """Mount volumes from within the container, where no symlink can lead to the host's files."""
    _join(namespaces)
    _call("making a mount namespace", "unshare", _MOUNTS)
    trees = [_clone(source, part) for source, part, _, _ in mounts]
    _call("joining the container", "setns", init, _MOUNTS)
    os.umask(0o022)
    to_seal = [os.open(path, os.O_PATH) for path in sealed]
    for path, text in files.items():
        _write(path, text)
    for tree, (_, _, target, _) in zip(trees, mounts, strict=True):
        if stat.S_ISDIR(os.fstat(tree).st_mode):
            os.makedirs(target, exist_ok=True)
        elif not os.path.exists(target):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.mknod(target, 0o644)
        how = _FROM_DESCRIPTOR | _TO_SYMLINK_TARGET
        _call(target, "syscall", _MOVE_MOUNT, tree, b"", _CWD, os.fsencode(target), how)
    os.makedirs(directory, exist_ok=True)
    # Last, since one volume may have its mount point in another.
    for tree, (_, _, _, read_only) in zip(trees, mounts, strict=True):
        _restrict(tree, _NO_SETUID_OR_DEVICES | (_READ_ONLY if read_only else 0))
    for mount in to_seal:
        _restrict(mount, _READ_ONLY)


def _clone(source: str, part: str) -> int:
    """A detached mount of part of a volume. Running containers may be changing the volume."""
    place = os.open(source, os.O_PATH)
    for name in filter(None, part.split("/")):
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=place)
        place = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=place)
        if name == ".." or stat.S_ISLNK(os.fstat(place).st_mode):
            raise ValueError(f"the subPath {part!r} goes through a symbolic link or '..'")
    flags = _CLONE_TREE | _EMPTY_PATH | os.O_CLOEXEC
    return _call("open_tree", "syscall", _OPEN_TREE, place, b"", flags)


def _restrict(mount: int, attributes: int) -> None:
    change = struct.pack("4Q", attributes, 0, 0, 0)
    _call("mount_setattr", "syscall", _MOUNT_SETATTR, mount, b"", _EMPTY_PATH, change, len(change))


def run(
    reply: socket.socket,
    namespaces: list[int],
    init: int,
    command: list[str],
    environment: dict[str, str],
    directory: str,
    user: tuple[int, int],
    terminal: bytes | None,
) -> None:
    """Run a command in the container and exit as it does. SIGTERM is passed on; SIGHUP kills it."""
    # A command could name /proc/self/exe, and so get hold of this interpreter's file, which the
    # runner's user may own. Going through one of root's programs leaves it only that.
    go_between = os.open(_find("nice", os.defpath), os.O_PATH)
    proc = os.open("/proc", os.O_PATH)
    _join(namespaces)
    _call("joining the container", "setns", init, _MOUNTS | _PROCESSES | _CGROUPS)
    _give_up_privileges(proc, *user)
    os.close(proc)
    os.chdir(directory)
    _find(command[0], environment["PATH"])
    relayed = {signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, relayed)
    if child := os.fork():
        reply.close()
        os._exit(_relay(child, relayed))
    os.setsid()
    _prctl(_DEATH_SIGNAL, signal.SIGKILL)
    if terminal:
        _take_terminal(reply, terminal)
    os.umask(0o022)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for descriptor in (*namespaces, init):
        os.close(descriptor)
    os.execve(go_between, ["nice", "-n", "0", *command], environment)


def _find(name: str, search_path: str) -> str:
    places = [name] if "/" in name else [f"{d or '.'}/{name}" for d in search_path.split(":")]
    for place in places:
        if os.path.isfile(place) and os.access(place, os.X_OK):
            return place
    raise ValueError(
        f"{name!r}: executable file not found in the runner's system directories or a volume"
    )


def _give_up_privileges(proc: int, uid: int, gid: int) -> None:
    """Move to a user namespace that owns nothing, and in which no other can be made."""
    _prctl(_DUMPABLE, 1)
    _call("making a user namespace", "unshare", _USERS)
    _write("self/setgroups", "deny", proc)
    _write("self/uid_map", f"{uid} 0 1", proc)
    _write("self/gid_map", f"{gid} 0 1", proc)
    _tune("sys/user/max_user_namespaces", "0", proc)
    _prctl(_DUMPABLE, 0)
    _prctl(_NO_NEW_PRIVILEGES, 1)
    for capability in range(64):
        _libc.prctl(_DROP_BOUNDING, ctypes.c_long(capability), 0, 0, 0)
    _call("dropping capabilities", "capset", struct.pack("Ii", 0x20080522, 0), bytes(24))


def _relay(child: int, signals: set[signal.Signals]) -> int:
    while True:
        number = signal.sigwait(signals)
        if number == signal.SIGTERM:
            os.kill(child, number)
        elif number == signal.SIGHUP:
            os.kill(child, signal.SIGKILL)
            with suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)
        elif (ended := os.waitpid(child, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(ended[1])
            return code if code >= 0 else 128 - code


def _take_terminal(reply: socket.socket, size: bytes) -> None:
    master = os.open("/dev/pts/ptmx", os.O_RDWR | os.O_NOCTTY)
    fcntl.ioctl(master, _UNLOCK_TERMINAL, bytes(4))
    (number,) = struct.unpack("I", fcntl.ioctl(master, _TERMINAL_NUMBER, bytes(4)))
    slave = os.open(f"/dev/pts/{number}", os.O_RDWR)
    fcntl.ioctl(slave, termios.TIOCSCTTY, 0)
    fcntl.ioctl(slave, termios.TIOCSWINSZ, size)
    for descriptor in range(3):
        os.dup2(slave, descriptor)
    socket.send_fds(reply, [b"\0"], [master])


def _main() -> None:
    # socket.send_fds would import it too late, when the interpreter's files are out of sight.
    import array  # noqa: F401

    with open(int(sys.argv[1]), "rb") as order:
        step, arguments = marshal.load(order)
    reply = socket.socket(fileno=int(sys.argv[2]))
    reply.set_inheritable(False)
    steps = {each.__name__: each for each in (create, open_socket, launch, furnish, run)}
    try:
        steps[step](reply, **arguments)
    except (OSError, ValueError) as error:
        text = getattr(error, "strerror", None) or str(error)
        if isinstance(error, OSError) and isinstance(error.filename, str):
            text = f"{error.filename[:300]}: {text}"
        reply.sendall(text.encode(errors="replace")[:1000])
        os._exit(1)


if __name__ == "__main__":
    _main()
