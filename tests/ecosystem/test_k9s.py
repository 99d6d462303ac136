"""k9s on a pseudo-terminal, whose screen an emulator keeps."""

import os
import select
import termios

import pyte
import pytest

from apiserver.host.programs import Program
from tests.ecosystem.samples import pod
from tests.support.manifests import widget
from tests.support.processes import Service, installed
from tests.support.waiting import eventually

K9S = Program("k9s", "k9s ==0.50.18")
ROWS, COLUMNS = 40, 160


class Terminal:
    def __init__(self, descriptor):
        self._descriptor = descriptor
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def shows(self, *words):
        """Wait for a line that has all of these."""

        def check():
            while select.select([self._descriptor], [], [], 0)[0]:
                self._stream.feed(os.read(self._descriptor, 65536))
            lines = self._screen.display
            assert any(all(word in line for word in words) for line in lines), "\n".join(lines)
            return True

        eventually(check)


@pytest.fixture
def k9s(client_env, namespace, tmp_path):
    (tmp_path / "config.yaml").write_text("k9s: {skipLatestRevCheck: true}")
    env = client_env | {"TERM": "xterm", "LANG": "C.UTF-8", "K9S_CONFIG_DIR": str(tmp_path)}
    flags = ["--splashless", f"--namespace={namespace}", f"--logFile={tmp_path / 'k9s.log'}"]
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    # The first terminal that a session's leader opens becomes its /dev/tty.
    attach = ["sh", "-c", 'exec "$@" <>"$0" >&0', os.ttyname(theirs)]
    program = Service([*attach, installed(K9S), *flags], tmp_path / "stderr", env=env).launch()
    yield Terminal(ours)
    program.kill()
    os.close(ours)
    os.close(theirs)


def test_pods_logs_and_kinds_of_every_sort_are_browsed(k9s, api, group):
    knob = widget(group, "knob", size=1)
    series = {"apiVersion": "timeseries.apiplane.dev/v1", "kind": "Series"}
    api.create(series | {"metadata": {"name": "cold"}, "spec": {"unit": "kelvin"}}).ok()
    api.create(knob).ok()
    api.create(pod("www")).ok()

    k9s.shows("www", "1/1", "Running")
    k9s.type("l")
    k9s.shows("started one")

    k9s.type(":series\r")
    k9s.shows("NAME", "RETENTION", "UNIT")
    k9s.shows("cold", "30d", "kelvin")
    k9s.type("d")
    k9s.shows("Retention:", "30d")

    k9s.type(":wd\r")
    k9s.shows("knob", "grey")
    k9s.type("y")
    k9s.shows("size: 1")
