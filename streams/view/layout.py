"""The keys and values of a shard."""

import numpy as np
import pyarrow as pa

from language.arrays import UInt64Array

#: Prefixes of keys that end in the hash of a venue or user. The values are term vectors, and a
#: user's friends (packed hashes).
VENUE, USER, FRIENDS = b"v", b"u", b"f"
#: The same for a venue's evidence (see `evidence_pages`), and for counts of authors by category.
EVIDENCE_INDEX, EVIDENCE_PAGE, VENUE_COUNTS, USER_COUNTS = b"i", b"p", b"V", b"U"
AUTHOR_TOTALS = b"author-totals"
STATISTICS, MODEL_CONFIG = b"statistics", b"config"


def build_row_keys(prefix: bytes, hashes: UInt64Array) -> list[bytes]:
    """Return one 9-byte key for each hash. `prefix` is one byte."""
    packed = np.empty(len(hashes), [("prefix", "S1"), ("hash", "<u8")])
    packed["prefix"], packed["hash"] = prefix, hashes
    return packed.view("V9").tolist()  # type: ignore[no-any-return]


def build_delta_key(changelog: str, number: int) -> bytes:
    """A changelog is a numbered series of deltas, which readers apply to an in-memory state."""
    return f"delta:{changelog}:{number}".encode()


def pack_table(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table.combine_chunks())
    return bytes(sink.getvalue())


def unpack_table(packed: bytes) -> pa.Table:
    return pa.ipc.open_file(packed, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
