"""The functions of the `tipcast` package that need no server."""

import pyarrow as pa
import pytest

import tipcast

MENUS = {"pier": "chowder oysters lobster", "kettle": "espresso latte croissant"}


def test_classify_texts_reads_a_table_and_returns_typed_results():
    table = pa.table({"text": ["@acme please add a dark mode", None, "Great pizza, rude staff"]})
    request, blank, review = tipcast.classify_texts(table)
    assert (request.is_suggestion, request.aspect) == (True, "dark mode")
    assert (blank.is_suggestion, blank.opinions) == (False, [])
    assert ("staff", "negative") in {
        (opinion.term, opinion.polarity) for opinion in review.opinions
    }
    assert tipcast.classify_texts([], fast=True).to_arrow().shape[0] == 0
    with pytest.raises(TypeError, match=r"texts\[1\] is int"):
        tipcast.classify_texts(["a", 5])


def test_group_texts_joins_paraphrases():
    texts = ["Please add a dark mode", "please add dark mode!", "My luggage never arrived", None]
    first, second, other, blank = tipcast.group_texts(texts)
    assert first.group == second.group != other.group
    assert blank.group is None


def test_fit_topics_separates_venues_and_reports_invalid_rows():
    rows = [
        {"user": number, "venue": venue, "text": f"Great {menu}<br>"}
        for venue, menu in MENUS.items()
        for number in range(20)
    ]
    tips = pa.Table.from_pylist([*rows, {"user": 1, "venue": "pier", "text": None}])
    with pytest.warns(UserWarning, match="Skipped 1 invalid rows; row 40: text is missing"):
        model = tipcast.fit_topics(tips, topic_count=2)
    assert [rejection.index for rejection in model.rejected] == [40]
    pairs = [{"user": 3, "venue": venue} for venue in MENUS]
    predictions = model.suggest_topics_in_batch(pairs, words=4)
    for prediction, menu in zip(predictions, MENUS.values(), strict=True):
        assert set(menu.split()) <= {entry.word for entry in prediction.words}
        assert prediction.basis == "user+venue"
    assert model.suggest_topics(venue="unknown").basis == "global"
    assert "br" not in model.export_parameters()["words"]["word"].to_pylist()
    totals = model.get_venue_topics().group_by("venue").aggregate([("probability", "sum")])
    assert totals["probability_sum"].to_pylist() == pytest.approx([1, 1], abs=1e-3)
    assert any(topic.examples for topic in model.topics)


def test_fit_topics_rejects_a_table_without_valid_rows():
    with pytest.raises(ValueError, match="no valid row; row 0: user is missing"):
        tipcast.fit_topics([{"venue": "pier", "text": "Good"}])
