import kr8s.asyncio
import pytest
from kr8s.asyncio.objects import Deployment, Pod, new_class

from tests.ecosystem.samples import pod, workload
from tests.support.manifests import widget
from tests.support.waiting import DEADLINE, eventually_async


@pytest.fixture
async def client(server, namespace):
    return await kr8s.asyncio.api(kubeconfig=str(server.kubeconfig), namespace=namespace)


async def test_a_pod_is_awaited_read_and_entered(client):
    www = await Pod(pod("www"), api=client)
    await www.create()
    await www.wait("condition=Ready", timeout=DEADLINE)
    assert await anext(www.logs(follow=True)) == "started one"
    done = await www.exec(["sh", "-c", "echo out; echo err >&2; exit 3"], check=False)
    assert (done.stdout, done.stderr, done.returncode) == (b"out\n", b"err\n", 3)
    await www.delete()
    await www.wait("delete", timeout=DEADLINE)


async def test_a_deployment_is_scaled(client):
    web = await Deployment(workload("Deployment", "web", replicas=0), api=client)
    await web.create()
    await web.scale(1)
    (only,) = await eventually_async(web.pods)
    assert only.labels["app"] == "web"


async def test_custom_objects(client, group):
    knob = await new_class("Widget", f"{group}/v1")(widget(group, "knob", size=1), api=client)
    await knob.create()
    await knob.label(tier="dev")
    await knob.patch({"status": {"turned": True}}, subresource="status")
    (found,) = [each async for each in client.get("wd", label_selector="tier=dev")]
    assert (found.spec.colour, found.status.turned) == ("grey", True)
    await knob.delete()
    assert not await knob.exists()
