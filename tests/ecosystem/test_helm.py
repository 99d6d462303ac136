import json
import subprocess
from pathlib import Path

import pytest

from apiserver.host.programs import Program
from tests.support.processes import installed
from tests.support.waiting import DEADLINE, eventually

HELM = Program("helm", "kubernetes-helm ==4.2.0")
CHART = Path(__file__).with_name("chart")


@pytest.fixture
def helm(client_env, namespace):
    def run(*arguments, succeeds=True):
        command = [installed(HELM), f"--namespace={namespace}", *arguments]
        done = subprocess.run(
            command, env=client_env, capture_output=True, text=True, timeout=DEADLINE
        )
        assert (done.returncode == 0) == succeeds, done.stderr
        return done.stdout if succeeds else done.stderr

    return run


# Helm 4 applies on the server. Without that it sends three-way patches, as Helm 3 does.
@pytest.mark.parametrize("server_side", ["true", "false"])
def test_a_release_is_installed_upgraded_rolled_back_and_removed(
    helm, api, kubectl, namespace, server_side
):
    def deployed(version, teeth):
        assert api.get(gear).ok()["spec"] == {"teeth": teeth}
        assert api.get(deployment).ok()["status"]["updatedReplicas"] == 1
        eventually(lambda: kubectl("logs", "--selector=app=web") == f"started {version}\n")

    gear = f"/apis/shop.example.com/v1/namespaces/{namespace}/gears/main"
    deployment = f"/apis/apps/v1/namespaces/{namespace}/deployments/web"
    extra = f"/api/v1/namespaces/{namespace}/configmaps/extra"
    flags = ("--wait", f"--server-side={server_side}")

    helm("install", "shop", CHART, *flags)
    deployed("one", 12)
    home = api.get(f"/api/v1/namespaces/{namespace}").ok()["metadata"]["uid"]
    assert api.get(extra).ok()["data"] == {"home": home}

    helm("upgrade", "shop", CHART, "--set=version=two,teeth=20,extra=false", *flags)
    deployed("two", 20)
    assert kubectl("logs", "job/migrate") == "migrated to two\n"
    assert api.get(extra).status == 404

    refusal = helm("upgrade", "shop", CHART, "--set=teeth=2", "--no-hooks", succeeds=False)
    assert "spec.teeth" in refusal

    helm("rollback", "shop", "1", *flags)
    deployed("one", 12)
    assert api.get(extra).status == 200
    history = json.loads(helm("history", "shop", "--output=json"))
    assert [each["status"] for each in history][-2:] == ["failed", "deployed"]

    helm("uninstall", "shop", "--wait", "--cascade=foreground")
    assert kubectl.json("get", "gears,deployments,replicasets,services,secrets")["items"] == []
