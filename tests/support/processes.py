"""Server processes on loopback. Each is tethered, so none survives a killed test run."""

import asyncio
import contextlib
import random
import socket
from concurrent.futures import ThreadPoolExecutor

from apiplane.tether import Tethered
from apiserver.host import programs
from tests.support.waiting import DEADLINE, eventually

_reservations = []


def free_port():
    """A TCP port that stays free for this process, across restarts of whatever listens on it.

    It lies below the range of outgoing connections, and holding the UDP port of the same number
    keeps other test processes away from it.
    """
    while True:
        address = ("127.0.0.1", random.SystemRandom().randrange(24000, 32000))
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(address)
            socket.create_server(address).close()
        except OSError:
            reservation.close()
        else:
            _reservations.append(reservation)
            return address[1]


def installed(program, install=programs.install):
    """A program's path. It is found in a thread, since the caller's may be running a loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, install(program)).result()


class Service:
    """A program that can be stopped, killed and started again. Subclasses define `is_ready`."""

    def __init__(self, command, log, **options):
        self.command = [str(word) for word in command]
        self.log = log
        self.process = None
        self._options = options

    @property
    def output(self):
        """All that it has printed, in every run."""
        return self.log.read_text(errors="replace")

    def launch(self):
        """Start it without waiting."""
        self.process = Tethered(self.command, self.log, **self._options)
        return self

    def wait_until_ready(self):
        def ready():
            if (status := self.process.poll()) is not None:
                raise RuntimeError(f"{self.command} exited with {status}:\n{self.output[-4000:]}")
            return self.is_ready()

        eventually(ready, 2 * DEADLINE)
        return self

    def start(self):
        return self.launch().wait_until_ready()

    @contextlib.contextmanager
    def running(self):
        """Start it, and afterwards let it stop in good order."""
        try:
            yield self.start()
            self.stop()
        finally:
            self.kill()

    def stop(self):
        """SIGTERM. Returns the exit status."""
        return self.process.stop(DEADLINE)

    def kill(self):
        """SIGKILL."""
        if self.process:
            self.process.kill()
            self.process.stop(DEADLINE)

    def restart(self):
        """SIGKILL, then start with the same data and ports."""
        self.kill()
        return self.start()
