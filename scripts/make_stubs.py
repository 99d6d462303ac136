"""Generates the gRPC stubs from proto/, below the directory given."""

import sys
import sysconfig
from pathlib import Path

from grpc_tools import protoc

PROTO = Path(__file__).parents[1] / "proto"
PACKAGE = "apiplane/transport/grpc/stubs"


def main(root: str) -> int:
    plugins = Path(sysconfig.get_path("scripts"))
    arguments = [
        f"--proto_path={PACKAGE}={PROTO}",
        *(f"--{language}_out={root}" for language in ("python", "grpc_python")),
        *(f"--{plugin}_out=quiet:{root}" for plugin in ("mypy", "mypy_grpc")),
        *(f"--plugin={plugins}/protoc-gen-{plugin}" for plugin in ("mypy", "mypy_grpc")),
        *map(str, sorted(PROTO.glob("*.proto"))),
    ]
    return protoc.main(["protoc", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
