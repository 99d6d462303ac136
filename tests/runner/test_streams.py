"""Logs and exec, through stock kubectl and the apiplane command."""

import fcntl
import json
import os
import re
import select
import signal
import struct
import subprocess
import termios

import pytest

from apiplane.client import Client, load_kubeconfig
from tests.runner.cluster import FOREVER, mounted, processes, sh
from tests.support.manifests import fresh_name
from tests.support.servers import run_apiplane
from tests.support.waiting import DEADLINE, eventually, eventually_async

SANDBOXES = "runner.apiplane.dev/v1"


@pytest.fixture
def idle(cluster):
    cluster.run("p", sh(f"echo mine > /tmp/file; {FOREVER}", env=[{"name": "A", "value": "1"}]))
    cluster.ready("p")
    return cluster


def test_kubectl_logs_takes_its_options(cluster):
    first = "echo first run; touch /s/again; exit 1"
    second = "seq 3; echo 4 > /dev/stderr; until [ -e /s/go ]; do sleep 0.05; done; printf end"
    app = sh(f"[ -e /s/again ] || {{ {first}; }}; {second}", volumeMounts=[mounted("s", "/s")])
    cluster.run("p", app, restartPolicy="OnFailure", volumes=[{"name": "s", "emptyDir": {}}])
    kubectl = cluster.kubectl
    eventually(lambda: cluster.logs("p") == "1\n2\n3\n4\n")
    assert kubectl("logs", "p", "--previous") == "first run\n"
    assert kubectl("logs", "p", "--since=1h", "--limit-bytes=3") == "1\n2"
    assert kubectl("logs", "p", "--since-time=2200-01-01T00:00:00Z") == ""
    assert re.fullmatch(r"\S+Z 3\n\S+Z 4\n", kubectl("logs", "p", "--tail=2", "--timestamps"))
    assert cluster.api.get(f"{cluster.pods}/p/log", container="../x").status == 400
    command = [*kubectl.command, "logs", "p", "-f", "--tail=1"]
    with subprocess.Popen(command, env=kubectl.env, stdout=subprocess.PIPE) as follower:
        assert follower.stdout.readline() == b"4\n"
        kubectl.run("exec", "p", "--", "touch", "/s/go")
        assert (follower.stdout.read(), follower.wait()) == (b"end", 0)
    cluster.phase("p", "Succeeded")
    assert cluster.logs("p", tailLines=2) == "4\nend"


def test_an_exec_has_the_containers_files_variables_and_processes(idle):
    eventually(lambda: idle.sh("p", "cat /tmp/file; echo $A") == "mine\n1\n")
    assert "sleep\0003600" in idle.sh("p", "cat /proc/[0-9]*/cmdline; true")
    script = "cat; echo oops >&2; sleep 3600 & exit 7"
    text = "0123456789\n" * 100_000
    done = idle.kubectl.run("exec", "-i", "p", "--", "sh", "-c", script, stdin=text)
    assert (done.returncode, done.stdout == text, done.stderr[:5]) == (7, True, "oops\n")
    missing = idle.kubectl.run("exec", "p", "--", "--bind")
    assert (missing.returncode, "not found" in missing.stderr) == (1, True)


def test_kubectl_exec_gives_a_terminal_that_follows_its_size(idle):
    master, slave = os.openpty()
    seen = bytearray()

    def resize(rows, columns):
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def shows(text, typing=b""):
        os.write(master, typing)
        while select.select([master], [], [], 0.1)[0]:
            seen.extend(os.read(master, 4096))
        return text in seen

    resize(31, 101)
    script = "trap 'exit 9' INT; tty; while read line; do stty size; done"
    command = [*idle.kubectl.command, "exec", "-it", "p", "--", "sh", "-c", script]
    kubectl = subprocess.Popen(command, env=idle.kubectl.env, stdin=slave, stdout=slave)
    try:
        eventually(lambda: shows(b"/dev/pts/0"))
        eventually(lambda: shows(b"31 101", b"\r"))
        resize(42, 120)
        kubectl.send_signal(signal.SIGWINCH)
        eventually(lambda: shows(b"42 120", b"\r"))
        os.write(master, b"\x03")
        assert kubectl.wait(DEADLINE) == 9
    finally:
        kubectl.kill()
        kubectl.wait()
        os.close(master)
        os.close(slave)


async def test_the_older_protocol_works_and_a_hang_up_kills_the_command(idle):
    marker = fresh_name()

    def exec_(client, script):
        query = {"command": ["sh", "-c", script], "stdout": True, "stdin": True}
        return client.websocket(f"{idle.pods}/p/exec", query, ["v4.channel.k8s.io"])

    async with Client(load_kubeconfig(idle.server.kubeconfig)) as client:
        async with exec_(client, "read word; printf $word; exit 5") as socket:
            await socket.send_bytes(b"\0hello\n")
            output, status = [each.data async for each in socket if len(each.data) > 1]
        assert output == b"\1hello"
        assert json.loads(status[1:])["details"]["causes"][0]["message"] == "5"
        async with exec_(client, f"trap '' HUP TERM; (sleep 3600; : {marker}) & wait"):
            await eventually_async(lambda: len(processes(marker)) == 2)
        await eventually_async(lambda: not processes(marker))


def test_users_make_sandboxes_of_their_own(cluster):
    def apiplane(*arguments):
        where = (f"--kubeconfig={cluster.server.kubeconfig}", f"--namespace={cluster.namespace}")
        done = run_apiplane(arguments[0], *where, *arguments[1:])
        return done.stdout + done.stderr

    marker = fresh_name()
    script = f"echo $(cat /d/note) $WHO; sleep 3600; : {marker}"
    spec = {
        "initContainers": [{"name": "i", "command": ["sh", "-c", "echo hello | tee /d/note"]}],
        "containers": [{"name": "c", "command": ["sh", "-c", script], "env": {"WHO": "$$"}}],
        "sharedDirs": ["/d"],
    }
    sandbox = cluster.create("Sandbox", "box", SANDBOXES, spec=spec)
    eventually(lambda: cluster.api.get(sandbox).ok().get("status", {}).get("phase") == "Running")
    eventually(lambda: apiplane("logs", "sandbox/box") == "hello $$\n")
    assert apiplane("logs", "sandbox/box", "-c", "i") == "hello\n"
    assert apiplane("exec", "sandbox/box", "--", "hostname") == "box\n"
    assert '"i" is not running' in apiplane("exec", "sandbox/box", "-c", "i", "--", "hostname")
    assert cluster.api.patch(sandbox, {"spec": {"sharedDirs": []}}).status == 422
    cluster.api.delete(sandbox).ok()
    eventually(lambda: not processes(marker))


def test_a_sandbox_is_no_way_into_a_pod(idle):
    (record,) = idle.kubectl.json("get", "sandboxes")["items"]
    assert "ask for pod/p" in idle.api.get(record, "log").json["message"]
    forged = record | {"metadata": {"name": "forged"}}
    assert idle.api.create(forged).status == 403
