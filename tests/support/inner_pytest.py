"""pytest as a user of the plugin would run it, whether or not this checkout is installed."""

import subprocess
import sys

from tests.support.servers import environment

PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "apiplane.testing.plugin")


def pytest_environment(**variables):
    return environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **variables)


def run_pytest(folder, *arguments, **variables):
    """Asserts success, and gives the output."""
    done = subprocess.run(
        [*PYTEST, *arguments],
        cwd=folder,
        env=pytest_environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout
