"""The committed gRPC stubs are those that proto/ gives."""

import subprocess
import sys

from tests.support.servers import ROOT


def test_the_stubs_are_in_step(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "make_stubs.py", tmp_path], check=True)
    generated = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(generated) == 4
    for path in generated:
        assert path.read_text() == (ROOT / path.relative_to(tmp_path)).read_text(), "make stubs"
