import pytest

from language.hashing import hash_strings
from services.http.stale_cache import ENTRY_OVERHEAD_BYTES, StaleRowCache
from services.worker import run_embedded_until_idle
from streams.errors import DependencyUnavailableError
from streams.view.layout import USER, build_row_keys
from streams.view.reader import ViewReader
from tests.support.stack import Stack


def build_user_key(user):
    return build_row_keys(USER, hash_strings([user]))


@pytest.fixture
def stack(tmp_path):
    with Stack(tmp_path) as stack:
        stack.send("tips", [{"user": "ann", "venue": "pier", "text": "Great chowder"}])
        run_embedded_until_idle(stack.settings)
        yield stack


def test_least_recently_fetched_rows_are_evicted(stack):
    reader = ViewReader(stack.view)
    reader.load_latest()
    cache, fetch_times = StaleRowCache(reader, max_bytes=20 * ENTRY_OVERHEAD_BYTES), []
    for number in range(100):
        rows = cache.fetch_rows(build_user_key("ann") + build_user_key(f"unknown-{number}"))
    assert rows[0]
    assert (
        cache.get_cached(build_user_key("ann") + build_user_key("unknown-99"), fetch_times) == rows
    )
    assert len(fetch_times) == 2
    with pytest.raises(DependencyUnavailableError):
        cache.get_cached(build_user_key("unknown-70"), fetch_times)


def test_deletion_invalidates_the_cache(stack):
    reader = ViewReader(stack.view)
    reader.load_latest()
    cache = StaleRowCache(reader)
    assert (
        cache.fetch_rows(build_user_key("ann"))
        == cache.get_cached(build_user_key("ann"), [])
        != [[]]
    )
    stack.send("deletions", [{"user": "ann"}])
    run_embedded_until_idle(stack.settings)
    reader.load_latest()
    with pytest.raises(DependencyUnavailableError):
        cache.get_cached(build_user_key("ann"), [])
