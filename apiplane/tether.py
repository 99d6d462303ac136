"""Child processes that cannot outlive their parent, even when it is killed."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

# A background shell reads a pipe that only the parent can write to. When the pipe closes, for
# whatever reason, it kills the child's process group. The program itself replaces the outer shell,
# so its pid and exit status are the child's. PR_SET_PDEATHSIG would do this on Linux only.
_SCRIPT = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&-'


def python_path() -> dict[str, str]:
    """With this, a child imports the very code that this process does, wherever that was found."""
    return {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


class Tethered(subprocess.Popen[bytes]):
    """A program in a session of its own, where a terminal's Ctrl-C does not reach it.

    Its output is appended to `log`. Call `stop` even if it has exited by itself.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        with log.open("ab") as output:
            super().__init__(
                ["/bin/sh", "-c", _SCRIPT, "tether", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=cwd,
                env=env,
                pass_fds=pass_fds,
                start_new_session=True,
            )

    def stop(self, grace: float) -> int:
        """Ask it to end, kill its process group within `grace` seconds, and return its status."""
        assert self.stdin is not None
        self.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(grace)
        self.stdin.close()
        self.kill()
        return self.wait()
