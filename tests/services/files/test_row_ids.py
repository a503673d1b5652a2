"""The ids that `send` generates for rows without one."""

import json
import random

import pytest

from services.files.importing import iter_serialized_batches
from services.files.options import ReadOptions
from services.files.reader import InputFile
from streams.events.row_ids import compute_legacy_ids

HEADER, *ROWS = """\
user,text,date,stars
ann,Add maps &amp; more,2024-01-02,4
ann,Add maps &amp; more,2024-01-02,4
,Thanks!,,
bo,Bad date,soon,1
,Dated,2024-01-03,
cy,Undated,,
,Thanks!,,""".splitlines()
#: The ids that version 0.1 generated for ROWS.
LEGACY_IDS = [
    "1fa9db18692215558b0a",
    "8568d71dbf6299999b8f",
    "ff80b20776ae3ab43767",
    "5bb74cee7760d7377bb5",
    "4b65d70de92dce02e9e6",
    "900d8209124d28136a1e",
    "1e0414f512187fc14e8d",
]


@pytest.fixture
def serialize_rows(tmp_path):
    def write_and_serialize(rows):
        (path := tmp_path / "tweets.csv").write_text("\n".join([HEADER, *rows]))
        with InputFile(path, "tweets", ReadOptions(), print) as file:
            return [value for batch in iter_serialized_batches(file) for _, value in batch.records]

    return write_and_serialize


def get_ids(values):
    return {json.loads(value)["id"] for value in values}


def test_ids_do_not_depend_on_row_order(serialize_rows):
    rows = [row for row in ROWS if "Thanks" not in row]
    original_ids = get_ids(serialize_rows(rows))
    assert len(original_ids) == len(rows)
    shuffled = ["dee,New row,,", *random.Random(0).sample(rows, len(rows))]
    assert get_ids(serialize_rows(shuffled)) > original_ids
    assert get_ids(serialize_rows(rows[2:])) < original_ids


def test_rows_without_user_and_time_differ_between_files(serialize_rows):
    first, second = (get_ids(serialize_rows([f",{text},,", ",Thanks!,,"])) for text in "ab")
    assert not first & second


def test_legacy_ids_equal_those_of_format_1(serialize_rows):
    values = serialize_rows(ROWS)
    ordinals = [0, 1, 0, 0, 0, 0, 1]
    expected = [f"{LEGACY_IDS[index]}:{index}:{ordinals[index]}" for index in range(len(ROWS))]
    assert [json.loads(value)["legacy_id"] for value in values] == expected
    assert json.loads(values[6])["id"] == LEGACY_IDS[6]
    assert compute_legacy_ids(*serialize_rows([ROWS[5]]), [5]) == [LEGACY_IDS[5]]
