import os
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from apiplane import __version__
from apiserver.cli import COMMANDS, main
from tests.support.processes import free_port
from tests.support.servers import environment


def invoke(*arguments, **variables):
    return CliRunner().invoke(main, list(map(str, arguments)), env=variables, prog_name="apiplane")


def parsed(name, *arguments):
    command = main.get_command(click.Context(main), name)
    return command.make_context(name, list(arguments)).params


def test_help_lists_every_command_without_importing_the_server():
    command = [sys.executable, "-X", "importtime", "-m", "apiserver", "--help"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)
    assert "...\n  " not in done.stdout.partition("Commands:")[2]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"apiserver.server", "aiohttp", "grpc", "cryptography", "yaml", "rich"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_is_explained(name):
    command = main.get_command(click.Context(main), name)
    assert command.help
    assert all(each.help for each in command.params if isinstance(each, click.Option))
    assert invoke(name, "-h").exit_code == 0


def test_version():
    assert invoke("--version").output == f"apiplane {__version__}\n"


def test_a_flag_beats_its_variable_which_beats_the_default(monkeypatch):
    monkeypatch.setenv("APIPLANE_SECURE_PORT", "7443")
    monkeypatch.setenv("APIPLANE_V", "3")
    monkeypatch.setenv("APIPLANE_WITH", "runner --node-name a; timeseries")
    flags = parsed("serve")
    assert (flags["secure_port"], flags["verbosity"]) == (7443, 3)
    assert flags["extensions"] == {"runner": ["--node-name", "a"], "timeseries": []}
    assert parsed("serve", "--secure-port=1")["secure_port"] == 1


def test_a_bad_variable_is_named():
    assert "APIPLANE_WORKERS" in invoke("serve", APIPLANE_WORKERS="many").output


def test_no_variable_makes_reclaim_delete(monkeypatch):
    monkeypatch.setenv("APIPLANE_DELETE", "core/events")
    assert parsed("reclaim")["doomed"] == ()


def test_an_extension_has_variables_of_its_own():
    assert "APIPLANE_TIMESERIES_DATA_DIR" in invoke("extension", "timeseries", "--help").output


def test_errors_say_what_to_do_next(server, tmp_path):
    assert "Did you mean 'serve'" in invoke("srve").output
    stopped = tmp_path / "kubeconfig"
    stopped.write_text(server.kubeconfig.read_text().replace(f":{server.port}", f":{free_port()}"))
    assert "start `apiplane serve`" in invoke("status", "--kubeconfig", stopped).output


def test_bash_completes_commands_and_flags(tmp_path):
    program = tmp_path / "apiplane"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m apiserver "$@"\n')
    program.chmod(0o755)
    script = """
        eval "$(apiplane completion bash)"
        function=$(complete -p apiplane | sed 's/.* -F //; s/ .*//')
        COMP_WORDS=(apiplane stat) COMP_CWORD=1; $function apiplane
        COMP_WORDS=(apiplane serve --secure) COMP_CWORD=2; $function apiplane
        echo "${COMPREPLY[@]}"
    """
    env = environment(PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    output = subprocess.check_output(["bash", "-c", script], env=env, text=True)
    assert output.split() == ["status", "--secure-port"]
