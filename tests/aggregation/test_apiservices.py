"""The APIService kind, and the certificates that it issues."""

import base64
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.aggregation.backends import apiservice, await_condition
from tests.support.api import JSON_PATCH
from tests.support.extensions import APISERVICES, fresh_group
from tests.support.processes import free_port
from tests.support.servers import USER_TOKEN
from tests.support.waiting import eventually

URL = "metadata.annotations[apiplane.dev/url]"


@pytest.fixture
def service(server):
    """One whose extension is not running."""
    manifest = apiservice(fresh_group(), f"https://127.0.0.1:{free_port()}")
    yield server.api.create(manifest).ok()
    server.api.delete(manifest).ok()


def asking(**spec):
    """A request for names and a subject that no extension may have."""
    request = (
        x509.CertificateSigningRequestBuilder()
        .subject_name(x509.Name.from_rfc4514_string("CN=apiplane-proxy,O=system:masters"))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .add_extension(x509.BasicConstraints(True, None), critical=True)
        .sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    )
    pem = request.public_bytes(serialization.Encoding.PEM)
    return {"spec": {"request": base64.b64encode(pem).decode(), "usages": ["client auth"], **spec}}


@pytest.mark.parametrize(
    "url",
    ["http://a:1", "a:1", "https://", "https://a:0", "https://a:x", "https://a/b", "https://u@a"],
)
def test_a_bad_address_is_refused(server, url):
    refused = server.api.create(apiservice("a.example.com", url), dryRun="All")
    assert refused.causes == {("FieldValueInvalid", URL)}


def test_grpc_cannot_skip_verification(server):
    manifest = apiservice("a.example.com", "grpcs://[::1]:1", insecureSkipTLSVerify=True)
    refused = server.api.create(manifest, dryRun="All")
    assert refused.causes == {("FieldValueInvalid", "spec.insecureSkipTLSVerify")}


def test_a_built_in_group_cannot_be_taken_over(server):
    api, forbidden = server.api, {("FieldValueForbidden", "spec.group")}
    eventually(lambda: api.get(f"{APISERVICES}/v1.").ok())
    routed = {"metadata": {"annotations": {"apiplane.dev/url": "https://127.0.0.1:1"}}}
    assert api.patch(f"{APISERVICES}/v1.", routed).causes == forbidden
    newer = apiservice("apps", version="v2", service={"namespace": "a", "name": "b"})
    assert api.create(newer).causes == forbidden


def test_the_status_endpoint_cannot_take_one_over_either(server):
    api, apps = server.api, f"{APISERVICES}/v1.apps"
    eventually(lambda: api.get(apps).ok())
    routed = {"metadata": {"annotations": {"apiplane.dev/url": "https://127.0.0.1:1"}}}
    assert api.patch(apps, routed, subresource="status").ok()["metadata"].get("annotations") is None


def test_custom_resources_have_a_local_apiservice_while_they_are_defined(server, kubectl):
    group = fresh_group()
    schema = {"openAPIV3Schema": {"type": "object"}}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"things.{group}"},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"plural": "things", "kind": "Thing"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
    server.api.install_crd(crd)
    await_condition(server.api, group, "True")
    assert kubectl("get", "apiservice", f"v1.{group}").split()[4:7] == [
        f"v1.{group}",
        "Local",
        "True",
    ]
    server.api.patch(
        crd, [{"op": "add", "path": "/spec/versions/0/served", "value": False}], JSON_PATCH
    ).ok()
    eventually(lambda: server.api.get(f"{APISERVICES}/v1.{group}").status == 404)
    server.api.delete(crd).ok()


def test_one_that_never_answered_is_left_out_of_discovery(server, service, kubectl):
    group = service["spec"]["group"]
    assert "cannot reach" in await_condition(server.api, group, "False")["message"]
    assert "False (FailedDiscoveryCheck)" in kubectl("get", "apiservice", f"v1.{group}")
    assert group not in kubectl("api-resources")
    assert server.api.get(f"/apis/{group}/v1/widgets").status == 503


def test_a_certificate_is_good_only_for_serving_that_extension(server, service):
    path = server.api.path(service, "certificate")
    issued = server.api.post(path, asking(expirationSeconds=10**9)).ok()["status"]["certificate"]
    leaf, authority = x509.load_pem_x509_certificates(base64.b64decode(issued))
    name = f"{service['metadata']['uid']}.extension.invalid"

    def extension(kind):
        return leaf.extensions.get_extension_for_class(kind).value

    assert leaf.subject.rfc4514_string() == f"CN={name}"
    assert list(extension(x509.SubjectAlternativeName)) == [x509.DNSName(name)]
    assert list(extension(x509.ExtendedKeyUsage)) == [x509.ExtendedKeyUsageOID.SERVER_AUTH]
    assert not extension(x509.BasicConstraints).ca
    assert leaf.not_valid_after_utc <= datetime.now(UTC) + timedelta(days=1)
    leaf.verify_directly_issued_by(authority)
    assert authority == x509.load_pem_x509_certificate(server.credentials.extension_ca.cert_pem)


def test_certificates_that_are_not_issued(server, service):
    api = server.api
    path = api.path(service, "certificate")
    assert api.with_token(USER_TOKEN).post(path, asking()).status == 403
    assert api.post(f"{APISERVICES}/v1.missing.example.com/certificate", asking()).status == 404
    eventually(lambda: api.get(f"{APISERVICES}/v1.apps").ok())
    assert api.post(f"{APISERVICES}/v1.apps/certificate", asking()).status == 400
    assert api.post(path, {}).causes == {("FieldValueInvalid", "spec.request")}
    assert api.post(path, asking(request="AAAA")).status == 422
    assert api.post(path, asking(expirationSeconds=0)).status == 422
    assert api.post(path, asking(expirationSeconds="soon")).status == 400
    assert api.post(path, asking(), dryRun="All").ok()["status"] == {}
