import numpy as np
import pyarrow as pa
import pytest

from language.hashing import hash_strings
from language.sentiment import Lexicon
from language.tokens import tokenize_texts
from language.vocabulary import Vocabulary
from sampler.evaluation.split import Dataset, InsufficientTipsError


def list_pairs(corpus):
    return set(zip(corpus.users.tolist(), corpus.venues.tolist(), strict=True))


def with_tips(table, *tips):
    rows = [{"user": user, "venue": venue, "text": text, "time": 0.0} for user, venue, text in tips]
    return Dataset(pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)]), Lexicon())


def test_a_fifth_of_the_pairs_is_held_out_whole(split):
    train, test = list_pairs(split.train), list_pairs(split.test)
    assert not train & test
    assert len(test) / len(train | test) == pytest.approx(0.2, abs=0.005)
    assert split.train.size + split.test.size == 1500
    assert (np.diff(split.train.times) > 0).all()


def test_the_seed_decides_the_split(planted, split):
    dataset = Dataset(planted, Lexicon())
    assert list_pairs(dataset.split_by_pair(0).test) == list_pairs(split.test)
    assert list_pairs(dataset.split_by_pair(1).test) != list_pairs(split.test)


def test_held_out_venues_are_new(planted):
    split = Dataset(planted, Lexicon()).split_by_venue(0)
    assert len(set(split.test.venues)) == 3
    assert not set(split.test.venues) & set(split.train.venues)


def test_users_and_venues_with_one_tip_are_dropped(planted):
    split = with_tips(planted, ("once", "1", "taco"), ("1", "once", "taco")).split_by_pair(0)
    assert split.train.size + split.test.size == 1500


def test_the_vocabulary_comes_from_the_training_tips_alone(planted):
    dataset, key = with_tips(planted, ("1", "1", "kelp kelp kelp taco")), hash_strings(["kelp"])[0]
    user, venue = (
        np.flatnonzero(keys == hash_strings(["1"]))[0]
        for keys in (dataset.user_hashes, dataset.venue_hashes)
    )
    splits = [dataset.split_by_pair(seed) for seed in range(20)]
    trained = [(user, venue) in list_pairs(split.train) for split in splits]
    assert set(trained) == {True, False}
    assert [key in split.word_hashes for split in splits] == trained


def test_the_product_reads_the_same_words_from_the_texts(planted):
    rare = [(str(user), "1", f"Café{user} #rare{user}, tacos") for user in range(20)]
    split, vocabulary = with_tips(planted, *rare).split_by_pair(0), Vocabulary()
    documents = vocabulary.encode(split.texts, tokenize_texts(split.texts))
    assert len(split.word_hashes) == 20
    np.testing.assert_array_equal(documents.offsets, split.train.offsets)
    np.testing.assert_array_equal(
        vocabulary.hashes[documents.words], split.word_hashes[split.train.words]
    )


def test_small_dataset_is_rejected_with_reason(planted):
    with pytest.raises(InsufficientTipsError, match="at least 50 training tips"):
        Dataset(planted.slice(0, 30), Lexicon()).split_by_pair(0)
