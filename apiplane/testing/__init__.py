"""For the tests of extensions. It needs pytest."""

import pytest

pytest.register_assert_rewrite("apiplane.testing.storage")

from apiplane.testing.storage import StorageContract  # noqa: E402

__all__ = ["StorageContract"]
