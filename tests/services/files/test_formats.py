import datetime
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from services.files.options import FileError
from streams.events.limits import MAX_BODY_BYTES
from tests.services.files.reading import read_file

TIPS = [
    {"user": "007", "venue": "v1", "text": "Café [b]\nand more", "time": 86_400},
    {"user": "570306133677760513", "venue": "v2", "text": 'The "secret" menu', "time": 172_800},
]
LINES = "".join(json.dumps(tip, ensure_ascii=False) + "\n" for tip in TIPS)


def encode_parquet(table):
    output = io.BytesIO()
    pq.write_table(table, output)
    return output.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        LINES,
        "\n" + LINES.replace("\n", "\r\n\r\n"),
        LINES.replace('"570306133677760513"', "570306133677760513"),
        LINES.replace('"text"', '"Text"').replace('"user"', '"userId"'),
        json.dumps(TIPS),
        json.dumps(TIPS, indent=2),
        "[\n" + LINES.replace("}\n{", "},\n{") + "]\n",
        json.dumps({"count": 2, "tips": TIPS}, indent=2),
        "\n".join(json.dumps(tip, indent=2) for tip in TIPS),
        "\n".join(json.dumps([tip]) for tip in TIPS),
    ],
)
@pytest.mark.parametrize("name", ["tips.json", "tips.jsonl", "tips", "tips.json.gz"])
def test_json_layouts(load, name, data):
    result = load(name, gzip.compress(data.encode()) if name.endswith(".gz") else data)
    assert (result.rows, result.rejects) == (TIPS, [])


@pytest.mark.parametrize("indent", [None, 1])
def test_document_accepts_what_python_and_javascript_write(load, indent):
    tip = {"user": 10**30, "venue": "v", "text": 'cut \ud83d "a": NaN,', "time": float("nan")}
    expected = {"user": str(10**30), "venue": "v", "text": 'cut \ufffd "a": NaN,'}
    assert load("tips.json", json.dumps([tip], indent=indent)).rows == [expected]


def test_invalid_or_oversized_line_is_rejected_alone(load):
    oversized = json.dumps({"text": "x" * (MAX_BODY_BYTES + 10)})
    result = load("tips.json", '{"user": "cut\n' + LINES + "[" * 5000 + f"\n{oversized}\n" + LINES)
    assert (result.rows, result.lines) == (TIPS * 2, [2, 3, 6, 7])
    assert [(line, reason[:11]) for line, reason in result.rejects] == [
        (1, "not JSON in"),
        (4, "nested deep"),
        (5, "larger than"),
    ]


def test_wrapped_list_may_exceed_the_record_limit(load):
    tips = [TIPS[0] | {"id": str(n), "ignored": ["x" * 20_000]} for n in range(1800)]
    result = load("tips.json", json.dumps({"page": {"rows": tips}}), records="page.rows")
    assert [row["id"] for row in result.rows] == [tip["id"] for tip in tips]


@pytest.mark.parametrize("indent", [None, 1])
def test_array_may_exceed_the_record_limit(load, indent):
    tips = [TIPS[0] | {"id": str(n), "ignored": "x" * 20_000} for n in range(900)]
    result = load("tips.json", json.dumps(tips, indent=indent))
    assert [row["id"] for row in result.rows] == [tip["id"] for tip in tips]
    assert result.lines[-1] == (2 + 899 * 8 if indent else 1)


@pytest.mark.parametrize("time_type", [pa.timestamp("ns", "UTC"), pa.timestamp("ms"), pa.date32()])
@pytest.mark.parametrize("name", ["tips.parquet", "tips.gz"])
def test_parquet(load, name, time_type):
    days = pa.array([datetime.date(1970, 1, day) for day in (2, 3)])
    table = (
        pa.Table.from_pylist(TIPS)
        .drop_columns(["time"])
        .append_column("date", days.cast(time_type))
    )
    data = gzip.compress(encode_parquet(table)) if name.endswith(".gz") else encode_parquet(table)
    assert load(name, data).rows == TIPS


@pytest.mark.parametrize(
    "texts",
    [
        ["Hi, please add maps", "Well, no", "Ok, fine"],
        ['"Wow" they said', "review", "a\tb; c|d"],
        ["[Idea] dark mode", "{name} is a bug"],
        ["Great, review, me", "then this"],
        ["review"],
    ],
)
def test_plain_text_is_one_text_a_line(load, texts):
    result = load("texts.txt", "\n\n".join(texts), "texts")
    assert [row["text"] for row in result.rows] == texts
    assert result.lines == list(range(1, 2 * len(texts), 2))


def test_format_overrides_the_name(load):
    assert len(load("texts.csv", "text\na,b\n", "texts", format="text").rows) == 2


def test_texts_ignore_other_fields(load):
    data = '{"text": "a &amp; b", "time": "soon", "user": true}\n"bare"\n'
    assert load("texts.jsonl", data, "texts").rows == [{"text": "a & b"}, {"text": "bare"}]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_wrong_encoding_error_names_line_and_option(load, encoding):
    data = ("user,venue,text\r" + "u,v,plain\r" * 2000 + "u,v,café\r").encode(encoding)
    line = 2002 if encoding == "latin-1" else 1
    with pytest.raises(FileError, match=f"line {line} is not utf-8.*--encoding"):
        load("tips.csv", data)
    assert load("tips.csv", data, encoding=encoding).rows[-1]["text"] == "café"


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("tips.json", json.dumps(TIPS)[:-1], "document is truncated"),
        ("tips.json", json.dumps(TIPS, indent=1).replace('"v2"', "v2"), "line 10: not JSON"),
        ("tips.json", '[\n{"text": "a"},\n]', "line 3: not JSON .*comma is trailing"),
        ("tips.json", '[\n{"text": "a",}\n]', "line 2: not JSON .*trailing comma"),
        ("tips.json", '[\n{"text": "a\tb"}\n]', "line 2: not JSON .*raw tab"),
        ("tips.json", f"[{'9' * 5000}]", "line 1: not JSON"),
        ("tips.json", "[" * 100_000, "nested deeper"),
        ("tips.jsonl.gz", gzip.compress(LINES.encode())[:-12], "gzip data is damaged"),
        (
            "tips.parquet",
            encode_parquet(pa.Table.from_pylist(TIPS))[:-20],
            "not a complete Parquet",
        ),
        (
            "tips.parquet",
            encode_parquet(pa.table({"body": ["x"]})),
            "--columns user=NAME,venue=NAME",
        ),
        ("tips.xlsx", b"PK\x03\x04\xff", "not a valid .xlsx workbook"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_corrupt_file_error_names_file_and_cause(load, name, data, message):
    with pytest.raises(FileError, match=f"{name}: .*{message}"):
        load(name, data)


@pytest.mark.parametrize("name", ["tips.csv", "tips.json", "tips.jsonl", "tips"])
def test_an_empty_file_has_no_rows(load, name):
    assert load(name, "") == load(name, "\n \n") == ([], [], [], [])


@pytest.mark.parametrize(
    ("name", "content", "encoding", "count"),
    [
        ("tips/boston_tips.csv", "tips", "utf-8", 24_072),
        ("tips/boston_venues.csv", "venues", "utf-8", 1_930),
        ("tips/nyc_tips.tsv", "tips", "latin-1", 10_377),
        ("tips/nyc_venue_tags.tsv", "venues", "latin-1", 3_298),
        ("suggestions/wp7_tweets.csv", "labelled", "latin-1", 3_000),
        ("suggestions/semeval_a_train.csv", "labelled", "utf-8", 8_500),
        ("suggestions/semeval_a_trial.csv", "labelled", "latin-1", 592),
        ("tweets/airline_tweets.csv", "tweets", "utf-8", 14_640),
        ("tweets/api_v1_stream.jsonl", "tweets", "utf-8", 25),
        ("tweets/api_v1_timeline.json", "tweets", "utf-8", 20),
        ("tweets/api_v2_page.jsonl", "tweets", "utf-8", 100),
        ("tweets/api_v2_stream_with_error.jsonl", "tweets", "utf-8", 7),
    ],
)
def test_public_data_sets_load_completely(datasets, name, content, encoding, count):
    result = read_file(datasets / name, content, encoding=encoding)
    assert len(result.rows) == count
    assert [line for line, _ in result.rejects] == ([8] if "error" in name else [])
    if content == "tweets":
        assert all({"id", "user", "time"} <= row.keys() for row in result.rows)
