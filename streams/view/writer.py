"""Writes one shard of the view. Each publication writes only what has changed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic_core import to_json

from streams.state.model_config import ModelConfig
from streams.view import Rows, View
from streams.view.layout import MODEL_CONFIG, build_delta_key
from streams.view.manifest import ShardManifest

ROWS_PER_WRITE = 20_000
#: A reader's cost for each delta, in addition to its size.
DELTA_OVERHEAD_BYTES = 4 << 10
#: A changelog is compacted once it exceeds twice its initial size by this much.
COMPACTION_SLACK_BYTES = 8 << 20


@dataclass
class _ChangelogState:
    start: int = 0
    end: int = 0
    initial_bytes: int = 0
    total_bytes: int = 0


class ShardWriter:
    """After any failed write the shard is abandoned, and a new writer publishes everything."""

    def __init__(
        self,
        view: View,
        manifest: ShardManifest,
        config: ModelConfig,
        before_write: Callable[[str], None],
    ) -> None:
        self._view, self.manifest, self._before_write = view, manifest, before_write
        #: True until the first commit: the shard has no content yet.
        self.is_new = True
        #: True during a publication that must leave no trace of deleted events.
        self.must_erase = False
        self._sequence = 0
        self._changelogs: defaultdict[str, _ChangelogState] = defaultdict(_ChangelogState)
        self._rows: dict[bytes, bytes] = {}
        self._committed_manifest = manifest.model_dump_json().encode()
        self.send_rows({MODEL_CONFIG: to_json(config)})

    def begin_publication(self, must_erase: bool) -> None:
        self.must_erase = must_erase

    def update_manifest(self, **fields: object) -> None:
        for name, value in fields.items():
            setattr(self.manifest, name, value)

    def put_rows(self, rows: Rows) -> None:
        """Buffer `rows` until the commit. An empty value deletes its key."""
        self._rows.update(rows)

    def send_rows(self, rows: Rows) -> None:
        """Write `rows` at once, under the manifest of the last commit."""
        self._before_write("view")
        self._view.write(self.manifest.shard_name, self._sequence, self._committed_manifest, rows)
        self._sequence += 1

    def needs_compaction(self, changelog: str) -> bool:
        state = self._changelogs[changelog]
        return state.total_bytes > 2 * state.initial_bytes + COMPACTION_SLACK_BYTES

    def write_changelog(self, name: str, deltas: Sequence[bytes], replace: bool = False) -> None:
        """Append the non-empty `deltas`. With `replace`, they supersede all earlier ones."""
        state = self._changelogs[name]
        if replace:
            self.put_rows(
                {build_delta_key(name, old): b"" for old in range(state.start, state.end)}
            )
            # The gap in the numbers shows readers the new start even if the changelog is empty.
            start, size = state.end + 1, sum(map(len, deltas))
            state = self._changelogs[name] = _ChangelogState(start, start, size)
        for delta in filter(None, deltas):
            self._rows[build_delta_key(name, state.end)] = delta
            state.end += 1
            state.total_bytes += len(delta) + DELTA_OVERHEAD_BYTES

    def commit(self) -> None:
        """Write the buffered rows, and then the manifest."""
        self.manifest.changelogs = {
            name: (state.start, state.end) for name, state in self._changelogs.items()
        }
        self._committed_manifest = self.manifest.model_dump_json().encode()
        rows, self._rows = self._rows, {}
        self.send_rows(rows)
        self.is_new = self.must_erase = False
