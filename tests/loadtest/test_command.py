import json
import signal

import pytest

from apiplane.api.errors import SetupError
from apiplane.api.objects import encode
from apiplane.tether import Tethered
from apiserver.loadtest.objects import Objects, read_template
from tests.support.manifests import config_map, fresh_name, widget, widget_crd
from tests.support.processes import free_port
from tests.support.servers import APIPLANE, environment, run_apiplane, skip_settling
from tests.support.waiting import DEADLINE, eventually


def loadtest(server, *flags):
    return run_apiplane("loadtest", f"--kubeconfig={server.kubeconfig}", "--duration=0.5", *flags)


@pytest.mark.parametrize("peer", ["server", "reference"])
def test_a_custom_kind_from_a_template(peer, request, tmp_path):
    server = request.getfixturevalue(peer)
    api = server.api.within(server.api.create_namespace(fresh_name()))
    crd = widget_crd(group := f"{api.namespace}.example.com")
    api.install_crd(crd)
    skip_settling(api, crd)
    bystander = widget(group, "mine", size=3, mood="\N{PARROT}")
    bystander["metadata"]["finalizers"] = ["example.com/hold"]
    exported = api.create(bystander).ok()
    (tmp_path / "widget.json").write_text(json.dumps(exported))

    done = loadtest(server, f"--template={tmp_path}/widget.json", "--max-objects=20", "--json")

    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["passed"]
    assert report["events"] > 2 * report["writes"] > 0
    assert list(report["requests"]["create"]["latency_ms"]) == ["p50", "p90", "p99", "p99.9", "max"]
    assert api.list(bystander).ok()["items"] == [exported]


def test_the_rate_is_a_ceiling(server, namespace):
    report = json.loads(loadtest(server, "-n", namespace, "--rate=20", "--json").stdout)
    assert 0 < report["writes"] <= 1 + 20 * (report["seconds"] + 0.01)


def test_an_interrupted_run_is_checked_and_removed(server, api, tmp_path):
    flags = [f"--kubeconfig={server.kubeconfig}", f"--namespace={api.namespace}", "--duration=600"]
    process = Tethered([*APIPLANE, "loadtest", *flags], tmp_path / "log", env=environment())
    try:
        eventually(lambda: len(api.list(config_map("")).ok()["items"]) > 20)
        process.send_signal(signal.SIGINT)
        assert process.wait(DEADLINE) == 130
    finally:
        process.stop(0)
    assert "PASSED" in (tmp_path / "log").read_text()
    assert api.list(config_map("")).ok()["items"] == []


def test_what_stops_a_run_from_starting_gets_one_line(server, tmp_path):
    closed = tmp_path / "closed"
    closed.write_text(server.kubeconfig.read_text().replace(server.url, f"127.0.0.1:{free_port()}"))
    for flag, message in [
        ("--namespace=absent", '"absent" not found'),
        (f"--kubeconfig={closed}", "cannot connect"),
    ]:
        done = loadtest(server, flag)
        assert done.returncode == 1
        [line] = done.stderr.splitlines()
        assert message in line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds 0 manifests"),
        ("a: 1\n---\nb: 2", "holds 2 manifests"),
        ("kind: Thing", "apiVersion"),
        ("{apiVersion: v1, kind: Thing, metadata: {labels: [a]}}", "metadata.labels"),
        ("a: [", "not a manifest"),
    ],
)
def test_a_broken_template_is_explained(tmp_path, text, message):
    (tmp_path / "template").write_text(text)
    with pytest.raises(SetupError, match=message):
        read_template(tmp_path / "template")


@pytest.mark.parametrize("template", [None, widget("example.com", "a", size=1)])
def test_objects_are_padded_to_the_size(template):
    objects = Objects(template, 5000)
    assert len(encode(objects.new(objects.end_marker))) == pytest.approx(5000, abs=1)
