"""Services as they change type, and the addresses and ports that they hold."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from apiplane.api.errors import SetupError
from apiplane.api.objects import clone
from apiserver.kinds.network.allocation import ServiceRanges

IP_ADDRESSES = "/apis/networking.k8s.io/v1/ipaddresses"
PORTS = [{"name": "web", "port": 80}, {"name": "dns", "port": 53, "protocol": "UDP"}]
SHAPES = {
    "inner": {"ports": PORTS},
    "headless": {"clusterIP": "None", "ports": PORTS},
    "exposed": {"type": "NodePort", "ports": PORTS},
    "balanced": {"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ports": PORTS},
    "alias": {"type": "ExternalName", "externalName": "example.com"},
}


def service(name, **spec):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": clone(spec)}


def node_ports(obj):
    return [port["nodePort"] for port in obj["spec"]["ports"]]


@pytest.mark.parametrize("before", SHAPES)
def test_changes_of_type(both, before):
    for after, write in itertools.product(SHAPES, ("update", "patch", "apply")):
        name = f"{after}-{write}"
        both.apply(service(name, **SHAPES[before])).ok()
        changed = service(name, **SHAPES[after])
        if write == "patch":
            both.patch(changed, changed)
        else:
            getattr(both, write)(changed)
        both.delete(changed).ok()


def test_sending_a_manifest_again_keeps_what_was_allocated(api):
    manifest = service("again", **SHAPES["balanced"])
    created = api.create(manifest).ok()
    assert api.update(manifest).ok()["spec"] == created["spec"]


def test_a_value_is_taken_until_its_service_gives_it_up(both):
    def pinned(name):
        ports = [{"port": 80, "nodePort": 30011}]
        return service(name, type="NodePort", clusterIP="10.96.0.11", ports=ports)

    rival_for_port = service("port", type="NodePort", ports=pinned("port")["spec"]["ports"])
    both.create(pinned("trial"), dryRun="All").ok()
    both.create(pinned("first")).ok()
    assert both.create(pinned("second")).causes == {("FieldValueInvalid", "spec.clusterIPs")}
    assert both.create(rival_for_port).causes == {("FieldValueInvalid", "spec.ports[0].nodePort")}
    both.get(f"{IP_ADDRESSES}/10.96.0.11", ignore=["metadata.managedFields"]).ok()

    both.patch(pinned("first"), {"spec": SHAPES["alias"]}).ok()
    assert both.get(f"{IP_ADDRESSES}/10.96.0.11").status == 404
    both.create(pinned("second")).ok()
    both.delete(pinned("second")).ok()
    both.create(pinned("third")).ok()
    both.delete(pinned("third")).ok()


def test_node_ports_must_be_in_range(both):
    manifest = service("low", type="NodePort", ports=[{"port": 80, "nodePort": 80}])
    assert both.create(manifest).causes == {("FieldValueInvalid", "spec.ports[0].nodePort")}


def test_a_refused_service_claims_nothing(api):
    ports = [{"port": 80, "nodePort": 30012}]
    manifest = service("Bad", type="NodePort", clusterIP="10.96.0.12", ports=ports)
    assert api.create(manifest).status == 422
    manifest["metadata"]["name"] = "good"
    api.create(manifest).ok()
    api.delete(manifest).ok()


def test_a_finalizer_holds_the_address_with_the_service(api):
    manifest = service("held", **SHAPES["inner"])
    manifest["metadata"]["finalizers"] = ["example.com/hold"]
    address = f"{IP_ADDRESSES}/{api.create(manifest).ok()['spec']['clusterIP']}"
    api.delete(manifest).ok()
    assert api.delete(address).status == 403
    api.patch(manifest, {"metadata": {"finalizers": None}}).ok()
    assert api.get(address).status == 404


def test_one_service_can_have_more_node_ports_than_a_transaction_has_steps(api):
    ports = [{"name": f"p{port}", "port": port} for port in range(1, 301)]
    manifest = service("wide", type="NodePort", ports=ports)
    assert len(set(node_ports(api.create(manifest).ok()))) == len(ports)
    api.delete(manifest).ok()


def test_a_second_family_comes_and_goes(start_server):
    api = start_server("--service-cluster-ip-range=fd00::/112,10.7.0.0/24").api
    manifest = service("dual", **SHAPES["inner"])
    (first,) = api.create(manifest).ok()["spec"]["clusterIPs"]

    def with_policy(policy):
        return api.patch(manifest, {"spec": {"ipFamilyPolicy": policy}}).ok()["spec"]

    spec = with_policy("RequireDualStack")
    assert spec["ipFamilies"] == ["IPv6", "IPv4"]
    assert spec["clusterIPs"][0] == first
    second = f"{IP_ADDRESSES}/{spec['clusterIPs'][1]}"
    api.get(second).ok()
    assert with_policy("SingleStack")["clusterIPs"] == [first]
    assert api.get(second).status == 404


@pytest.mark.parametrize(
    ("cidrs", "ports"),
    [
        ("10.0.0.0", "1-2"),
        ("10.0.0.0/31", "1-2"),
        ("10.0.0.0/24,10.1.0.0/24", "1-2"),
        ("10.0.0.0/24", "2-1"),
        ("10.0.0.0/24", "1-70000"),
    ],
)
def test_unusable_ranges(cidrs, ports):
    with pytest.raises(SetupError, match="range"):
        ServiceRanges.parse(cidrs, ports)


def test_replicas_fill_the_ranges_without_giving_anything_out_twice(
    start_server, etcd, etcd_prefix
):
    flags = [
        *etcd.flags(etcd_prefix),
        "--service-cluster-ip-range=10.7.0.0/26",
        "--service-node-port-range=31000-31039",
    ]
    first = start_server(*flags)
    clients = [first.api, start_server(*flags, data_dir=first.data_dir).api]

    def create(number):
        manifest = service(f"s{number}", type="NodePort", ports=[{"port": 80}])
        return clients[number % 2].create(manifest)

    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(create, range(48)))
    created = [reply.json for reply in replies if reply.status == 201]
    assert sorted(port for obj in created for port in node_ports(obj)) == [*range(31000, 31040)]
    assert all("range is full" in reply.json["message"] for reply in replies if reply.status != 201)
    owners = {
        address["metadata"]["name"]: address["spec"]["parentRef"]["name"]
        for address in clients[1].get(IP_ADDRESSES).ok()["items"]
    }
    services = clients[1].get("/api/v1/services").ok()["items"]
    assert len(owners) == len(services)
    assert owners == {obj["spec"]["clusterIP"]: obj["metadata"]["name"] for obj in services}

    clients[0].delete(created[0]).ok()
    assert node_ports(create(49).ok()) == node_ports(created[0])
