"""Where we differ from kube-apiserver, and what other parts of the server get to see."""

from types import SimpleNamespace

import pytest
from multidict import CIMultiDict

from apiplane.api.errors import Forbidden
from apiplane.api.request import Request, User
from apiserver.auth.authentication import Authenticator
from apiserver.auth.tokens.proof import Proof
from tests.support.identities import SELF_REVIEWS


@pytest.mark.parametrize("part", ["Group", "Uid", "Extra-Scope"])
def test_a_part_without_a_user_is_refused(api, part):
    assert api.post(SELF_REVIEWS, {}, headers={f"Impersonate-{part}": "7"}).status == 400


def test_a_name_must_be_text(api):
    assert api.post(SELF_REVIEWS, {}, headers={"Impersonate-User": b"\xff"}).status == 400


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


async def identified(headers):
    """By a server at which every token is alice's, and everyone may impersonate."""

    async def prove(token):
        return Proof(User("alice"), ())

    async def allow(user, asked):
        pass

    request = Request("get")
    authenticator = Authenticator(SimpleNamespace(prove=prove), SimpleNamespace(confirm=allow))
    await authenticator.identify(Http(CIMultiDict(headers)), request)
    return request.user.name, request.impersonator


async def test_the_real_user_is_kept():
    bearer = {"Authorization": "Bearer a"}
    assert await identified(bearer) == ("alice", None)
    assert await identified(bearer | {"impersonate-USER": "bob"}) == ("bob", User("alice"))


async def test_no_binding_lets_the_anonymous_impersonate():
    with pytest.raises(Forbidden):
        await identified({"Impersonate-User": "bob"})
