import pytest

from services.worker import run_embedded_until_idle
from streams.errors import DependencyUnavailableError
from streams.state.controls import Rebuild, append_control
from streams.state.model_config import ModelConfigUpdate
from streams.view.predictions import PredictionService
from streams.view.reader import ViewReader
from tests.support.stack import Stack

MENUS = {"pier": "oysters chowder lobster", "kettle": "espresso latte scones"}


@pytest.fixture
def stack(tmp_path):
    with Stack(tmp_path) as stack:
        stack.send(
            "tips",
            [
                {"user": f"{venue}-fan-{number}", "venue": venue, "text": f"Great {menu}"}
                for venue, menu in MENUS.items()
                for number in range(20)
            ],
        )
        yield stack


def publish_and_open_reader(stack):
    run_embedded_until_idle(stack.settings)
    reader = ViewReader(stack.view)
    reader.load_latest()
    return reader


def get_word_probability(prediction, word):
    return {entry["word"]: entry["probability"] for entry in prediction["words"]}.get(word, 0)


def test_prediction_is_unavailable_before_the_first_publication(stack):
    with pytest.raises(DependencyUnavailableError, match="No model"):
        PredictionService(ViewReader(stack.view)).predict([("u", "pier")])


def test_each_query_backs_off_to_its_own_friends_and_categories(stack):
    stack.send("friends", [{"user": f"new-{v}", "friend": f"{v}-fan-0"} for v in MENUS])
    stack.send("venues", [{"venue": venue, "categories": [venue.upper()]} for venue in MENUS])
    stack.send("venues", [{"venue": f"new-{venue}", "categories": [venue]} for venue in MENUS])
    pairs = [("new-pier", None), (None, None), ("new-kettle", None)]
    pairs += [(None, "new-pier"), ("pier-fan-0", "pier"), (None, "new-kettle")]
    predictions = PredictionService(publish_and_open_reader(stack)).predict(pairs)
    bases = ["friends", "global", "friends", "categories", "user+venue", "categories"]
    assert [prediction["basis"] for prediction in predictions] == bases
    for seafood, coffee in (predictions[0:3:2], predictions[3::2]):
        assert get_word_probability(seafood, "oysters") > get_word_probability(coffee, "oysters")
        assert get_word_probability(seafood, "latte") < get_word_probability(coffee, "latte")


def test_category_pool_is_updated_with_the_catalog(stack):
    stack.send("venues", [{"venue": venue, "categories": ["Food"]} for venue in ("pier", "new")])
    reader = publish_and_open_reader(stack)
    predictions = PredictionService(reader)
    (before,) = predictions.predict([(None, "new")])
    stack.send("venues", [{"venue": "pier"}, {"venue": "kettle", "categories": ["Food"]}])
    run_embedded_until_idle(stack.settings)
    reader.load_latest()
    (after,) = predictions.predict([(None, "new")])
    assert get_word_probability(before, "oysters") > get_word_probability(before, "latte")
    assert get_word_probability(after, "oysters") < get_word_probability(after, "latte")


def test_rows_fetched_before_a_rebuild_are_fetched_again(stack):
    reader, fetched = publish_and_open_reader(stack), []

    def fetch_then_rebuild(keys):
        fetched.append(reader.read_rows(keys))
        if len(fetched) == 1:
            append_control(stack.log, Rebuild(rebuild=ModelConfigUpdate(topics=2)))
            run_embedded_until_idle(stack.settings)
            reader.load_latest()
        return fetched[-1]

    pairs = [("pier-fan-0", "pier")]
    raced = PredictionService(reader).predict(pairs, fetch=fetch_then_rebuild)
    assert len(fetched) == 2
    assert len(raced[0]["topics"]) <= 2
    assert raced == PredictionService(reader).predict(pairs)
