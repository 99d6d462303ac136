import contextlib
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from apiplane import pki
from apiplane.api.errors import SetupError
from apiserver.host.credentials import Credentials


@pytest.fixture
def credentials(tmp_path):
    return Credentials.load(tmp_path, ["API.Example.com", "10.0.0.7", "bücher.example"])


@pytest.fixture
def handshake(tmp_path):
    """A strictly verified mutual handshake in memory. Gives the client's subject."""

    def context(protocol, pair, authority):
        context = ssl.SSLContext(protocol)
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.load_verify_locations(cadata=authority.cert_pem.decode())
        (tmp_path / "pair.pem").write_bytes(pair.cert_pem + pair.key_pem)
        context.load_cert_chain(tmp_path / "pair.pem")
        return context

    def handshake(serving, server_ca, calling, client_ca, host="localhost"):
        up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
        client = context(ssl.PROTOCOL_TLS_CLIENT, calling, server_ca).wrap_bio(
            down, up, False, host
        )
        server = context(ssl.PROTOCOL_TLS_SERVER, serving, client_ca).wrap_bio(up, down, True)
        for side in (client, server) * 3:
            with contextlib.suppress(ssl.SSLWantReadError):
                side.do_handshake()
        return [value for part in server.getpeercert()["subject"] for _, value in part]

    return handshake


@pytest.mark.parametrize(
    "host",
    ["localhost", "127.0.0.1", "::1", "api.example.com", "10.0.0.7", "bücher.example", None],
)
def test_a_user_and_the_server_verify_each_other(credentials, handshake, host):
    user, authority = credentials.issue_user("bob", ["a", "b"]), credentials.cluster_ca
    host = host or socket.gethostname()
    assert handshake(credentials.serving, authority, user, authority, host) == ["a", "b", "bob"]


def test_no_certificate_stands_in_for_another(credentials, handshake):
    cluster, proxy, extensions = (
        credentials.cluster_ca,
        credentials.proxy_ca,
        credentials.extension_ca,
    )
    key = pki.new_key()
    requested = pki.requested_key(pki.new_request(key, "anything"))
    extension = pki.KeyPair(extensions.sign_server(requested, "zoo", ["localhost"]), key)
    user = credentials.issue_user("apiplane-proxy", [])
    assert handshake(extension, extensions, credentials.proxy_client, proxy) == ["apiplane-proxy"]
    for impostor in [
        (extension, extensions, user, proxy),
        (extension, cluster, user, cluster),
        (credentials.serving, cluster, extension, cluster),
        (credentials.serving, cluster, credentials.serving, cluster),
        (credentials.serving, cluster, credentials.proxy_client, cluster),
    ]:
        with pytest.raises(ssl.SSLCertVerificationError):
            handshake(*impostor)


def test_replicas_that_start_together_share_authorities_and_keep_all_names(tmp_path):
    names = [f"replica-{n}" for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        loaded = list(pool.map(lambda name: Credentials.load(tmp_path / "new", [name]), names))
    assert len({(each.cluster_ca, each.proxy_client, each.serving.key_pem) for each in loaded}) == 1
    assert set(names) <= set(pki.hosts_of(loaded[0].serving.cert_path.read_bytes()))


def test_a_certificate_is_replaced_only_when_it_is_due(credentials, tmp_path):
    assert Credentials.load(tmp_path, ["api.example.COM"]) == credentials
    serving = credentials.serving
    key, hosts = pki.public_key(serving.key_pem), pki.hosts_of(serving.cert_pem)
    for due in (
        credentials.cluster_ca.sign_server(key, "apiplane", hosts, timedelta(0)),
        credentials.proxy_ca.sign_server(key, "apiplane", hosts),
    ):
        serving.cert_path.write_bytes(due)
        renewed = Credentials.load(tmp_path, []).serving
        assert renewed.cert_pem == serving.cert_path.read_bytes() != due
        assert (renewed.key_pem, pki.hosts_of(renewed.cert_pem)) == (serving.key_pem, hosts)


@pytest.mark.parametrize("content", [None, b"", pki.new_key()], ids=["gone", "empty", "another"])
def test_a_damaged_authority_is_named_and_never_replaced(credentials, tmp_path, content):
    authority = credentials.cluster_ca
    authority.key_path.unlink()
    if content is not None:
        authority.key_path.write_bytes(content)
    with pytest.raises(SetupError, match=r"cluster-ca\.key"):
        Credentials.load(tmp_path, [])
    assert authority.cert_path.read_bytes() == authority.cert_pem


def test_requests_with_a_weak_key_or_a_false_signature_are_refused():
    draft = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([]))
    weak = draft.sign(rsa.generate_private_key(65537, 1024), hashes.SHA256())
    good = x509.load_pem_x509_csr(pki.new_request(pki.new_key(), "aaaa"))
    forged = good.public_bytes(serialization.Encoding.DER).replace(b"aaaa", b"bbbb")
    for request, message in [
        (weak, "at least 2048"),
        (x509.load_der_x509_csr(forged), "not signed"),
    ]:
        with pytest.raises(ValueError, match=message):
            pki.requested_key(request.public_bytes(serialization.Encoding.PEM))
