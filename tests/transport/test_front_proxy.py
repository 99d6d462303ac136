"""Identities in front-proxy headers."""

import pytest
from multidict import CIMultiDict

from apiplane.api.errors import Forbidden, Unauthorized
from apiplane.api.request import User
from apiplane.transport.http.front_proxy import identity_headers, read_identity


@pytest.mark.parametrize("name", [" admin", "admin\t", "a\r\nX-Remote-Group: system:masters"])
def test_a_name_that_would_be_read_as_another_is_refused(name):
    with pytest.raises(Forbidden):
        list(identity_headers(User(name)))


def test_a_request_without_a_user_is_nobody_s():
    with pytest.raises(Unauthorized):
        read_identity(CIMultiDict({"X-Remote-Group": "system:masters"}))
