"""Where we differ from kube-apiserver, and what other parts of the server get to see."""

from types import SimpleNamespace

import pytest
from multidict import CIMultiDict

from apiplane.api.request import Request, User
from apiserver.auth.authentication import Authenticator
from apiserver.auth.tokens.proof import Proof
from tests.support.identities import SELF_REVIEWS


@pytest.mark.parametrize("part", ["Group", "Uid", "Extra-Scope"])
def test_a_part_without_a_user_is_refused(api, part):
    assert api.post(SELF_REVIEWS, {}, headers={f"Impersonate-{part}": "7"}).status == 400


def test_a_name_must_be_text(api):
    assert api.post(SELF_REVIEWS, {}, headers={"Impersonate-User": b"\xff"}).status == 400


def test_nobody_may_not_impersonate(api):
    headers = {"Impersonate-User": "admin", "Impersonate-Group": "system:masters"}
    assert api.with_token(None).get("/api", headers=headers).status == 403


def test_extensions_get_the_impersonated_user(api, extension):
    parrot = extension.manifest("polly", phrase="whoami")
    api.create(parrot).ok()
    parts = {"User": "bob", "Group": "system:masters", "Uid": "7", "Extra-A%2Fb": "c"}
    headers = {f"Impersonate-{name}": value for name, value in parts.items()}
    groups = ["system:masters", "system:authenticated"]
    assert api.get(parrot, "log", headers=headers).ok() == ["bob", groups, "7", {"a/b": ["c"]}]


class Http(dict):
    def __init__(self, headers):
        self.headers, self.get_extra_info = headers, {}.get


async def test_the_real_user_is_kept():
    caller = User("alice")

    async def prove(token):
        return Proof(caller, ())

    async def allow(user, asked):
        pass

    authenticator = Authenticator(SimpleNamespace(prove=prove), SimpleNamespace(confirm=allow))
    for headers, name, impersonator in (
        ({}, "alice", None),
        ({"impersonate-USER": "b"}, "b", caller),
    ):
        request = Request("get")
        http = Http(CIMultiDict(headers, Authorization="Bearer a"))
        await authenticator.identify(http, request)
        assert (request.user.name, request.impersonator) == (name, impersonator)
