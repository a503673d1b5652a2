"""Each user's friends, to whom the prediction for a new user backs off."""

import pyarrow as pa

from sampler.cold_start import MAX_FRIENDS
from streams.aggregates.base import Aggregate, AggregateContext
from streams.view.layout import FRIENDS, build_row_keys
from streams.view.writer import ShardWriter

HASH_BYTES = 8


class FriendLists(Aggregate):
    """Friendship is mutual. A user's row holds the packed hashes of the latest friends."""

    event_types = ("friends",)

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._lists: dict[bytes, bytes] = {}
        self._changed_keys: set[bytes] = set()

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        users, friends = (
            build_row_keys(FRIENDS, rows[name].to_numpy()) for name in ("user_hash", "friend_hash")
        )
        for pair in zip(users, friends, strict=True):
            for user, friend in (pair, pair[::-1]):
                packed, friend_hash = self._lists.get(user, b""), friend.removeprefix(FRIENDS)
                if friend_hash not in packed and user != friend:
                    self._lists[user] = (packed + friend_hash)[-MAX_FRIENDS * HASH_BYTES :]
                    self._changed_keys.add(user)

    def remove_rows(self, event_type: str, rows: pa.Table) -> None:
        self._changed_keys.update(self._lists)
        self._lists.clear()
        for retained_rows in self.context.store.iter_rows(event_type):
            self.add_rows(event_type, retained_rows)

    def publish_changes(self, shard: ShardWriter) -> None:
        keys = self._lists if shard.is_new else self._changed_keys
        shard.put_rows({key: self._lists.get(key, b"") for key in keys})
        self._changed_keys = set()
