"""What apiplane promises of webhooks and policies beyond kube-apiserver's answers."""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.support.admission import (
    ALLOW,
    add,
    binding,
    configuration,
    hook,
    patching,
    policy,
    rule,
)
from tests.support.manifests import config_map
from tests.support.processes import free_port
from tests.support.servers import run_apiplane
from tests.support.waiting import DEADLINE, eventually
from tests.support.webhooks import webhook

SETTINGS = config_map("a", x="1")


@pytest.fixture
def hooked(tmp_path, namespace):
    with webhook(tmp_path, lambda request: ALLOW, [f"hook.{namespace}.svc"]) as server:
        yield server


@pytest.fixture
def install(api):
    created = []
    yield lambda *manifests: created.extend(api.create(each).ok() for each in manifests)
    for manifest in created:
        api.delete(manifest)


@pytest.fixture
def register(install, hooked, namespace):
    def register(phase, *rules, names="a", client_config=None, **fields):
        target = client_config or hooked.client_config
        hooks = [hook(name, target, namespace, *rules, **fields) for name in names]
        install(configuration(phase, namespace, *hooks))

    return register


@pytest.fixture
def released():
    """For a webhook to hang on."""
    event = threading.Event()
    yield event
    event.set()


def test_hanging_webhooks_that_fail_open_leave_time_for_the_write(api, hooked, register, released):
    hooked.answer = lambda request: released.wait(DEADLINE) and ALLOW
    # Their timeouts add up to more than the server gives a request.
    register("Mutating", names="abc", failurePolicy="Ignore", timeoutSeconds=30)
    assert api.create(SETTINGS, timeout="1s").status == 201


def test_a_hanging_webhook_that_fails_closed_times_out(api, hooked, register, released):
    hooked.answer = lambda request: released.wait(DEADLINE) and ALLOW
    register("Validating", timeoutSeconds=1)
    refused = api.create(SETTINGS)
    assert refused.status == 500
    assert '"a.example.com": it did not answer in 1 s' in refused.json["message"]


def test_a_removal_takes_effect(api, hooked, register):
    hooked.answer = lambda _: patching(
        {"op": "remove", "path": "/data/x"}, {"op": "remove", "path": "/metadata/labels"}
    )
    register("Mutating")
    labelled = config_map("a", x="1", y="2") | {"metadata": {"name": "a", "labels": {"b": "c"}}}
    for write in (api.create, api.update, partial(api.apply, force=True)):
        write(labelled).ok()
        stored = api.get(labelled).ok()
        assert (stored["data"], stored["metadata"].get("labels")) == ({"y": "2"}, None)


def test_a_patch_cannot_expand_without_bound(api, hooked, register):
    copies = [{"op": "copy", "from": "/data", "path": f"/data/{n}"} for n in range(100)]
    hooked.answer = lambda _: patching(*copies)
    register("Mutating")
    assert "cannot be used" in api.create(SETTINGS).json["message"]


def test_an_object_stays_at_the_path_that_was_authorized(api, hooked, register):
    hooked.answer = lambda _: patching(add("/metadata/name", "other"))
    register("Mutating")
    assert api.apply(SETTINGS).status == 400
    assert api.list(SETTINGS).ok()["items"] == []


def test_validating_webhooks_are_called_side_by_side(api, hooked, register):
    together = threading.Barrier(3, timeout=DEADLINE)
    hooked.answer = lambda request: {"allowed": together.wait() >= 0}
    register("Validating", names="abc", timeoutSeconds=30)
    assert api.create(SETTINGS).status == 201


def test_a_create_that_is_planned_again_asks_no_webhook_twice(api, namespace, hooked, register):
    def unsettle(request):
        label = {"metadata": {"labels": {"review": request["uid"]}}}
        return {"allowed": api.patch(f"/api/v1/namespaces/{namespace}", label).status == 200}

    hooked.answer = unsettle
    register("Mutating")
    register("Validating")
    created = api.create(SETTINGS | {"metadata": {"generateName": "g-"}}).ok()["metadata"]
    _, seen = (review["request"]["object"]["metadata"] for review in hooked.reviews)
    assert (seen["name"], seen["uid"]) == (created["name"], created["uid"])


def test_a_slow_webhook_does_not_hold_up_other_writers(api, hooked, register, released):
    def answer(request):
        if len(hooked.reviews) == 1:
            # The write is planned again, and has the object to itself when it next asks.
            api.patch(SETTINGS, {"data": {"x": "2"}}).ok()
        return ALLOW if len(hooked.reviews) == 1 else released.wait(DEADLINE) and ALLOW

    api.create(SETTINGS).ok()
    hooked.answer = answer
    slow = [{"name": "slow", "expression": "has(object.data.slow)"}]
    register("Validating", matchConditions=slow, timeoutSeconds=30)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.patch, SETTINGS, {"data": {"slow": "1"}})
        eventually(lambda: len(hooked.reviews) == 2)
        api.patch(SETTINGS, {"data": {"x": "3"}}).ok()
        released.set()
        assert waiting.result().ok()["data"] == {"x": "3", "slow": "1"}
    assert hooked.reviews[-1]["request"]["oldObject"]["data"] == {"x": "3"}


def test_a_webhook_behind_a_service(api, namespace, hooked, register):
    spec = {"type": "ExternalName", "externalName": "localhost"}
    api.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "hook"}, "spec": spec})
    service = {"namespace": namespace, "name": "hook", "port": hooked.port}
    client_config = {"service": service, "caBundle": hooked.client_config["caBundle"]}
    register("Validating", client_config=client_config)
    api.create(SETTINGS).ok()
    assert len(hooked.reviews) == 1


def test_a_webhook_must_prove_who_it_is(api, server, hooked, register):
    other = base64.b64encode(server.credentials.cluster_ca.cert_pem).decode()
    register("Validating", client_config=hooked.client_config | {"caBundle": other})
    assert (api.create(SETTINGS).status, hooked.reviews) == (500, [])


def test_exec_on_an_extension_is_admitted(api, server, hooked, register, start_extension):
    extension = start_extension(server, "grpc")
    api.create(extension.manifest("polly")).ok()
    register("Mutating", rule("parrots/exec", operations=["CONNECT"]))
    target = [f"--kubeconfig={server.kubeconfig}", "-n", api.namespace]
    command = ["exec", *target, f"parrot.{extension.group}/polly", "--", "exit", "1"]
    hooked.answer = lambda _: patching(add("/command", ["exit", "7"]))
    assert run_apiplane(*command).returncode == 7
    hooked.answer = lambda _: {"allowed": False, "status": {"message": "not here"}}
    assert "not here" in run_apiplane(*command).stderr


def test_a_policy_reports_its_generation_and_its_type_errors(api, namespace, install):
    rules = [rule("deployments", groups=["apps"], versions=["v1"])]
    checks = ["object.spec.replicas <= variables.most", "object.replicas > 1"]
    variables = [{"name": "most", "expression": "int(params.data.most)"}]
    kind = {"apiVersion": "v1", "kind": "ConfigMap"}
    install(judge := policy(namespace, *checks, rules=rules, variables=variables, paramKind=kind))

    def warnings_at(generation):
        status = api.get(judge).ok()["status"]
        assert status.get("observedGeneration") == generation
        return status

    (warning,) = eventually(lambda: warnings_at(1))["typeChecking"]["expressionWarnings"]
    assert warning == {
        "fieldRef": "spec.validations[1].expression",
        "warning": "apps/v1, Kind=Deployment: undefined field 'replicas'",
    }
    api.patch(judge, {"spec": {"validations": [{"expression": checks[0]}]}}).ok()
    assert eventually(lambda: warnings_at(2))["typeChecking"] == {}


@pytest.mark.parametrize(
    ("expression", "why"),
    [
        ("object.data.all(a, object.data.all(b, object.data.all(c, c != '')))", "cost"),
        ("variables.circle == 1", "recursion"),
        ("dyn(variables).absent == 1", "no such key"),
    ],
)
def test_a_policy_that_runs_wild_is_stopped(api, namespace, install, expression, why):
    variables = [{"name": "circle", "expression": "dyn(variables).circle"}]
    install(policy(namespace, expression, variables=variables), binding(namespace, namespace))
    refused = api.create(config_map("a", **{f"k{n}": "v" * 200 for n in range(1000)}))
    assert refused.status == 422
    assert why in refused.json["message"]
    assert len(refused.body) < 2000


def test_a_configuration_holds_at_once_on_every_replica(start_server, etcd, etcd_prefix):
    first = start_server(*etcd.flags(etcd_prefix))
    second = start_server(*etcd.flags(etcd_prefix), data_dir=first.data_dir)
    first.api.create(policy("p", "false")).ok()
    bound, path = binding("p", "default"), second.api.collection(SETTINGS)
    for n in range(20):
        first.api.create(bound).ok()
        assert second.api.post(path, config_map(f"c{n}")).status == 422
        first.api.delete(bound).ok()
        assert second.api.post(path, config_map(f"c{n}")).status == 201


def test_a_write_is_judged_by_the_configuration_that_it_commits_under(
    api, namespace, hooked, register, install
):
    def answer(request):
        install(binding(namespace, namespace))
        return ALLOW

    hooked.answer = answer
    install(policy(namespace, "false"))
    register("Validating")
    assert api.create(SETTINGS).status == 422


def test_a_broken_webhook_can_be_mended_even_after_a_restart(start_server):
    server = start_server()
    everything = hook("a", {"url": f"https://127.0.0.1:{free_port()}"}, "")
    everything |= {"rules": [rule("*/*")], "namespaceSelector": {}}
    broken = [configuration(phase, "all", everything) for phase in ("Mutating", "Validating")]
    refusing = [policy("all", "false", rules=[rule("*/*")]), binding("all", "", matchResources={})]
    for manifest in (*broken, *refusing):
        server.api.create(manifest).ok()
    server.restart()
    for manifest in (*broken, *refusing):
        assert server.api.patch(manifest, {"metadata": {"labels": {"a": "b"}}}).status == 200
    for manifest, status in zip((broken[0], refusing[1], broken[1]), (500, 422, 500), strict=True):
        assert server.api.create(SETTINGS).status == status
        server.api.delete(manifest).ok()
    assert server.api.create(SETTINGS).status == 201


def test_what_reaches_the_audit_log(start_server, hooked, tmp_path):
    rules, log = tmp_path / "policy.json", tmp_path / "audit.log"
    rules.write_text(
        '{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Request"}]}'
    )
    api = start_server(f"--audit-policy-file={rules}", f"--audit-log-path={log}").api
    absent = {"url": f"https://127.0.0.1:{free_port()}"}
    notes = [{"key": "x", "valueExpression": "string(object.data.x)"}]
    for manifest in (
        configuration("Mutating", "m", hook("a", hooked.client_config, "default", rule("*"))),
        configuration("Validating", "v", hook("b", absent, "default", failurePolicy="Ignore")),
        policy("p", "true", "false", auditAnnotations=notes),
        binding("p", "default", ["Audit"]),
    ):
        api.create(manifest).ok()
    hooked.answer = lambda _: patching(add("/stringData", {"password": "hunter2"}))
    api.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}).ok()
    hooked.answer = lambda _: patching(add("/data/y", "2")) | {"auditAnnotations": {"k": "v"}}
    api.create(SETTINGS).ok()
    (line,) = eventually(lambda: [e for e in log.read_text().split("\n")[:-1] if '"p/x"' in e])
    assert "hunter2" not in log.read_text()
    found = json.loads(line)["annotations"]
    assert (found["a.example.com/k"], found["p/x"]) == ("v", "1")
    place = "webhook.admission.k8s.io/round_0_index_0"
    assert found[f"failed-open.validating.{place}"] == "b.example.com"
    assert json.loads(found[f"mutation.{place}"])["mutated"]
    assert json.loads(found[f"patch.{place}"])["patch"] == [add("/data/y", "2")]
    (failure,) = json.loads(found["validation.policy.admission.k8s.io/validation_failure"])
    assert (failure["binding"], failure["expressionIndex"]) == ("p", 1)
