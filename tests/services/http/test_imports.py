"""File uploads."""

import gzip

import pytest

import tipcast
from services.files import uploads
from services.files.options import ReadOptions

CSV = b"user,venue,text\nu1,upload-venue,Great soup\nu2,,No venue\n"
HEADERS = {"Content-Type": "application/octet-stream"}


def test_preview_stores_nothing_and_a_repeated_import_counts_once(sample, tmp_path):
    path = tmp_path / "tips.csv.gz"
    path.write_bytes(gzip.compress(CSV))
    tip_count = sample.wait_until_up_to_date()["tips"]
    with tipcast.Client(sample.url) as client:
        preview = client.preview_file("tips", path)
        assert [event["text"] for event in preview.events] == ["Great soup"]
        assert preview.rejections == [{"location": "line 3", "reason": "venue is empty"}]
        assert sample.wait_until_up_to_date()["tips"] == tip_count
        for _ in range(2):
            assert client.import_file("tips", path) == {"accepted_count": 1, "rejected_count": 1}
    assert sample.wait_until_up_to_date()["tips"] == tip_count + 1


def test_unreadable_file_imports_no_row(sample):
    tip_count = sample.wait_until_up_to_date()["tips"]
    content = CSV + b"u3,upload-venue,Caf\xe9\n"
    response = sample.client.post("/v1/imports/tips", content=content, headers=HEADERS)
    assert (response.status_code, "line 4 is not utf-8" in response.text) == (422, True)
    assert sample.wait_until_up_to_date()["tips"] == tip_count


def test_media_types_that_skip_the_cors_preflight_are_refused(sample):
    headers = {"Content-Type": "text/plain"}
    assert sample.client.post("/v1/imports/tips", content=CSV, headers=headers).status_code == 415


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_EXPANDED_BYTES"])
def test_upload_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(uploads, limit, 1000)
    with pytest.raises(uploads.UploadTooLargeError):
        uploads.read_upload(gzip.compress(CSV * 600), "tips.csv.gz", "tips", ReadOptions())


def test_table_without_a_header_offers_numbered_columns():
    content = b"11,21,31,Great soup\n12,22,32,Good bread\n"
    result, _, error = uploads.read_upload(content, "tips.csv", "tips", ReadOptions())
    assert error
    assert result["columns"] == [f"column {number}" for number in (1, 2, 3, 4)]
    options = ReadOptions(columns="user=2,venue=1,text=4")
    result, _, error = uploads.read_upload(content, "tips.csv", "tips", options)
    assert (error, result["events"][0]["user"]) == (None, "21")
