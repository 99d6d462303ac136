"""docs/tutorial.md, followed to the letter.

A block with a title is a file, `sh` is typed, and `text` is among what the last commands printed.
"""

import os
import re
import shlex
import sys

from apiplane.tether import Tethered
from tests.support.servers import APIPLANE, ROOT, environment
from tests.support.waiting import DEADLINE

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
STEP = "=== the next commands"


def test_the_tutorial_works_as_written(tmp_path, kubectl):
    script, expected = ["set -e"], []
    for language, title, content in BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if title:
            script.append(f"printf %s {shlex.quote(content)} > {title}")
        elif language == "sh":
            script += [f"echo {STEP}", content]
            expected.append([])
        else:
            expected[-1] += content.splitlines()

    tools, folder, log = tmp_path / "bin", tmp_path / "empty", tmp_path / "output"
    tools.mkdir()
    folder.mkdir()
    commands = {"python": [sys.executable], "apiplane": APIPLANE, "kubectl": kubectl.command[:1]}
    for name, command in commands.items():
        (tools / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (tools / name).chmod(0o700)
    env = environment(
        PATH=f"{tools}{os.pathsep}{os.environ['PATH']}",
        KUBECONFIG=kubectl.command[1].removeprefix("--kubeconfig="),
        HOME=str(tmp_path),
    )
    shell = Tethered(["sh", "-c", "\n".join(script)], log, cwd=folder, env=env)
    try:
        assert shell.wait(2 * DEADLINE) == 0, log.read_text()
    finally:
        shell.stop(0)
    for lines, printed in zip(expected, log.read_text().split(STEP)[1:], strict=True):
        assert lines
        assert [line for line in lines if line not in printed] == [], printed
