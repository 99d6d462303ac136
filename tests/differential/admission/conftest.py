import pytest

from tests.support.admission import ALLOW, binding, configuration, hook, policy, rule
from tests.support.manifests import fresh_name
from tests.support.waiting import eventually
from tests.support.webhooks import webhook

_PROBE = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "probe"}}
_PROBED = [rule("serviceaccounts", operations=["CREATE"], scope="Namespaced")]


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    with webhook(tmp_path_factory.mktemp("listener"), None) as server:
        yield server


@pytest.fixture
def hooked(listener):
    """The webhook, which allows everything until a test sets its `answer`."""
    listener.answer = lambda request: ALLOW
    listener.reviews.clear()
    return listener


@pytest.fixture(scope="module")
def beacon(tmp_path_factory):
    """A webhook that only shows that it was called."""
    answer = ALLOW | {"warnings": ["in force"]}
    with webhook(tmp_path_factory.mktemp("beacon"), lambda request: answer) as server:
        yield server


@pytest.fixture
def install(both, beacon):
    """Creates configurations on both servers, and waits until kube-apiserver applies them.

    It learns of each kind in order, so it has them all once it applies one that came after.
    """
    created = []

    def create(manifest):
        both.create(manifest).ok()
        created.append(manifest)

    def await_marker(kind):
        name, namespace = fresh_name(), both.theirs.create_namespace(fresh_name())
        if kind.endswith("WebhookConfiguration"):
            phase = kind.removesuffix("WebhookConfiguration")
            markers = [
                configuration(phase, name, hook("a", beacon.client_config, namespace, *_PROBED))
            ]
        else:
            markers = [policy(name, "false", rules=_PROBED), binding(name, namespace, ["Warn"])]
        for marker in markers:
            both.theirs.create(marker).ok()
        eventually(lambda: both.theirs.within(namespace).create(_PROBE, dryRun="All").warnings)
        for marker in markers:
            both.theirs.delete(marker).ok()

    def install(*manifests):
        for manifest in manifests:
            create(manifest)
        for kind in {manifest["kind"].removesuffix("Binding") for manifest in manifests}:
            await_marker(kind)

    yield install
    for manifest in created:
        both.ours.delete(manifest).ok()
        both.theirs.delete(manifest).ok()
