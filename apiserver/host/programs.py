"""Programs from conda-forge, installed on first use into a cache of this user's."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from apiplane.api.errors import SetupError
from apiplane.files import locked_when_free, private_folder


class Program(NamedTuple):
    name: str
    package: str
    """A conda match specification."""


ETCD = Program("etcd", "etcd >=3.4,<3.7")
BUBBLEWRAP = Program("bwrap", "bubblewrap >=0.8")
KUBECTL = Program("kubectl", "kubernetes-client ==1.34.3")
KUBE_CONTROLLER_MANAGER = Program("kube-controller-manager", "kubernetes-server ==1.34.3")
KUBE_APISERVER = Program("kube-apiserver", "kubernetes-server ==1.34.3")
KUBE_CONTROLLER_MANAGER = Program("kube-controller-manager", KUBE_APISERVER.package)


async def find_or_install(program: Program) -> Path:
    """The program on PATH, whatever its version, or else conda-forge's."""
    found = shutil.which(program.name)
    return Path(found).absolute() if found else await install(program)


async def install(program: Program) -> Path:
    """conda-forge's build. Once it is in the cache, this needs no network."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    folder = cache / "apiplane" / "programs"
    name = re.sub(r"[^\w.]+", "-", program.package)
    prefix = folder / name
    complete = prefix / "complete"
    if not complete.exists():
        try:
            async with locked_when_free(private_folder(folder) / f"{name}.lock"):
                if not complete.exists():
                    shutil.rmtree(prefix, ignore_errors=True)
                    await _download(program, prefix)
                    complete.touch()
        # rattler's errors have no common base class.
        except Exception as error:
            cause = " ".join(str(error).split())
            raise SetupError(f"cannot install {program.name} from conda-forge: {cause}") from error
    return prefix / "bin" / program.name


async def _download(program: Program, prefix: Path) -> None:
    import rattler
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    console.print(
        f"Installing {program.name} from conda-forge into {prefix}", markup=False, soft_wrap=True
    )
    with (
        Progress(*columns, console=console, transient=True) as progress,
        tempfile.TemporaryDirectory(dir=prefix.parent, ignore_cleanup_errors=True) as scratch,
    ):
        task = progress.add_task("Finding packages", total=None)
        records = await rattler.solve(
            ["conda-forge"],
            [program.package],
            gateway=rattler.Gateway(cache_dir=Path(scratch, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        size = sum(record.size or 0 for record in records)
        progress.update(task, description=f"Downloading {size / 1e6:.0f} MB")
        await rattler.install(
            records, prefix, cache_dir=Path(scratch, "packages"), show_progress=False
        )
