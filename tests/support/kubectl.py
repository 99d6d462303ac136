"""Stock kubectl, bound to one server."""

import json
import os
import subprocess

from apiserver.host import programs
from tests.support.processes import installed
from tests.support.waiting import DEADLINE


class Kubectl:
    """`kubectl("get", "ns")` asserts success and gives the output; `run` leaves that to you.

    `stdin` is text, or a JSON value. `command` and `env` are there for Popen.
    """

    def __init__(self, kubeconfig, home, namespace=None):
        self.command = [
            str(installed(programs.KUBECTL)),
            f"--kubeconfig={kubeconfig}",
            f"--cache-dir={home / 'cache'}",
            *([f"--namespace={namespace}"] if namespace else []),
        ]
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home)}

    def __call__(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, f"kubectl {arguments}: {done.stderr}"
        return done.stdout

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--output=json", **options))

    def run(self, *arguments, stdin="", env=None):
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            input=stdin if isinstance(stdin, str) else json.dumps(stdin),
            env=self.env | (env or {}),
            capture_output=True,
            text=True,
            timeout=DEADLINE,
        )
