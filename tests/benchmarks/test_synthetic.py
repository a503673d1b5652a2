import json

import numpy as np
import pytest

from benchmarks.report import print_report
from benchmarks.synthetic import NO_TOPIC, Stream, encode_events, spell_word
from streams.events.decoding import decode


def test_a_seed_repeats_and_another_differs():
    assert Stream(500, seed=1).generate_tips(500) == Stream(500, seed=1).generate_tips(500)
    assert Stream(500, seed=1).generate_tips(500) != Stream(500, seed=2).generate_tips(500)


def test_batches_continue_the_stream():
    stream = Stream(200)
    first, second = stream.generate_tips(100).to_pydict(), stream.generate_tips(100).to_pydict()
    assert len({*first["id"], *second["id"]}) == 200
    assert max(first["time"]) < min(second["time"])


def test_the_vocabulary_grows_about_as_the_square_root():
    small, large = (Stream(size).generate_corpus(size).ranks for size in (10_000, 160_000))
    assert 3.5 < len(large) / len(small) < 6
    assert len(set(spell_word(large).to_pylist())) == len(large)


def test_each_word_has_one_planted_topic():
    corpus = Stream(5000, topics=8).generate_corpus(5000)
    topical = corpus.topics != NO_TOPIC
    pairs = set(zip(corpus.words[topical], corpus.topics[topical], strict=True))
    assert len(pairs) == len(np.unique(corpus.words[topical]))
    assert {topic for _, topic in pairs} == set(range(8))


@pytest.mark.parametrize("event_type", ["tips", "tweets"])
def test_events_decode_to_the_generated_values(event_type):
    table = getattr(Stream(1000), f"generate_{event_type}")(1000)
    decoded = decode(event_type, encode_events(table)).table
    for column in ("id", "user", "time"):
        assert decoded[column].to_pylist() == table[column].to_pylist()


def test_a_report_is_one_line_of_json(capsys):
    print_report({"vlda": np.float32(3.14159)}, tokens=10)
    line = json.loads(capsys.readouterr().out)
    assert line["ratios"] == {"vlda": 3.142}
    assert line["context"]["tokens"] == 10
    assert line["context"]["machine"]["cores"] >= 1
