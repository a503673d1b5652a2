"""From events in the log to answers in the view, embedded and on Kafka with Redis."""

import random
import time

import numpy as np
import orjson
import pytest

from classifier.inbox.results import Filters
from classifier.model import SuggestionModel
from classifier.training import Examples, apply_corrections
from streams.errors import FatalStateError
from streams.events.ingestion import serialize_events
from streams.log import Partition
from streams.state.controls import NameTopic, Rebuild, append_control
from streams.state.model_config import ModelConfigUpdate
from tests.support.worker_harness import make_tips, make_tips_with_word, sample

DARK_MODE = {"id": "w1", "user": "ann", "text": "@acme please add a dark mode, call 617-555-0142"}


def test_predictions_fit_their_venues(harness):
    harness.send("tips", sample()["tips"])
    status = harness.run_new_worker()
    assert (status.tips, status.retained_tips, status.lag) == (6000, 6000, 0)
    assert "oysters" in harness.predict_words("harbor-oyster-bar")
    assert "oysters" not in harness.predict_words("copper-kettle-coffee")
    assert harness.predict("u17", "harbor-oyster-bar")["basis"] == "user+venue"


def test_invalid_record_is_a_dead_letter_and_its_batch_is_processed(harness):
    valid = orjson.dumps({"user": "u", "venue": "v", "text": "fine"})
    invalid = [b"\xff\xfe", b"{", b"[]", b'{"user":"u","venue":"v","text":7}', valid + b"," + valid]
    invalid.append(orjson.dumps({"user": "u", "venue": "v", "text": "x" * 600_000}))
    harness.log.append(
        "tips", [(b"v", value, [("trace", b"7")]) for b in invalid for value in (valid, b)]
    )
    status = harness.run_new_worker()
    assert (status.tips, status.rejected) == (len(invalid), len(invalid))
    letters = harness.read_records("dead-letters")
    assert [letter.value for letter in letters] == invalid
    headers = dict(letters[1].headers)
    assert (letters[1].key, headers["trace"], headers["tipcast-offset"]) == (b"v", b"7", b"3")
    assert headers["tipcast-error"]


def test_every_event_has_one_counter_across_restarts(harness):
    events = [*make_tips(50), {"user": "u"}, *make_tips(10, ids=False)]
    for _ in range(2):
        harness.log.append("tips", serialize_events("tips", events, id_seed="one file").records)
        harness.send("tips", make_tips(5, ids=False))
        harness.send("tweets", [{"id": "t1", "text": "a tweet may share a tip's id"}])
        status = harness.run_new_worker()
    assert (status.tips, status.tweets, status.rejected, status.duplicates) == (70, 1, 1, 62)
    assert harness.read_records("dead-letters") == []


@pytest.mark.parametrize("seed", range(3))
def test_any_batching_and_restarts_count_each_id_once(embedded, seed):
    rng, pool, sent = random.Random(seed), make_tips(300), []
    for _ in range(4):
        worker = embedded.create_worker()
        for _ in range(rng.randrange(1, 8)):
            sent += (batch := rng.choices(pool, k=rng.randrange(1, 60)))
            embedded.send("tips", batch)
            worker.step()
    status, distinct = embedded.run_new_worker(), len({tip["id"] for tip in sent})
    assert (status.tips, status.retained_tips) == (distinct, distinct)
    assert status.duplicates == len(sent) - distinct


def test_new_word_is_served_from_the_next_publication(embedded):
    embedded.send("tips", make_tips(3000))
    worker = embedded.create_worker()
    embedded.run_until_idle(worker)
    embedded.send("tips", make_tips_with_word("khachapuri"))
    embedded.step_until(worker, until=lambda: embedded.get_status().tips == 3030)
    assert "khachapuri" in embedded.predict_words("harbor-oyster-bar")


def test_topics_keep_their_ids_and_names_across_a_restart(embedded):
    embedded.send("tips", make_tips(4000))
    embedded.run_new_worker()
    top = embedded.predict(None, "harbor-oyster-bar")["topics"][0]
    control = NameTopic(topic=top["id"], name="Raw bar", id="a1", words=top["words"])
    append_control(embedded.log, control)

    def list_labels():
        with embedded.open_reader().lock_predictor() as predictor:
            return {t["id"]: (t["label"], t["trend"], t["rising"]) for t in predictor.list_topics()}

    before, labels = embedded.run_new_worker(), list_labels()
    after = embedded.run_new_worker()
    assert after.model_version > before.model_version
    assert embedded.predict(None, "harbor-oyster-bar")["topics"][0]["id"] == top["id"]
    assert labels[top["id"]][0] == "Raw bar"
    assert list_labels() == labels


def test_a_suggestion_is_written_out_digested_and_learned_at_its_venue(harness):
    harness.send("venues", [{"venue": "acme-cafe", "handles": ["@Acme"]}])
    harness.send("tweets", [DARK_MODE, {"id": "w2", "text": "Lovely weather in town today"}])
    status = harness.run_new_worker()
    assert (status.tweets, status.suggestions, status.tips, status.retained_tips) == (2, 1, 0, 1)
    [written] = harness.read_outputs("suggestion-tweets")
    assert (written["id"], written["target"], written["venue"]) == ("w1", "@acme", "acme-cafe")
    assert "0142" not in written["text"]
    assert harness.predict("ann", "acme-cafe")["basis"] == "user+venue"
    with harness.open_reader().lock_inbox() as inbox:
        assert [group["label"] for group in inbox.list_groups(Filters("suggestion"))[0]] == [
            "dark mode"
        ]


def test_a_correction_takes_a_tweet_out_of_the_digest(embedded):
    embedded.send("tweets", [DARK_MODE])
    worker, reader = embedded.create_worker(), embedded.open_reader()
    for label, groups in [(True, 1), (False, 0), (True, 1)]:
        embedded.send("corrections", [{"text": DARK_MODE["text"], "label": label}])
        embedded.run_until_idle(worker)
        reader.load_latest()
        with reader.lock_inbox() as inbox:
            assert len(inbox.list_groups(Filters("suggestion"))[0]) == groups


def test_new_classifier_reclassifies_retained_tweets_and_a_corrupt_one_is_ignored(
    embedded, tmp_path
):
    path, text = tmp_path / "own.model", "Lovely weather in town today"
    SuggestionModel.load_default().save(path)
    worker = embedded.create_worker(classifier=path)
    corrected = apply_corrections(
        SuggestionModel.load_default(), Examples([text], np.array([True]))
    )
    changes = [lambda: None, lambda: corrected.save(path), lambda: path.write_bytes(b"torn")]
    for suggestions, change in zip([0, 2, 3], changes, strict=True):
        change()
        embedded.send("tweets", [{"text": text}])
        assert embedded.run_until_idle(worker).suggestions == suggestions


def test_each_check_in_gets_a_prediction(harness):
    harness.send("tips", make_tips(2000))
    worker = harness.create_worker()
    harness.run_until_idle(worker)
    harness.send(
        "check-ins", [{"id": n, "user": "u17", "venue": "harbor-oyster-bar"} for n in range(9)]
    )
    harness.run_until_idle(worker)
    answers = harness.read_outputs("topic-suggestions")
    assert [answer["id"] for answer in answers] == [str(n) for n in range(9)]
    assert answers[0]["words"] == harness.predict("u17", "harbor-oyster-bar")["words"]


def test_cold_start_backs_off_to_friends_and_categories(embedded):
    embedded.send("tips", make_tips(2000))
    embedded.send("friends", [{"user": "u17", "friend": "newcomer"}])
    venues = [{"venue": name, "categories": ["Seafood"]} for name in ("harbor-oyster-bar", "new")]
    embedded.send("venues", venues)
    embedded.run_new_worker()
    assert embedded.predict("newcomer", "new")["basis"] == "friends+categories"


def test_a_rebuild_is_served_only_once_it_has_settled(harness):
    harness.send("tips", make_tips(2000))
    worker = harness.create_worker()
    old = harness.run_until_idle(worker)
    append_control(harness.log, Rebuild(rebuild=ModelConfigUpdate(model="aslda", topics=4)))
    harness.step_until(worker, until=lambda: harness.get_status().recipe != old.recipe)
    assert harness.get_status().settled
    assert harness.run_until_idle(worker).tips == 2000
    with pytest.raises(FatalStateError, match="learned with --topics 4"):
        harness.create_worker().step()
    harness.run_new_worker(topics=None)
    with harness.open_reader().lock_predictor() as predictor:
        assert len(predictor.list_topics()) == 4


def test_oldest_tips_are_evicted_and_their_memory_is_freed(embedded):
    worker = embedded.create_worker(max_tips=1000)
    embedded.send("tips", make_tips_with_word("khachapuri", venue="closed-down"))
    for first in range(0, 6000, 2000):
        embedded.send("tips", make_tips(2000, first))
        status = embedded.run_until_idle(worker)
    assert status.tips == 6030
    assert 900 <= status.retained_tips <= 1000
    assert len(worker.task.state.topics.model) <= 2300
    assert len(worker.task.partitions[Partition("tips", 0)].deduplicator) <= 1250
    assert embedded.predict(None, "closed-down")["basis"] == "global"


def test_superseded_venue_entries_are_compacted(embedded):
    worker = embedded.create_worker()
    for day in range(4):
        embedded.send("venues", [{"venue": n, "name": f"day {day}"} for n in range(900)])
        embedded.run_until_idle(worker)
    assert worker.task.partitions[Partition("venues", 0)].row_count < 3000
    with embedded.open_reader().lock_catalog() as catalog:
        assert [venue.name for venue in catalog.venues.values()] == ["day 3"] * 900


def test_a_settled_worker_writes_nothing(embedded):
    embedded.send("tips", make_tips(500))
    worker = embedded.create_worker()
    before, files = embedded.run_until_idle(worker), embedded.list_checkpoint_files("*/*")
    deadline = time.monotonic() + 1.2
    embedded.step_until(worker, until=lambda: time.monotonic() > deadline)
    assert (embedded.get_status(), embedded.list_checkpoint_files("*/*")) == (before, files)


def test_a_venue_has_example_tips_without_contacts(embedded):
    text = "Great oysters, book at chef@example.com"
    embedded.send("tips", [{"user": "u", "venue": "v", "text": text}])
    embedded.run_new_worker()
    [example] = embedded.open_reports().get_profile("v")["examples"]
    assert example["text"].startswith("Great oysters")
    assert "chef" not in example["text"]
