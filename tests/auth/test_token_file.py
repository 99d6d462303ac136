import pytest

from apiplane.api.errors import SetupError
from apiplane.api.request import User
from apiserver.auth.tokens.file import read_token_file
from apiserver.auth.tokens.proof import digest


def read(tmp_path, text):
    (tmp_path / "tokens.csv").write_bytes(text.encode(errors="surrogateescape"))
    return read_token_file(tmp_path / "tokens.csv")


@pytest.mark.parametrize(
    "text",
    [
        'sesame,zoë,1,"a,b"',
        '\ufeff# "staff\r\n\r\nsesame, zoë, 1, "a, b"\r\n,,,\r\n',
        '"sesame","zoë","1","a,b,system:authenticated",,\r',
    ],
)
def test_files_as_they_are_saved(tmp_path, text):
    user = User("zoë", ("a", "b", "system:authenticated"), "1")
    assert read(tmp_path, text) == {digest("sesame"): user}


@pytest.mark.parametrize(
    "line",
    [
        "sesame,zoe",
        ",zoe,sesame",
        "sesame,,1",
        "sesame;zoe;1",
        'sesame;zoe;1;"a,b,c"',
        "sesame,zoe,1,a,b",
        'sesame,zoe,1,"a\nother,bob,2,b"',
        "open sesame,zoe,1",
        "sesame\0,zoe,1",
        "first,sesame,2",
        "Token,User,UID,sesame",
    ],
)
def test_a_bad_line_is_named_and_not_shown(tmp_path, line):
    with pytest.raises(SetupError, match="line 2") as refusal:
        read(tmp_path, f"first,alice,1\n{line}\n")
    assert "sesame" not in str(refusal.value)
