"""How clients reach the server, as it last recorded in the data directory."""

from pathlib import Path
from typing import Self

import msgspec

from apiplane.api.errors import SetupError
from apiplane.files import write_private

_FILE_NAME = "endpoint.json"


class Endpoint(msgspec.Struct, frozen=True, rename="camel"):
    url: str
    server_name: str = ""
    """The name to ask for in TLS, where the URL's host would get another certificate than ours."""

    @classmethod
    def recorded(cls, data_dir: Path) -> Self:
        path = data_dir / _FILE_NAME
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except FileNotFoundError:
            raise SetupError(
                f"no server has run in {data_dir}: start `apiplane serve`, or name its --data-dir"
            ) from None
        except (OSError, ValueError) as error:
            raise SetupError(f"cannot read {path}: {error}") from None

    def record(self, data_dir: Path) -> None:
        try:
            write_private(data_dir / _FILE_NAME, msgspec.json.encode(self))
        except OSError as error:
            raise SetupError(f"cannot write in {data_dir}: {error.strerror}") from error
