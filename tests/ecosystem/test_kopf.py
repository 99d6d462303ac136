import sys
from pathlib import Path

from tests.support.manifests import config_map, widget
from tests.support.processes import Service
from tests.support.waiting import eventually

OPERATOR = Path(__file__).with_name("painter.py")


def test_an_operator_creates_updates_and_finalizes(api, group, namespace, client_env, tmp_path):
    def reasons():
        events = api.get(f"/api/v1/namespaces/{namespace}/events").ok()["items"]
        return {event["reason"] for event in events}

    knob, child = widget(group, "knob", size=1), config_map("knob")
    command = [sys.executable, "-m", "kopf", "run", f"--namespace={namespace}", OPERATOR]
    operator = Service(command, tmp_path / "kopf.log", env=client_env | {"GROUP": group}).launch()
    try:
        api.create(knob).ok()
        eventually(lambda: api.get(knob).ok().get("status", {}).get("paint") == {"coats": 1})
        eventually(lambda: "Painted" in reasons())
        eventually(lambda: "last-handled" in str(api.get(knob).ok()["metadata"].get("annotations")))

        api.patch(knob, {"spec": {"colour": "red"}}).ok()
        eventually(lambda: api.get(child).ok()["data"] == {"colour": "red", "under": "grey"})

        assert api.delete(knob).ok()["metadata"]["finalizers"]
        eventually(lambda: api.get(knob).status == api.get(child).status == 404)
        assert api.get(config_map("knob-was-here")).status == 200
        assert operator.stop() == 0
    finally:
        operator.kill()
    assert "[ERROR" not in operator.output
