from click.testing import CliRunner

from apiserver.cli import main
from apiserver.status import PATH
from tests.support.servers import USER_TOKEN

HOLD = ["example.com/hold"]


def status(server):
    return CliRunner().invoke(main, ["status", f"--kubeconfig={server.kubeconfig}"])


def line_with(text, result):
    (line,) = [line for line in result.output.splitlines() if text in line] or [""]
    assert line, result.output
    return line


def test_the_report_is_for_admins(server):
    assert server.api.get(PATH).status == 200
    assert server.api.with_token(USER_TOKEN).get(PATH).status == 403
    assert server.api.with_token(None).get(PATH).status == 403


def test_it_names_what_holds_up_deletions(start_server, start_extension, eventually):
    server = start_server()
    extension = start_extension(server, "http")
    api = server.api.within(server.api.create_namespace("doomed"))
    api.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kept", "finalizers": HOLD}}
    ).ok()
    parrot = extension.manifest("polly", phrase="hello")
    parrot["metadata"]["finalizers"] = HOLD
    api.create(parrot).ok()
    assert "Deletions that wait\n  none" in status(server).output

    server.api.delete("/api/v1/namespaces/doomed").ok()
    eventually(lambda: line_with("/polly -n doomed", status(server)))
    eventually(lambda: "secrets has 1" in line_with("namespaces/doomed", status(server)))
    result = status(server)
    assert result.exit_code == 0
    assert line_with("secrets/kept -n doomed", result).endswith("the finalizer example.com/hold")
    assert line_with(f"apiservice/v1.{extension.group}", result).endswith(" available")
    assert "kubectl patch" in result.output

    extension.kill()
    eventually(lambda: "UNAVAILABLE" in line_with(f"service/v1.{extension.group}", status(server)))
    assert status(server).exit_code == 1


def test_it_shows_replicas_and_answers_without_etcd(start_server, start_etcd, eventually):
    etcd = start_etcd()
    first = start_server(*etcd.flags("/status"))
    second = start_server(*etcd.flags("/status"), data_dir=first.data_dir)

    def replicas():
        return [each["identity"].split()[0] for each in second.api.get(PATH).ok()["replicas"]]

    eventually(lambda: replicas() == [second.url, first.url])
    assert "healthy, leader" in status(second).output
    first.stop()
    eventually(lambda: replicas() == [second.url])

    etcd.kill()
    result = status(second)
    assert result.exit_code == 1
    assert "UNREACHABLE" in result.output
    assert "up since" in line_with(second.url, result)
