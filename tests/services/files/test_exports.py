"""Synthetic files in the shapes of real exports, and workbooks."""

import datetime
import io
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from services.files.importing import preview_file
from services.files.options import FileError, ReadOptions
from services.files.reader import InputFile
from streams.events.timestamps import parse_timestamp
from tests.services.files.reading import read_file

EXPORTS = Path(__file__).with_name("exports")
SOUP = "The barley soup is lovely"
FOURSQUARE = {"user": "7001", "venue": "fv1", "venue_name": "Elm Canteen", "time": "1709546401"}
ELM = {"constants": ["venue=elm"]}


@pytest.mark.parametrize(
    ("name", "content", "options", "row_count", "expected"),
    [
        (
            "twitter_archive_tweets.js",
            "tweets",
            {},
            3,
            {"id": "1700000000000000201", "time": "2024-03-04 11:00"},
        ),
        ("google_play_reviews.csv", "tweets", {}, 3, {"time": "2019-01-15 10:00", "rating": 4}),
        (
            "twarc_escaped_newlines.csv",
            "texts",
            {},
            4,
            {"text": "@twarcco\nPlease add a dark mode"},
        ),
        ("html_in_tips.csv", "tips", {}, 4, {"text": "I don't like the fish & chips\nSoggy"}),
        ("translated_reviews.csv", "tips", {}, 4, {"text": "Lovely soup"}),
        ("foursquare_tips_response.json", "tips", {}, 3, FOURSQUARE),
        ("foursquare_tips_array.json", "tips", {}, 3, FOURSQUARE),
        (
            "serpapi_maps_reviews.json",
            "tips",
            ELM,
            3,
            {"user": "8001", "text": SOUP, "time": "2024-03-01 10:00"},
        ),
        (
            "serpapi_maps_reviews.json",
            "tips",
            {
                "records": "reviews",
                "columns": "user=user.name,venue=place_info.title,time=iso_date",
            },
            3,
            {"user": "User 1", "venue": "Elm Canteen", "id": "sr1", "rating": 4},
        ),
        (
            "bluesky_posts.json",
            "tweets",
            {},
            3,
            {"user": "did:plc:example1", "handle": "user1.example", "time": "2024-03-01 10:00"},
        ),
        (
            "single_venue_reviews.csv",
            "tips",
            ELM,
            3,
            {"id": "mr1", "user": "user1", "venue": "elm", "text": SOUP, "rating": 4},
        ),
        (
            "twint.csv",
            "tweets",
            {},
            3,
            {"user": "9001", "handle": "user1", "time": "2024-03-22T01:05:07Z"},
        ),
        (
            "zomato_reviews.csv",
            "tips",
            {},
            3,
            {"user": "User 1", "venue": "Elm Canteen", "time": "2024-03-25 15:54"},
        ),
    ],
)
def test_export_loads(name, content, options, row_count, expected):
    result = read_file(EXPORTS / name, content, **options)
    assert (len(result.rows), result.rejects) == (row_count, [])
    if "time" in expected:
        expected = expected | {"time": parse_timestamp(expected["time"])}
    assert {field: result.rows[0].get(field) for field in expected} == expected


def test_placeholder_authors_are_distinct():
    rows = read_file(EXPORTS / "google_play_reviews.csv", "tweets").rows
    assert len({row["user"] for row in rows}) == 3
    assert not any("handle" in row for row in rows)


def test_preview_counts_debezium_delete():
    with InputFile(EXPORTS / "debezium_envelope.jsonl", "tips", ReadOptions(), print) as file:
        preview = preview_file(file)
    assert [event["id"] for event in preview.events] == ["dz1", "dz2", "dz3", "dz2"]
    assert (preview.accepted_count, preview.deletion_count, preview.rejected_count) == (5, 1, 0)


def test_rejections_in_a_wrapped_list_have_record_numbers():
    rejects = read_file(EXPORTS / "serpapi_maps_reviews.json", "tips").rejects
    assert rejects == [(number, "venue is missing") for number in (1, 2, 3)]


def test_wrong_records_path_error_lists_the_keys():
    with pytest.raises(FileError, match=r"--records tips is not a list.* meta, response"):
        read_file(EXPORTS / "foursquare_tips_response.json", "tips", records="tips")


def test_nested_parquet_columns(load):
    table = pa.Table.from_pylist([{"actor": {"id": 7}, "venue": {"id": "v"}, "body": SOUP}])
    pq.write_table(table, output := io.BytesIO())
    rows = load("tips.parquet", output.getvalue(), columns="user=actor.id").rows
    assert rows == [{"user": "7", "venue": "v", "text": SOUP}]


def test_workbook(load):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes about the export"])
    sheet = workbook.create_sheet("Tips")
    for row in (
        ["Tips of May"],
        [],
        ["User", "Venue", "Review", "Date", "Stars"],
        ["007", 12, 'Two\nlines, "quoted"', datetime.datetime(1970, 1, 2, 12), 4.5],
        [570306133677760513, 12, "Rounded by Excel"],
        [17, "v", SOUP, datetime.date(1970, 1, 3)],
    ):
        sheet.append(row)
    workbook.save(output := io.BytesIO())
    result = load("tips.xlsx", output.getvalue())
    assert result.rows == [
        {
            "user": "007",
            "venue": "12",
            "text": 'Two\nlines, "quoted"',
            "time": 129_600,
            "rating": 4.5,
        },
        {"user": "17", "venue": "v", "text": SOUP, "time": 172_800},
    ]
    assert result.rejects == [(5, "user 5.70306E+17 was rounded by a spreadsheet")]
    assert "reading the sheet Tips" in result.notices[0]
    assert load("tips.xlsx", output.getvalue(), "texts", records="Sheet").lines == [1]
