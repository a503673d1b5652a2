import pytest

from tests.support.stack import Stack


@pytest.fixture(scope="package")
def stack(tmp_path_factory, kafka, redis_url):
    """The product on Kafka and Redis, behind a token. Tests add to it under ids of their own."""
    directory = tmp_path_factory.mktemp("stack")
    settings = {"token": "s3cret-token-of-the-tests", "partitions": 2, "topics": 4}
    with Stack(directory, kafka, redis_url, **settings) as running:
        running.wait_until_serving()
        running.wait_until_settled()
        yield running


@pytest.fixture
def connected(stack, monkeypatch):
    """The stack, with the variables by which commands find it."""
    monkeypatch.setenv("TIPCAST_URL", stack.url)
    for name in ("token", "kafka", "topic_prefix"):
        monkeypatch.setenv(f"TIPCAST_{name.upper()}", stack.options[name])
    return stack
