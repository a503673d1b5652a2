import os

import pytest

from tests.streams.conftest import clustered, embedded, harness

__all__ = ["clustered", "embedded", "harness"]

#: Set by `make chaos`.
IS_LONG_RUN = os.environ.get("TIPCAST_CHAOS") == "long"


@pytest.fixture
def long_run():
    return IS_LONG_RUN
