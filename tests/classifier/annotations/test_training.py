"""The corpus, model files, and training on a user's labels through the command line."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

from classifier.annotations import outputs
from classifier.annotations.corpus import Span, build_training_set, parse_line, read_corpus
from classifier.annotations.model import DEFAULT_PATH, AnnotatorModel, InvalidModelFileError
from classifier.annotations.schema import CATEGORIES, NEGATIVE, POSITIVE
from classifier.model import SuggestionModel
from services.cli import main
from services.files.opinions import read_opinion_files
from tests.classifier.examples import make_planted_examples

SUBJECTS = {"battery": ["battery", "charger"], "screen": ["screen", "display"]}
ADJECTIVES = {"positive": ["great", "superb", "solid"], "negative": ["awful", "weak", "broken"]}


@pytest.fixture
def run_command(tmp_path, monkeypatch, capfd):
    """Return a command's JSON lines, or its standard error if `status` is not 0."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        with pytest.raises(SystemExit) as exit_info:
            main([*command.split(), "--json"])
        output, error = capfd.readouterr()
        assert exit_info.value.code == status, error
        return error if status else list(map(json.loads, output.splitlines()))

    return run


def write_opinion_file(path, row_count):
    rng, lines = random.Random(0), ["text,category,polarity,term"]
    for index in range(row_count):
        category, polarity = rng.choice(list(SUBJECTS)), rng.choice(list(ADJECTIVES))
        term, adjective = rng.choice(SUBJECTS[category]), rng.choice(ADJECTIVES[polarity])
        lines.append(f"Day {index}. The {term} is {adjective},{category},{polarity},{term}")
    Path(path).write_text("\n".join(lines))


def test_markup_becomes_token_targets():
    example = parse_line("m\t[+food Café {pie}] but [S,-wait add a {till}]")
    assert example.text == "Café pie but add a till"
    assert example.spans == (
        Span(0, 9, (("food", POSITIVE),), False, ((6, 9),)),
        Span(14, 24, (("wait", NEGATIVE),), True, ((20, 24),)),
    )
    targets = build_training_set([example], CATEGORIES).targets.T
    assert targets[outputs.OPINION].tolist() == [1, 1, 0, 1, 1, 1]
    assert targets[outputs.REQUEST].tolist() == [0, 0, 0, 1, 1, 1]
    assert targets[outputs.SPAN_START].tolist() == [1, 0, 0, 1, 0, 0]
    np.testing.assert_array_equal(targets[outputs.TERM], [0, 1, np.nan, 0, 0, 1])


def test_corpus_is_well_formed():
    for example in read_corpus():
        assert {category for category, _ in example.opinions} <= set(CATEGORIES), example
        assert example.spans is None or not set("[]{}\t") & set(example.text), example


def test_default_model_file_is_under_10_megabytes():
    assert DEFAULT_PATH.stat().st_size < 10**7


def test_truncated_model_file_is_rejected(tmp_path):
    (tmp_path / "model").write_bytes(DEFAULT_PATH.read_bytes()[:-100])
    with pytest.raises(InvalidModelFileError, match="cannot use the model"):
        AnnotatorModel.load(tmp_path / "model")


def test_format_1_classifier_decides_suggestions_alone(run_command):
    model = SuggestionModel.load_default()
    SuggestionModel(model.features, model.machine.rescale_scores(1, 30), 0.5).save("m")
    Path("texts.txt").write_text("The soup was cold\n")
    (result,) = run_command("classify texts.txt --model m")
    assert (result["is_suggestion"], result["is_complaint"]) == (True, True)


def test_corrections_override_both_stages_and_keep_stage2(run_command):
    Path("labels.csv").write_text("text,label\nPlease add a dark mode,0\nThe soup was cold,1\n")
    run_command("train labels.csv --corrections -o m")
    Path("texts.txt").write_text("please add a DARK mode!\nthe soup was cold\n")
    for option in ("", "--fast"):
        results = run_command(f"classify texts.txt --model m {option}")
        assert [result["is_suggestion"] for result in results] == [False, True]
    assert AnnotatorModel.load("m").suggestion_calibration is not None


def check_custom_categories(run_command, option):
    write_opinion_file("labels.csv", 120)
    (report,) = run_command(f"train labels.csv --opinions -o m {option}")
    assert report["categories"] == ["battery", "screen"]
    assert AnnotatorModel.load("m").fingerprint == report["fingerprint"]
    Path("texts.txt").write_text("The display is superb. The charger is awful.\n")
    (result,) = run_command("classify texts.txt --model m")
    assert [(x["category"], x["polarity"], x["term"]) for x in result["opinions"]] == [
        ("screen", "positive", "display"),
        ("battery", "negative", "charger"),
    ]
    (scores,) = run_command("evaluate opinions labels.csv --model m")
    assert scores["both_stages"]["pairs"]["f1"] > 95


def test_training_learns_custom_categories(run_command):
    check_custom_categories(run_command, "")


def test_fine_tuning_learns_custom_categories(run_command):
    pytest.importorskip("torch")
    check_custom_categories(run_command, "--fine-tune")


def test_fine_tuning_learns_suggestions_and_keeps_opinions(run_command):
    pytest.importorskip("torch")
    rows = zip(*make_planted_examples(120), strict=True)
    Path("labels.csv").write_text("text,label\n" + "".join(f"{x},{y:d}\n" for x, y in rows))
    run_command("train labels.csv --fine-tune -o m")
    assert run_command("evaluate classifier labels.csv --score m")[0]["f1"] > 95
    Path("texts.txt").write_text("The soup was cold\n")
    (result,) = run_command("classify texts.txt --model m")
    assert [(x["category"], x["polarity"]) for x in result["opinions"]] == [("food", "negative")]


def test_opinion_rows_are_grouped_by_text(tmp_path):
    text = "Nice café, but slow service"
    rows = [
        {"text": text, "category": "General", "polarity": "positive", "term": "café"},
        {"text": text, "category": "service", "polarity": "negative", "quote": "SLOW service"},
        {"text": "Open on Sundays"},
    ]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, second = read_opinion_files([tmp_path / "labels.jsonl"])
    assert sorted(first.spans) == [
        Span(0, 10, (("general", POSITIVE),), terms=((5, 10),)),
        Span(16, 28, (("service", NEGATIVE),)),
    ]
    assert second.spans == ()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,label\na,1", "", "columns text, category and polarity"),
        ("text,category,polarity\na,food,great", "", "line 2: polarity 'great'"),
        ("text,category,polarity,term\na,food,positive,pie", "", "'pie' is not in the text"),
        ("text,category,polarity\na,food,positive", "", "too few rows"),
        ("", "--corrections", "--opinions cannot be combined with --corrections"),
    ],
)
def test_invalid_opinion_file_is_rejected(run_command, content, options, message):
    Path("labels.csv").write_text(content)
    assert message in run_command(f"train labels.csv --opinions -o m {options}", status=1)
    assert not Path("m").exists()


def test_default_model_scores_on_semeval_2016(run_command, datasets):
    path = datasets / "sentiment/rest16_quad_train.tsv"
    scores = run_command(f"evaluate opinions {path} --semeval")[0]["both_stages"]
    assert scores["pairs"]["f1"] >= 70
    assert scores["has_complaint"]["f1"] >= 78
    assert scores["has_complaint"]["precision"] >= 80
