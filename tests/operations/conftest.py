import json

import pytest

from tests.support.manifests import fresh_name
from tests.support.servers import Server
from tests.support.waiting import eventually

POLICY = """
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- {level: RequestResponse, resources: [{resources: [secrets], resourceNames: [asked-for]}]}
- {level: RequestResponse}
"""


class Watched(Server):
    """Audits everything, logs each request as JSON, and lets few requests in at once."""

    def __init__(self, folder):
        self.audit_log = folder / "audit" / "audit.log"
        (folder / "policy.yaml").write_text(POLICY)
        super().__init__(
            folder,
            f"--audit-log-path={self.audit_log}",
            f"--audit-policy-file={folder / 'policy.yaml'}",
            "--logging-format=json",
            "--v=4",
            "--max-mutating-requests-inflight=8",
        )

    def events(self, audit_id):
        """Those of one request, once it is complete."""

        def complete():
            lines = self.audit_log.read_text().split("\n")[:-1]
            found = [json.loads(line) for line in lines if audit_id in line]
            return found if found and found[-1]["stage"] == "ResponseComplete" else None

        return eventually(complete)


@pytest.fixture(scope="session")
def watched(tmp_path_factory):
    server = Watched(tmp_path_factory.mktemp("watched"))
    try:
        yield server.start()
    finally:
        server.kill()


@pytest.fixture
def admin(watched):
    return watched.api.within(watched.api.create_namespace(fresh_name()))
