import pytest

from tests.services.http.running import Tipcast


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The embedded product on the sample. Tests add to it under ids of their own."""
    with Tipcast(tmp_path_factory.mktemp("sample"), sample=True) as running:
        running.wait_until_serving()
        running.wait_until_up_to_date()
        yield running
