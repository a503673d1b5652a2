import pytest

from tests.support.worker_harness import WorkerHarness


@pytest.fixture
def embedded(tmp_path):
    with WorkerHarness(tmp_path) as harness:
        yield harness


@pytest.fixture
def clustered(tmp_path, kafka, redis_url):
    with WorkerHarness(tmp_path, kafka, redis_url) as harness:
        yield harness


@pytest.fixture(params=["embedded", "clustered"])
def harness(request):
    """One contract for SQLite and for Kafka with Redis."""
    return request.getfixturevalue(request.param)
