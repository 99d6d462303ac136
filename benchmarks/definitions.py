"""Rows about CRDs and namespaces themselves."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from apiplane.api.encoding import load_yaml_documents
from apiserver.host import programs
from benchmarks import objects, wrk
from benchmarks.work import Skipped, Work, expect, expect_size, timed
from benchmarks.wrk import NUMBER, Request
from tests.support.manifests import fresh_name
from tests.support.processes import Service, installed
from tests.support.servers import Reference
from tests.support.waiting import eventually

_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_V2_PROTOBUF = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"
_PATIENCE = 900


def _corpus(pattern):
    if not (folder := os.environ.get("APIPLANE_CORPUS")):
        raise Skipped("APIPLANE_CORPUS does not name a folder with */crds/*.yaml")
    files = sorted(Path(folder).glob(pattern))
    return [each for file in files for each in load_yaml_documents(file.read_bytes())]


def _in_group(crd, group):
    name = f"{crd['spec']['names']['plural']}.{group}"
    return crd | {"metadata": {"name": name}, "spec": crd["spec"] | {"group": group}}


def route_crd(group):
    (crd,) = _corpus("gateway-api/crds/*httproutes.yaml")
    return _in_group(crd, group)


def install_corpus(target):
    """One unit is the whole corpus, created at once, until discovery lists all of it."""
    corpus, sets = _corpus("*/crds/*.yaml"), {}

    def before(numbers):
        for number in numbers:
            crds = [
                _in_group(crd, f"{crd['spec']['group']}.n{number}.{target.group}") for crd in corpus
            ]
            sets[number] = [(crd, json.dumps(crd).encode()) for crd in crds]

    def install(crd, body):
        target.api.post(_DEFINITIONS, body).ok()
        version = next(each["name"] for each in crd["spec"]["versions"] if each["served"])
        path = f"/apis/{crd['spec']['group']}/{version}"
        plural = f'"{crd["spec"]["names"]["plural"]}"'.encode()
        eventually(lambda: plural in target.api.get(path).body, _PATIENCE)
        eventually(lambda: target.api.get(f"{path}/{crd['spec']['names']['plural']}").ok())

    def run(numbers):
        with ThreadPoolExecutor(target.connections) as pool:
            work = [entry for number in numbers for entry in sets[number]]
            return timed(len(numbers), lambda: list(pool.map(install, *zip(*work, strict=True))))

    return Work(run, before=before)


def install_many(target):
    """Each in a group of its own."""
    crd = objects.widget_crd(f"g{NUMBER}.{target.group}")
    wrk.send(target.api, Request("POST", _DEFINITIONS, crd), range(target.crowd), 8)
    marker = f'.{target.group}/v1"'.encode()
    for path in ("/apis", "/openapi/v3"):
        eventually(lambda p=path: target.api.get(p).body.count(marker) >= target.crowd, _PATIENCE)


def document(path, accept="application/json"):
    def work(target):
        install_many(target)
        last, headers = f"g{target.crowd - 1}", {"Accept": accept}

        def read():
            reply = target.api.get(path, headers=headers)
            return reply if f"{last}.{target.group}".encode() in reply.body else None

        eventually(read, _PATIENCE)
        return Work(
            Request("GET", path, headers=headers), lambda _, size: expect_size(size, read())
        )

    return work


discovery = document("/apis", _AGGREGATED)
openapi_v2 = document("/openapi/v2", _V2_PROTOBUF)


def delete_namespace(target):
    """One unit is an object in it. For kube-apiserver, the real namespace controller acts."""
    if isinstance(target.server, Reference):
        command = [
            installed(programs.KUBE_CONTROLLER_MANAGER),
            f"--kubeconfig={target.server.kubeconfig}",
            *("--controllers=namespace", "--leader-elect=false", "--secure-port=0"),
            *("--kube-api-qps=10000", "--kube-api-burst=10000"),
        ]
        manager = Service(command, target.server.log.with_name("controller-manager.log"))
        target.stack.callback(manager.launch().kill)
    names = {}

    def before(numbers):
        api = target.api.within(target.api.create_namespace(name := fresh_name()))
        fill = Request("POST", api.collection(target.manifest), target.manifest)
        wrk.send(api, fill, numbers, target.connections)
        names[numbers] = name, fill.path

    def run(numbers):
        name, collection = names[numbers]

        def delete():
            target.api.delete(path := f"/api/v1/namespaces/{name}").ok()
            eventually(lambda: target.api.get(path).status == 404, _PATIENCE)

        outcome = timed(len(numbers), delete)
        expect("the objects left", target.api.get(collection).ok()["items"], [])
        return outcome

    return Work(run, before=before)
