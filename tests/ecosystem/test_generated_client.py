"""Clients that openapi-python-client makes from the server's OpenAPI v3 documents."""

import importlib
import re
import ssl
import subprocess
import sys

import pytest

from tests.support.manifests import fresh_name, widget
from tests.support.servers import ADMIN_TOKEN
from tests.support.waiting import DEADLINE


@pytest.fixture
def generate(server, client_env, tmp_path, monkeypatch):
    """Gives a group version's models, and a function that calls an operation by its name."""

    def generate(api_version):
        package = fresh_name().replace("-", "_")
        document = server.api.get(f"/openapi/v3/apis/{api_version}")
        (tmp_path / "openapi.json").write_bytes(document.body)
        (tmp_path / "config.yaml").write_text("post_hooks: []")
        flags = ("--path=openapi.json", "--config=config.yaml", f"--output-path={package}")
        done = subprocess.run(
            [sys.executable, "-m", "openapi_python_client", "generate", "--meta=none", *flags],
            cwd=tmp_path,
            env=client_env,
            capture_output=True,
            text=True,
            timeout=DEADLINE,
            check=True,
        )
        left_out = "Unable to process|will not be generated|Cannot parse"
        assert not re.search(left_out, done.stdout + done.stderr), done.stdout + done.stderr

        monkeypatch.syspath_prepend(tmp_path)
        tls = ssl.create_default_context(cafile=server.ca_file)
        client = importlib.import_module(package).AuthenticatedClient(
            server.url,
            token=ADMIN_TOKEN,
            verify_ssl=tls,
            raise_on_unexpected_status=True,
            httpx_args={"trust_env": False},
        )

        def call(operation, *arguments, **options):
            (path,) = (tmp_path / package).glob(f"api/*/{operation}.py")
            module = importlib.import_module(f"{package}.api.{path.parent.name}.{path.stem}")
            return module.sync(*arguments, client=client, **options)

        return importlib.import_module(f"{package}.models"), call

    return generate


def test_a_custom_kind(generate, group, namespace):
    models, call = generate(f"{group}/v1")
    new = models.ComExampleEcosystemV1Widget.from_dict(widget(group, "knob", size=1))
    knob = call("create_*_widget", namespace, body=new)
    knob.spec.size = 2
    assert call("replace_*_widget", namespace, "knob", body=knob).metadata.generation == 2
    (listed,) = call("list_*_namespaced_widget", namespace).items
    assert (listed.spec.size, listed.spec.colour) == (2, "grey")
    assert call("delete_*_v1_namespaced_widget", namespace, "knob").status == "Success"


def test_an_extension_with_actions(generate, namespace):
    models, call = generate("timeseries.apiplane.dev/v1")
    typed = {"apiVersion": "timeseries.apiplane.dev/v1", "kind": "Series"}
    cold = models.DevApiplaneTimeseriesV1Series.from_dict(typed | {"metadata": {"name": "cold"}})
    assert call("create_*_series", namespace, body=cold).spec.retention == "30d"
    batch = models.DevApiplaneTimeseriesV1SampleBatch.from_dict({"samples": [{"value": -4}]})
    assert call("create_*_samples", namespace, "cold", body=batch).accepted == 1
    assert [each.value for each in call("read_*_samples", namespace, "cold").samples] == [-4]


def test_a_built_in_kind(generate, namespace):
    """EndpointSlices have an enum, lists of structs and a protobuf form."""
    models, call = generate("discovery.k8s.io/v1")
    fields = {"addressType": "IPv4", "endpoints": [{"addresses": ["10.0.0.1"]}], "ports": [{}]}
    new = models.IoK8SApiDiscoveryV1EndpointSlice.from_dict({"metadata": {"name": "web"}, **fields})
    call("create_*_endpoint_slice", namespace, body=new)
    assert call("read_*_endpoint_slice", namespace, "web").ports[0].protocol == "TCP"
