"""The commands train, classify, templates and evaluate classifier."""

import json
from pathlib import Path

import pytest

from classifier.model import DEFAULT_PATH, SuggestionModel
from services.cli import main
from tests.classifier.examples import make_planted_examples


@pytest.fixture
def tipcast(tmp_path, monkeypatch, capfd):
    """Run a command in a folder with labelled.csv; return its output, or its error if it fails."""
    monkeypatch.chdir(tmp_path)
    write_labelled("labelled.csv", zip(*make_planted_examples(200), strict=True))

    def run(command, status=0):
        with pytest.raises(SystemExit) as exit_:
            main(command.split())
        out, err = capfd.readouterr()
        assert exit_.value.code == status, err
        return err if status else out

    return run


def write_labelled(name, rows):
    Path(name).write_text("text,label\n" + "".join(f"{text},{label:d}\n" for text, label in rows))


def parse_labels(output):
    return [json.loads(line)["is_suggestion"] for line in output.splitlines()]


def test_classify_answers_in_input_order_across_batches(tipcast):
    Path("texts.txt").write_text("@acme please add a dark mode\nLovely day\nRain again\n" * 2000)
    output = tipcast("classify texts.txt --json")
    assert parse_labels(output) == [True, False, False] * 2000
    assert [json.loads(line)["line"] for line in output.splitlines()] == list(range(1, 6001))


def test_classify_explains_and_never_prints_an_escape_sequence(tipcast):
    Path("texts.txt").write_text("@acme please add a dark mode \x1b[2J\n")
    output = tipcast("classify texts.txt --explain")
    assert output.startswith("suggestion")
    assert "aspect: dark mode" in output
    assert "cue please" in output
    assert "\x1b" not in output


def test_a_trained_model_classifies_and_is_scored(tipcast):
    report = json.loads(tipcast("train labelled.csv labelled.csv --output m --json"))
    assert (report["rows"], report["distinct_texts"], report["suggestions"]) == (400, 200, 50)
    unseen = make_planted_examples(40, seed=1)
    write_labelled("unseen.csv", zip(*unseen, strict=True))
    assert parse_labels(tipcast("classify unseen.csv --model m --json")) == unseen.labels.tolist()
    assert json.loads(tipcast("evaluate classifier unseen.csv --score m --json"))["f1"] == 100


def test_corrections_build_on_one_another(tipcast):
    write_labelled("first.csv", [("please add a dark mode", False)])
    write_labelled("second.csv", [("oat milk at the kiosk", True)])
    assert "--corrections" in tipcast("train first.csv -o m", status=1)
    assert "Right: 1 of 1, from 0" in tipcast("train first.csv --corrections -o m")
    tipcast("train second.csv --corrections --base m -o m")
    assert parse_labels(tipcast("classify first.csv --model m --json")) == [False]
    assert parse_labels(tipcast("classify second.csv --model m --json")) == [True]


def test_mined_templates_reach_the_model(tipcast):
    Path("feedback.txt").write_text(
        "\n".join(make_planted_examples(80, positive_rate=1, seed=2).texts)
    )
    mined = tipcast("templates feedback.txt --limit 40 --domain-words birch")
    assert len(mined.splitlines()) == 40
    assert "birch" not in mined
    Path("templates.txt").write_text(mined)
    tipcast("train labelled.csv --templates templates.txt -o m")
    words = mined.split("\t")[0].split()
    assert SuggestionModel.load("m").features.templates[0] == " ... ".join(words)


def test_evaluate_prints_the_table_and_draws_the_plot(tipcast):
    command = "evaluate classifier labelled.csv --folds 2 --repeats 1"
    report = json.loads(tipcast(f"{command} --json --feedback labelled.csv --plot curves.svg"))
    names = [system["name"] for system in report["systems"]]
    assert " ".join(names) == "SVM1 SVM2 SVM3 SVM4 SVM5 FM1 FM2 FM3 FM4 default train"
    assert report["systems"][-1]["f1"] == {"mean": 100, "spread": 0}
    assert "FM4" in Path("curves.svg").read_text()
    assert "100.0 ±0.0" in tipcast(command).splitlines()[-1]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train one_class.csv -o m", "only one class"),
        ("train few.csv -o m", "too few rows"),
        ("train unlabelled.csv -o m", "no column for label"),
        ("train labelled.csv -o labelled.csv", "is also an input"),
        ("train labelled.csv -o absent/m", "cannot write absent/m"),
        ("train labelled.csv -o m --prevalence 10", "between 0 and 1"),
        ("train labelled.csv -o m --base torn", "torn: it is damaged or cut short"),
        ("classify labelled.csv --model labelled.csv", "not a tipcast model"),
        ("classify labelled.csv --model absent", "absent: No such file"),
        ("templates labelled.csv --max-length 1", "template lengths"),
        ("evaluate classifier few.csv", "too few rows"),
        ("evaluate classifier labelled.csv --plot curves.doc", "must end in .png"),
    ],
)
def test_a_mistake_gets_a_plain_message_and_spares_the_old_model(tipcast, command, message):
    write_labelled("one_class.csv", zip(*make_planted_examples(50, positive_rate=0), strict=True))
    write_labelled("few.csv", zip(*make_planted_examples(8), strict=True))
    Path("unlabelled.csv").write_text("id,text\na7,please add tabs\nb9,lovely day out\n")
    Path("torn").write_bytes(DEFAULT_PATH.read_bytes()[:-1])
    Path("m").write_text("old")
    assert message in tipcast(command, status=1)
    assert Path("m").read_text() == "old"
