import runpy

import pytest
from click.testing import CliRunner

from apiplane import MemoryStorage
from apiserver.cli import main


def new(*arguments):
    return CliRunner().invoke(main, ["new", *map(str, arguments)])


# That a project's own tests pass is shown by the commands in docs/cli.md, which tests/docs runs.
@pytest.mark.parametrize(
    ("name", "kind"),
    [("night-owl", "NightOwl"), ("server", "Server"), ("x" * 59, "X" + "x" * 58)],
)
def test_the_kind_is_named_after_the_project(tmp_path, name, kind):
    assert new(tmp_path / name, "--api-group=zoo.example.org").exit_code == 0
    module = runpy.run_path(str(tmp_path / name / "extension.py"))
    (resource,) = module["make_server"](MemoryStorage()).catalog()
    assert (resource.group, resource.kind) == ("zoo.example.org", kind)


@pytest.mark.parametrize("name", ["Owl", "night owl", "1st", "none", 'a"b', "x" * 60])
def test_a_name_that_no_kind_can_have_is_refused(tmp_path, name):
    assert "choose a name like night-owl" in new(tmp_path / name).output
    assert not any(tmp_path.iterdir())


def test_a_bad_group_is_refused(tmp_path):
    assert "is not an API group" in new(tmp_path / "owl", "--api-group=zoo").output


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "owl").mkdir()
    (tmp_path / "owl" / "README.md").write_text("mine")
    assert "is not empty" in new(tmp_path / "owl").output
    assert [file.read_text() for file in (tmp_path / "owl").iterdir()] == ["mine"]
