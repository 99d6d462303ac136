"""APIServices that name a Service, as those of Go extension servers do."""

import pytest

from aggregator.backend import Endpoint
from aggregator.link import Link
from apiplane import pki
from apiplane.api.apiservice import Address
from apiplane.api.request import Request
from apiplane.api.tasks import background
from tests.aggregation.backends import HttpBackend, apiservice, await_condition, bundle_of
from tests.support.extensions import APISERVICES, fresh_group
from tests.support.manifests import fresh_name, widget, widget_crd
from tests.support.rbac import present
from tests.support.servers import USER_TOKEN, Reference
from tests.support.waiting import eventually, eventually_async

TRUST = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"


def service(**spec):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "api"}, "spec": spec}


def test_the_condition_says_what_the_service_lacks(api):
    def becomes(reason):
        eventually(lambda: await_condition(api, group, "False")["reason"] == reason)

    group, reference = fresh_group(), {"namespace": api.namespace, "name": "api"}
    with present(api, apiservice(group, service=reference, insecureSkipTLSVerify=True)):
        becomes("ServiceNotFound")
        created = api.create(service(ports=[{"port": 80}])).ok()
        becomes("ServicePortError")
        api.patch(created, {"spec": {"ports": [{"port": 443}]}}).ok()
        becomes("EndpointsNotFound")
        empty = {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": "api", "labels": {"kubernetes.io/service-name": "api"}},
            "addressType": "IPv4",
        }
        api.create(empty).ok()
        becomes("MissingEndpoints")
        assert "no EndpointSlice" in api.get(f"/apis/{group}/v1/widgets").json["message"]


async def test_requests_are_spread_over_the_endpoints_that_answer(server):
    async def examine(backend, speaks_for_all):
        await backend.discover(first.group, "v1")

    async def report(availability):
        return True

    async def counts_after_four():
        for _ in range(4):
            await link.serve(Request("get", first.group, "v1", "widgets", name="one"))
        return len(first.seen), len(second.seen)

    with HttpBackend(server) as first, HttpBackend(server) as second, HttpBackend(server) as unfit:
        second.root = first.root
        backends = (first, second, unfit)
        endpoints = [Endpoint(Address.parse(each.url), "any", b"", False) for each in backends]
        link = Link("widgets", server.credentials.proxy_client, examine, report)
        link.point_at(endpoints)
        async with background(link.run()):
            await eventually_async(lambda: len(link.healthy) == 2)
            assert await counts_after_four() == (2, 2)
            link.point_at(endpoints[1:])
            assert await counts_after_four() == (2, 6)
        assert len({seen.client_address for seen in second.seen}) == 1


def test_the_trust_config_map_is_put_right(server):
    data = server.api.get(TRUST).ok()["data"]
    server.api.patch(TRUST, {"data": {"requestheader-uid-headers": "[]"}}).ok()
    eventually(lambda: server.api.get(TRUST).ok()["data"] == data)
    server.api.delete(TRUST).ok()
    eventually(lambda: server.api.get(TRUST).ok()["data"] == data)


@pytest.fixture
def behind(server, api, etcd, etcd_prefix, tmp_path):
    """kube-apiserver, which knows of the proxy only what the ConfigMap says."""
    trust, name = server.api.get(TRUST).ok()["data"], f"api.{api.namespace}.svc"
    authority, key = pki.Authority.create("theirs", pki.new_key()), pki.new_key()
    (tmp_path / "sni.crt").write_bytes(authority.sign_server(pki.public_key(key), "api", [name]))
    (tmp_path / "sni.key").write_bytes(key)
    (tmp_path / "proxy.crt").write_text(trust.pop("requestheader-client-ca-file"))
    del trust["client-ca-file"]
    reference = Reference(
        tmp_path,
        *etcd.flags(etcd_prefix),
        "--watch-cache=false",
        f"--tls-sni-cert-key={tmp_path}/sni.crt,{tmp_path}/sni.key:{name}",
        f"--requestheader-client-ca-file={tmp_path}/proxy.crt",
        *(f"--{flag}={value[2:-2]}" for flag, value in trust.items()),
    )
    try:
        reference.start().bundle = bundle_of(authority)
        yield reference
    finally:
        reference.kill()


def test_kube_apiserver_as_the_extension(behind, api, kubectl):
    group = fresh_group()
    schema = {"type": "object", "properties": {"spec": {"type": "object", "description": "Knobs."}}}
    behind.api.install_crd(widget_crd(group, schema))
    behind.api.create_namespace(api.namespace)
    api.create(service(type="ExternalName", externalName="localhost")).ok()
    reference = {"namespace": api.namespace, "name": "api", "port": behind.port}
    with present(api, apiservice(group, service=reference, caBundle=behind.bundle)):
        await_condition(api, group, "True")
        with api.watch(api.collection(one := widget(group, "one"))) as events:
            created = api.apply(one).ok()
            assert next(events) == {"type": "ADDED", "object": created}
        assert behind.api.get(created).ok() == created
        assert kubectl("get", f"widgets.{group}").split()[2] == "one"
        eventually(lambda: "Knobs." in kubectl.run("explain", f"widgets.{group}").stdout)
        assert f"/apis/{group}/v1/widgets" in api.get("/openapi/v2").ok()["paths"]

        kubectl("create", "rolebinding", "r", "--clusterrole=cluster-admin", "--user=alice")
        refusal = api.with_token(USER_TOKEN).get(api.path(one)).json["message"]
        assert 'User "alice" cannot get' in refusal, "its own RBAC judges the caller, not the proxy"

        owner = api.create(service(ports=[{"port": 1}]) | {"metadata": {"name": fresh_name()}}).ok()
        named = {field: owner["metadata"][field] for field in ("name", "uid")}
        owners = [{"apiVersion": "v1", "kind": "Service", **named}]
        api.patch(one, {"metadata": {"ownerReferences": owners}}).ok()
        api.delete(owner).ok()
        eventually(lambda: api.get(one).status == 404)
    assert api.get(f"{APISERVICES}/v1.{group}").status == 404
