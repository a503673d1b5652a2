"""The rows that hold a venue's evidence: an index row, and pages of a few dozen tips.

A page is a header with the byte length of each section, and then the sections. The tips and the
opinions each have one section of fixed-width records, and one section for each string column.
Arrow IPC would add more metadata to a page than most venues have text.
"""

import struct
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifier.reports.evidence import OPINION_SCHEMA, TIP_SCHEMA, Columns, Evidence
from language.arrays import Int64Array
from language.texts import Texts
from streams.view.layout import EVIDENCE_PAGE

#: The number of pages, and a version that changes with any of them.
INDEX_ROW = struct.Struct("<IQ")
_PAGE_KEY = struct.Struct("<cQI")


class _TableLayout:
    """In a record, a string is represented by its length."""

    def __init__(self, schema: pa.Schema) -> None:
        self.string_names = [field.name for field in schema if field.type == pa.string()]
        self.record_type = np.dtype(
            [
                (name, "<i4" if name in self.string_names else pa.array([], kind).to_numpy().dtype)
                for name, kind in zip(schema.names, schema.types, strict=True)
            ]
        )
        self.section_count = 1 + len(self.string_names)

    def encode_sections(self, columns: Columns, page_offsets: Int64Array) -> list[Texts]:
        """Return each section as one byte string for each page."""
        strings = {name: Texts.from_arrow(columns[name]) for name in self.string_names}
        records = np.empty(page_offsets[-1], self.record_type)
        for name in self.record_type.names or ():
            records[name] = np.diff(strings[name].offsets) if name in strings else columns[name]
        return [
            Texts(records.view(np.uint8), page_offsets * records.itemsize),
            *(Texts(data, offsets[page_offsets]) for data, offsets in strings.values()),
        ]

    def decode_sections(self, sections: Sequence[bytes]) -> Columns:
        records = np.frombuffer(sections[0], self.record_type)
        columns: Columns = {name: records[name].copy() for name in self.record_type.names or ()}
        for name, data in zip(self.string_names, sections[1:], strict=True):
            offsets = np.cumulative_sum(columns[name], dtype=np.int64, include_initial=True)
            columns[name] = _to_arrow(
                Texts(np.frombuffer(data, np.uint8), offsets), pa.large_utf8()
            )
        return columns


_TIPS, _OPINIONS = _TableLayout(TIP_SCHEMA), _TableLayout(OPINION_SCHEMA)
_HEADER = struct.Struct(f"<{_TIPS.section_count + _OPINIONS.section_count}I")
EMPTY_PAGE = bytes(_HEADER.size)


def build_page_key(venue_hash: int, page_number: int) -> bytes:
    return _PAGE_KEY.pack(EVIDENCE_PAGE, venue_hash, page_number)


def encode_pages(evidence: Evidence, tip_offsets: Int64Array) -> list[bytes]:
    """Return one page for each range `tip_offsets[i]:tip_offsets[i + 1]` of the tips."""
    sections = [
        *_TIPS.encode_sections(evidence.tips, tip_offsets),
        *_OPINIONS.encode_sections(
            evidence.opinions, np.searchsorted(evidence.tip_indices, tip_offsets)
        ),
    ]
    lengths = np.column_stack([np.diff(section.offsets) for section in sections]).astype("<u4")
    headers = Texts(lengths.view(np.uint8).ravel(), np.arange(len(tip_offsets)) * _HEADER.size)
    parts = [_to_arrow(part, pa.large_binary()) for part in (headers, *sections)]
    separator = pa.scalar(b"", pa.large_binary())
    pages: list[bytes] = pc.binary_join_element_wise(*parts, separator).to_pylist()
    return pages


def decode_pages(pages: Sequence[bytes]) -> Evidence:
    """Concatenate any number of pages, of any venues and shards."""
    pairs = [
        (page, [*accumulate(_HEADER.unpack_from(page), initial=_HEADER.size)]) for page in pages
    ]
    sections = [
        b"".join([page[ends[index] : ends[index + 1]] for page, ends in pairs])
        for index in range(_TIPS.section_count + _OPINIONS.section_count)
    ]
    return Evidence(
        _TIPS.decode_sections(sections[: _TIPS.section_count]),
        _OPINIONS.decode_sections(sections[_TIPS.section_count :]),
    )


def _to_arrow(texts: Texts, data_type: pa.DataType) -> pa.Array:
    buffers = [None, pa.py_buffer(texts.offsets), pa.py_buffer(texts.data)]
    return pa.Array.from_buffers(data_type, texts.size, buffers)
