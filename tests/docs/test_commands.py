"""The commands in the README and the docs, run as written: each page in one shell, in order.

| A block that opens with | is                                               |
| ```sh                   | typed                                            |
| ```sh not run: REASON   | left out                                         |
| ```yaml title="FILE"    | saved as that file, whatever its language        |
| ```text, right after sh | among what those commands print                  |

A page gets a folder that stands for the checkout, and a server with KUBECONFIG set to it. A reader
gives `apiplane serve` a terminal of its own; here it replaces the server and returns when ready.
Other targets of make than `run` are only looked up.
"""

import os
import re
import shlex
import shutil
import sys
from typing import NamedTuple

import pytest

from apiplane.tether import Tethered
from apiserver.host import programs
from tests.support.inner_pytest import pytest_environment
from tests.support.processes import free_port, installed
from tests.support.servers import APIPLANE, ROOT
from tests.support.waiting import DEADLINE

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
STARTS_A_SERVER = re.compile(r"^(\S*apiplane serve|make run)", re.MULTILINE)
STEP = "=== the next commands"

_APIPLANE = f"""
[ "$1" = serve ] || exec {shlex.join(APIPLANE)} "$@"
cd "$HOME"
if [ -f pid ]; then kill "$(cat pid)"; while [ -f pid ]; do sleep 0.05; done; fi
: > served
(
  (cd "$OLDPWD" && exec {shlex.join(APIPLANE)} "$@") & echo $! > pid
  wait; rm pid; echo "the server has ended"
) >> served 2>&1 &
until grep -q "is ready at\\|the server has ended" served; do sleep 0.05; done
cat served; grep -q "is ready at" served
"""
TOOLS = {
    "apiplane": _APIPLANE,
    "kubectl-apiplane": "exec python -c 'from apiserver.cli import *; kubectl_plugin()' \"$@\"",
    "python": f'exec {shlex.quote(sys.executable)} "$@"',
    "pytest": 'exec python -m pytest -p apiplane.testing.plugin "$@"',
    "pip": "exit 1",
    "docker": "echo 'open this block with: sh not run: needs Docker' >&2; exit 1",
    "make": f'[ "$1" = run ] || set -- --dry-run "$@"; exec {shutil.which("make")} "$@"',
}


class Script(NamedTuple):
    lines: list[str]
    expected: list[list[str]]
    """For each block of commands."""


def read_script(page):
    text, script, commands_end = page.read_text(), Script([], []), None
    for block in BLOCK.finditer(text):
        language, notes, content = block.groups()
        if title := re.search(r'title="(.+?)"', notes):
            script.lines.append(f"printf %s {shlex.quote(content)} > {shlex.quote(title[1])}")
        elif language == "sh" and not notes:
            if not script.expected and not STARTS_A_SERVER.search(content):
                script.lines.append("apiplane serve")
            script.lines.extend((f"echo {STEP}", content))
            script.expected.append([])
            commands_end = block.end()
        elif language == "text" and commands_end and text[commands_end : block.start()].isspace():
            script.expected[-1].extend(content.splitlines())
    return script


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    tools = folder / ".venv" / "bin"
    tools.mkdir(parents=True)
    shutil.copytree(ROOT / "examples", folder / "examples")
    for file in (ROOT / "Makefile", ROOT / "pyproject.toml", *ROOT.glob("requirements*.txt")):
        shutil.copy(file, folder)
    for name, body in TOOLS.items():
        (tools / name).write_text(f"#!/bin/sh\n{body}\n")
        (tools / name).chmod(0o700)
    (tools / "kubectl").symlink_to(installed(programs.KUBECTL))
    (folder / ".venv" / "runtime").touch()
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if read_script(page).expected], ids=lambda page: page.name
)
def test_the_commands_work_as_written(page, checkout, tmp_path):
    script, log = read_script(page), tmp_path / "output"
    env = pytest_environment(
        # Otherwise `make test ARGS=...` would pass those on to `make run`.
        MAKEFLAGS="",
        ARGS="",
        PATH=f"{checkout / '.venv' / 'bin'}{os.pathsep}{os.environ['PATH']}",
        KUBECONFIG=str(checkout / ".data" / "admin.kubeconfig"),
        APIPLANE_SECURE_PORT=str(free_port()),
        XDG_CACHE_HOME=os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"),
        HOME=str(tmp_path),
    )
    failure = """trap 'echo "FAILED: $BASH_COMMAND"' ERR"""
    command = ["bash", "-e", "-o", "pipefail", "-c", "\n".join((failure, *script.lines))]
    shell = Tethered(command, log, cwd=checkout, env=env)
    try:
        assert shell.wait(2 * DEADLINE) == 0
    finally:
        shell.stop(0)
        print(log.read_text())
    for lines, printed in zip(script.expected, log.read_text().split(STEP)[1:], strict=True):
        assert [line for line in lines if line not in printed] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_commands_are_left_out_without_a_reason(page):
    for language, notes, _ in BLOCK.findall(page.read_text()):
        assert language not in ("bash", "shell", "zsh"), "open the block with ```sh"
        if language == "sh":
            assert re.fullmatch(r'| not run: \S.*| title=".+"', notes)
