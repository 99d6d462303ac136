"""What a process under bubblewrap can see and do."""

import os
from contextlib import ExitStack, asynccontextmanager

import pytest

from aggregator.servers.runner.sandbox.containers import OWNER, Host, Layout, Mount, pipe
from aggregator.servers.runner.sandbox.descriptors import read_all
from aggregator.servers.runner.sandbox.steps import NOWHERE, SandboxError
from aggregator.servers.runner.sandbox.view import SHOWN, View
from aggregator.servers.runner.volumes import remove


@pytest.fixture
def volume(tmp_path):
    (folder := tmp_path / "volume").mkdir()
    os.chown(folder, *OWNER)
    return folder


@pytest.fixture
def shell(bubblewrap):
    """`async with shell(**layout) as sh: output = await sh("script")`"""

    @asynccontextmanager
    async def enter(view=None, **layout):
        async def sh(script):
            with ExitStack() as stack:
                output, theirs = pipe(stack)
                streams = (NOWHERE, theirs.fileno(), theirs.fileno())
                async with container.start(["sh", "-c", script], streams):
                    theirs.close()
                    return (await read_all(output.fileno())).decode()

        host = Host(bubblewrap, view or View([]))
        async with host.sandbox("box") as sandbox, sandbox.container(Layout(**layout)) as container:
            yield sh

    return enter


async def test_a_process_has_no_privileges_network_or_view_of_the_host(shell, tmp_path):
    async with shell(environment={"GIVEN": "yes"}) as sh:
        status = dict(line.split(":\t") for line in (await sh("cat /proc/$$/status")).splitlines())
        assert {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd")} == {0}
        # Signals from 32 on are the C library's own, which make leaves ignored.
        assert int(status["SigIgn"], 16) % 2**31 == 0
        assert status["NoNewPrivs"] == "1"
        names = {line.partition("=")[0] for line in (await sh("env")).splitlines()}
        assert names - {"PWD", "SHLVL", "_"} == {"GIVEN", "HOME", "HOSTNAME", "PATH"}
        assert await sh("tail -n +3 /proc/net/dev | cut -d: -f1 | tr -d ' '") == "lo\n"
        assert len((await sh("echo /proc/[0-9]*")).split()) == 3
        assert await sh("ls /proc/$$/fd") == "0\n1\n2\n"
        assert (
            await sh(f"for p in {tmp_path} /etc/shadow /home; do test -e $p && echo $p; done") == ""
        )
        assert "Read-only" in await sh("touch /usr/bin/new")
        assert "not permitted" in await sh("chmod 666 /dev/null")


async def test_a_volume_can_be_anywhere_and_the_system_stays_read_only(shell, volume):
    places = ["/usr/share/www/html", "/etc/app", "/--bind", "/a b/$(c)\n", "/sbin"]
    async with shell(mounts=[Mount(volume, place) for place in places]) as sh:
        for place in places:
            assert await sh(f"echo x >> '{place}/file'") == ""
        assert (await sh("touch /usr/new /usr/share/new")).count("Read-only") == 2
    assert (volume / "file").read_text() == "x\n" * len(places)
    assert (volume / "file").stat().st_uid == OWNER[0] != 0


async def test_secrets_under_a_system_directory_are_left_out(shell, tmp_path):
    system = tmp_path / "system"
    for name in ("tool", "data/key", "conf/kubeconfig", "conf/plain", "closed/kubeconfig"):
        (system / name).parent.mkdir(parents=True, exist_ok=True)
        (system / name).write_text(name)
    (system / "closed").chmod(0o700)
    (system / "link").symlink_to("data")
    hidden = [system / "link", system / "conf/kubeconfig", system / "closed/kubeconfig"]
    async with shell(View(hidden, [*SHOWN, system])) as sh:
        seen = await sh(f"cd {system} && find . ! -type l | sort")
        assert seen.split() == [".", "./conf", "./conf/plain", "./tool"]


@pytest.mark.parametrize("part", ["link", "link/inner", "folder/../.."])
async def test_a_sub_path_cannot_leave_its_volume(shell, volume, tmp_path, part):
    (volume / "link").symlink_to(tmp_path)
    with pytest.raises(SandboxError, match="symbolic link"):
        async with shell(mounts=[Mount(volume, "/data", part=part)]):
            pass
    assert list(tmp_path.iterdir()) == [volume]


@pytest.mark.parametrize("prefix", ["", "/oldroot", "/../..", "/proc/1/root"])
async def test_a_link_in_a_mount_path_does_not_lead_to_the_host(shell, volume, tmp_path, prefix):
    (volume / "link").symlink_to(f"{prefix}{tmp_path}")
    with pytest.raises(SandboxError, match="/data/link"):
        async with shell(mounts=[Mount(volume, "/data"), Mount(volume, "/data/link/made")]):
            pass
    assert list(tmp_path.iterdir()) == [volume]


@pytest.mark.parametrize(
    "path", ["/a\0b", "/a" * 100_000, "/proc/new", "/dev/null/x"], ids=range(4)
)
async def test_an_impossible_path_is_refused(shell, volume, path):
    with pytest.raises(SandboxError):
        async with shell(mounts=[Mount(volume, path)]):
            pass


async def test_whatever_a_container_leaves_can_be_removed(shell, volume, tmp_path):
    (tmp_path / "kept").write_text("")
    async with shell(mounts=[Mount(volume, "/v")], directory="/v", user=(7, 8)) as sh:
        script = f"ln -s {tmp_path} out; mkdir -p {'d/' * 1500}; chmod 0 d .; id -u; id -g"
        assert await sh(script) == "7\n8\n"
    await remove(volume)
    assert list(tmp_path.iterdir()) == [tmp_path / "kept"]


async def test_a_missing_or_refused_sandbox_comes_with_advice(tmp_path):
    assert "install" in await Host(None, View([])).problem()
    (refusing := tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: not allowed' >&2; exit 1")
    refusing.chmod(0o755)
    problem = await Host(refusing, View([])).problem()
    assert "bwrap: not allowed" in problem
    assert "user namespaces" in problem
