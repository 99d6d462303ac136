"""docker-compose.yml as a project of its own, on a port of its own."""

import asyncio
import json
import os
import shutil
import subprocess

from apiplane.client import load_kubeconfig
from apiplane.client.login import Login
from tests.support.api import Api
from tests.support.manifests import fresh_name
from tests.support.processes import free_port
from tests.support.servers import ROOT

LONGEST_STEP = 900
"""Seconds. The first one builds the image."""
EXTRA_NAME = "api.example.com"
PARROTS = "examples/compose/parrots.yml"


def has_engine():
    return bool(shutil.which("docker")) and all(
        subprocess.run(["docker", *command], capture_output=True, timeout=60).returncode == 0
        for command in (["info"], ["compose", "version"])
    )


class Stack:
    """`stack("ps")` runs `docker compose ps`, asserts success and gives the output as bytes."""

    def __init__(self, folder):
        self.name, self.port = f"apiplane-{fresh_name()}", free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.kubeconfig = folder / "kubeconfig"
        self._env = os.environ | {
            "COMPOSE_PROJECT_NAME": self.name,
            "APIPLANE_ADDRESS": "127.0.0.1",
            "APIPLANE_HOST": "",
            "APIPLANE_PORT": str(self.port),
            "APIPLANE_TLS_SAN": EXTRA_NAME,
        }

    def __call__(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, (
            f"{arguments}: {(done.stdout + done.stderr)[-3000:].decode()}\n"
            + self.run("logs", "--tail=15").stdout.decode()
        )
        return done.stdout

    def run(self, *arguments, adding=None, stdin=b""):
        files = ["docker-compose.yml", *([adding] if adding else [])]
        return self._docker(
            "compose", *(f"--file={file}" for file in files), *arguments, stdin=stdin
        )

    def start(self):
        self("up", "--wait")
        self.kubeconfig.write_bytes(self("exec", "-T", "apiserver-1", "apiplane", "kubeconfig"))
        login = Login(load_kubeconfig(self.kubeconfig))
        self.api = Api(self.url, asyncio.run(login.proof()).tls)

    def remove(self):
        self(
            "--profile=loadtest",
            "down",
            "--volumes",
            "--remove-orphans",
            "--timeout=1",
            adding=PARROTS,
        )
        self._docker("image", "rm", f"{self.name}:local")

    def containers(self):
        """What `docker inspect` says, by service."""
        found = json.loads(self._docker("inspect", *self("ps", "--all", "--quiet").split()).stdout)
        return {each["Config"]["Labels"]["com.docker.compose.service"]: each for each in found}

    def is_healthy(self):
        checks = (each["State"]["Health"] for each in self.containers().values())
        return all(each["Status"] == "healthy" and not each["FailingStreak"] for each in checks)

    def etcd_leader(self):
        asked = ("etcdctl", "endpoint", "status", "--cluster", "--write-out=json")
        for member in json.loads(self("exec", "-T", "etcd-1", *asked)):
            if member["Status"]["leader"] == member["Status"]["header"]["member_id"]:
                return member["Endpoint"].removeprefix("https://").partition(":")[0]
        return None

    def _docker(self, *arguments, stdin=b""):
        return subprocess.run(
            ["docker", *arguments],
            cwd=ROOT,
            env=self._env,
            input=stdin,
            capture_output=True,
            timeout=LONGEST_STEP,
        )
