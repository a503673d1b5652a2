"""`tipcast evaluate topics` end to end, on synthetic tips with planted structure."""

import json

import pyarrow.csv
import pytest

from sampler.evaluation.experiment import BASELINES, TOPIC_MODELS
from tests.services.cli.running import run_tipcast


@pytest.fixture(scope="module")
def directory(planted, tmp_path_factory):
    directory = tmp_path_factory.mktemp("evaluation")
    pyarrow.csv.write_csv(planted.drop_columns("time"), directory / "tips.csv")
    venues = [{"venue": str(venue), "categories": [f"theme {venue % 3}"]} for venue in range(15)]
    (directory / "venues.json").write_text(json.dumps(venues))
    return directory


@pytest.fixture(scope="module")
def document(directory):
    options = "--topic-counts", 6, "--seeds", 2, "--json", "--plot", directory / "plot.svg"
    venues = "--venues", directory / "venues.json"
    return run_tipcast("evaluate", "topics", directory / "tips.csv", *options, *venues).json()


@pytest.fixture(scope="module")
def results(document):
    return {result["system"]: result for result in document["results"] + document["cold_start"]}


def test_every_system_is_scored_and_plotted(document, results, directory):
    assert len(document["results"]) == 16
    assert all(result["deviations"]["perplexity"] > 0 for result in results.values())
    plot = (directory / "plot.svg").read_text()
    assert all(f"<!-- {system} -->" in plot for system in [*TOPIC_MODELS, *BASELINES])


def test_only_venue_aware_systems_beat_the_corpus_unigram(results):
    blind = {"ULDA", "AT", "uJST", "Commonest words", "New venue, alone"}
    baseline = results["Commonest words"]["perplexity"]
    matches = {
        system for system, result in results.items() if result["perplexity"] < 0.8 * baseline
    }
    assert matches == results.keys() - blind


def test_default_model_predicts_user_sentiment(results):
    assert results["Default, batch"]["sentiment"] > 95
    assert results["Default, batch"]["sentiment_majority"] < 65


def test_the_table_has_a_row_for_each_system(directory):
    result = run_tipcast(
        "evaluate", "topics", directory / "tips.csv", "--topic-counts", 1, "--seeds", 1
    )
    rows = [line.split("  ")[0] for line in result.out.splitlines()]
    assert result.code == 0
    assert {*TOPIC_MODELS, *BASELINES} <= set(rows)
    assert "nan" not in result.out.split()
    assert "lexicon's labels" in result.out


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--topic-counts", "10,x", "numbers from 1 to 1024"),
        ("--topic-counts", "0", "numbers from 1 to 1024"),
        ("--plot", "plot.doc", "ends in .png"),
        ("--plot", "missing/plot.png", "no directory"),
    ],
)
def test_invalid_option_is_rejected(directory, option, value, message):
    result = run_tipcast("evaluate", "topics", directory / "tips.csv", option, value)
    assert (result.code, result.out) == (1, "")
    assert message in result.err
