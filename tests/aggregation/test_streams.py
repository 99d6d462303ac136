"""Logs and exec through the main server, over each transport."""

import contextlib
import fcntl
import json
import os
import pty
import random
import select
import signal
import struct
import subprocess
import termios

import aiohttp
import pytest

from tests.support.servers import APIPLANE, environment, run_apiplane
from tests.support.waiting import DEADLINE, eventually, eventually_async

V4, V5 = "v4.channel.k8s.io", "v5.channel.k8s.io"


@pytest.fixture
def polly(extension, api):
    return api.create(extension.manifest("polly", phrase="hello")).ok()


@pytest.fixture
def count(extension, api):
    """How often the extension did something to an object."""
    counter = api.create(extension.manifest("counter", phrase="counts")).ok()
    return lambda what, obj: api.get(counter, "log").ok().get(f"{what} {obj['metadata']['uid']}", 0)


@pytest.fixture
def target(extension, server, namespace, polly):
    return [f"parrot.{extension.group}/polly", "-n", namespace, f"--kubeconfig={server.kubeconfig}"]


@contextlib.contextmanager
def started(*arguments, **options):
    with subprocess.Popen([*APIPLANE, *arguments], env=environment(), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.asynccontextmanager
async def connected(api, obj, query, protocol=V5):
    async with (
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {api.token}"}) as session,
        session.ws_connect(
            f"{api.url}{api.path(obj, 'exec')}?{query}", protocols=[protocol], ssl=api.tls
        ) as socket,
    ):
        yield socket


def test_logs_prints_the_text(target):
    done = run_apiplane("logs", *target, "--tail=3")
    assert (done.returncode, done.stdout, done.stderr) == (0, "hello 3\n", "")


def test_following_lasts_until_the_caller_leaves(target, polly, count):
    with started("logs", "-f", *target, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"hello\n"
        assert count("ended", polly) == 0
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE) == 130
    eventually(lambda: count("ended", polly) == 1)


def test_a_handler_can_refuse_and_its_crash_stays_in_its_log(extension, api):
    shy = api.create(extension.manifest("shy", phrase="refuse")).ok()
    refused = api.get(shy, "log", follow=True)
    assert (refused.status, refused.json["message"]) == (400, "it will not talk")
    assert "tailLines" in api.get(shy, "log", tailLines="-1").json["message"]
    crashed = api.get(api.create(extension.manifest("ill", phrase="crash")).ok(), "log")
    assert crashed.status == 500
    assert b"secret" not in crashed.body
    assert "a secret" in extension.output


def test_a_reader_that_stalls_holds_the_handler_back(extension, api, count):
    loud = api.create(extension.manifest("loud", phrase="flood")).ok()

    def stalled_at():
        samples = {count("sent", loud) for _ in range(20)}
        assert max(samples) < 200_000_000, "the text piles up somewhere"
        return len(samples) == 1 and samples.pop()

    with api.stream(api.path(loud, "log"), follow=True) as response:
        sent = eventually(stalled_at)
        assert len(response.read(sent + 1_000_000)) == sent + 1_000_000
    eventually(lambda: count("ended", loud) == 1)


def test_exec_passes_words_and_returns_streams_and_code(target):
    words = ["a b", "--tty", "ü&=%", ""]
    done = run_apiplane("exec", *target, "--", "exit", "7", *words)
    assert (done.returncode, json.loads(done.stdout), done.stderr) == (7, words, "oops")


def test_exec_streams_a_file_to_its_end(target, tmp_path):
    data = random.Random(1).randbytes(5_000_000)
    (tmp_path / "input").write_bytes(data)
    with (
        (tmp_path / "input").open("rb") as file,
        started("exec", "-i", *target, "--", "cat", stdin=file, stdout=subprocess.PIPE) as process,
    ):
        assert process.stdout.read() == data
        assert process.wait(DEADLINE) == 0


def test_exec_ends_though_its_input_stays_open(target):
    streams = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started("exec", "-i", *target, "--", "juggle", **streams) as process:
        assert process.stderr.read() == b"Error: there is no such trick\n"
        assert process.wait(DEADLINE) == 1


def test_exec_on_a_terminal(target):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)

    def resize(width, height):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", height, width, 0, 0))

    def read_size():
        text = b""
        while not text.endswith(b">"):
            text += os.read(ours, 1)
        return text

    resize(100, 40)
    with (
        open(ours, "rb"),
        open(theirs, "rb"),
        started("exec", "-it", *target, "--", "sizes", stdin=theirs, stdout=theirs) as process,
    ):
        assert read_size() == b"<100x40 True>"
        assert not termios.tcgetattr(theirs)[3] & (termios.ECHO | termios.ICANON)
        resize(1, 2)
        process.send_signal(signal.SIGWINCH)
        assert read_size() == b"<1x2 True>"
        assert process.wait(DEADLINE) == 0
        assert termios.tcgetattr(theirs) == before


async def test_v4_sends_only_the_streams_asked_for(api, polly):
    async with connected(api, polly, "command=exit&command=3&stdout=1", V4) as socket:
        assert socket.protocol == V4
        output, status = [message.data async for message in socket]
    assert output == b"\x01[]"
    assert status[0] == 3
    assert json.loads(status[1:])["details"]["causes"] == [{"reason": "ExitCode", "message": "3"}]


async def test_hanging_up_cancels_the_command(api, polly, count):
    async with connected(api, polly, "command=wait&stdout=true") as socket:
        assert await socket.receive_bytes() == b"\x01waiting\n"
    await eventually_async(lambda: count("ended", polly) == 1)


async def test_a_refused_exec_is_an_http_error_and_runs_nothing(extension, api, polly, count):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        async with connected(api, extension.manifest("nobody"), "command=cat"):
            pass
    assert refusal.value.status == 404
    plain = api.post(api.path(polly, "exec"), b"", command="cat")
    assert (plain.status, "WebSocket" in plain.json["message"]) == (400, True)
    assert count("ran", polly) == 0


def test_a_hang_up_is_noticed_behind_input_that_is_not_read(target, polly, count):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with started("exec", "-i", *target, "--", "wait", **streams) as process:
        assert process.stdout.readline() == b"waiting\n"
        os.set_blocking(process.stdin.fileno(), False)
        # A write gives None once every buffer on the way is full.
        while process.stdin.write(bytes(65536)) or select.select([], [process.stdin], [], 0.3)[1]:
            pass
    eventually(lambda: count("ended", polly) == 1)
