"""The real servers and public data that tests share."""

import os
from pathlib import Path

import pytest

from deploy.local import Kafka, MissingPrerequisiteError, Redis


def pytest_configure(config):
    config.addinivalue_line("markers", "chaos: runs only with TIPCAST_CHAOS=long (`make chaos`)")
    config.addinivalue_line("markers", "chaos_if_clustered: like chaos, for the Kafka variant only")


def pytest_collection_modifyitems(items):
    if os.environ.get("TIPCAST_CHAOS") != "long":
        for item in items:
            is_clustered = (
                item.get_closest_marker("chaos_if_clustered") and "clustered" in item.name
            )
            if is_clustered or item.get_closest_marker("chaos"):
                item.add_marker(pytest.mark.skip(reason="runs in `make chaos`"))


def skip_or_fail(reason):
    """CI installs every server, so a missing one is a failure there."""
    if os.environ.get("CI") == "true":
        pytest.fail(str(reason), pytrace=False)
    pytest.skip(str(reason))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip a test whose body or fixture raises `MissingPrerequisiteError`."""
    try:
        return (yield)
    except MissingPrerequisiteError as reason:
        skip_or_fail(reason)


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A broker's address. Tests share it, so each needs topics and a group of its own."""
    if address := os.environ.get("TIPCAST_TEST_KAFKA"):
        yield address
        return
    broker = Kafka(tmp_path_factory.mktemp("kafka"))
    broker.start()
    yield broker.address
    broker.kill()


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(scope="session")
def datasets():
    """The public data sets may not be redistributed, so CI may not have them."""
    directory = os.environ.get("TIPCAST_DATASETS")
    if not directory or not Path(directory).is_dir():
        pytest.skip("TIPCAST_DATASETS does not name a directory of the public data sets")
    return Path(directory)
