import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from classifier import storage
from classifier.default import build_default_model, read_corpus
from classifier.model import DEFAULT_PATH, InvalidModelFileError, SuggestionModel
from tests.classifier.examples import predict_labels, predict_probabilities

DEFAULT = SuggestionModel.load_default()
CONTENT = DEFAULT_PATH.read_bytes()
PARAMETERS = np.concatenate([part.ravel() for part in DEFAULT.machine])
SUGGESTIONS = [
    "@acme please add a dark mode",
    "It would be great if the lounge opened before six",
    "@citybus you should run the night route on Sundays too",
    "Allow users to export their playlists",
]
OTHERS = [
    "@acme my parcel is three days late",
    "I should really go to bed",
    "Acme adds a dark mode to its reader https://example.com/news",
    "Lovely dinner, thanks for having us!",
    "",
]


def test_default_model_classifies_clear_cases():
    assert predict_labels(DEFAULT, SUGGESTIONS + OTHERS) == [True] * 4 + [False] * 5


def test_the_default_model_is_small_and_is_what_the_corpus_builds():
    built, texts = build_default_model(), read_corpus().texts
    assert len(CONTENT) < 3 << 20
    assert built.features == DEFAULT.features, "run python -m classifier.default"
    assert predict_probabilities(built, texts) == pytest.approx(
        predict_probabilities(DEFAULT, texts), abs=0.01
    )


def test_score_is_independent_of_the_batch():
    edge_cases = ["", "\0", "\ud800", "🙂" * 50, "请添加深色模式", "please add it " * 5000, "", ""]
    strings = [*edge_cases, *read_corpus().texts[:1500], *edge_cases]
    batched = predict_probabilities(DEFAULT, strings)
    assert ((batched >= 0) & (batched <= 1)).all()
    for row in [*range(8), *range(8, len(strings), 37)]:
        assert predict_probabilities(DEFAULT, [strings[row]])[0] == batched[row]
    assert len(predict_probabilities(DEFAULT, [])) == 0


def test_an_explanation_adds_up_to_the_log_odds():
    text = SUGGESTIONS[0]
    attributions = DEFAULT.explain(text, limit=100)
    probability = float(predict_probabilities(DEFAULT, [text])[0])
    total = DEFAULT.machine.weights[-1] + sum(attribution["weight"] for attribution in attributions)
    assert total == pytest.approx(np.log(probability / (1 - probability)), abs=0.02)
    assert (attributions[0]["kind"], attributions[0]["text"]) == ("cue", "please")
    assert DEFAULT.explain("") == []


def test_saving_and_loading_is_lossless(tmp_path):
    DEFAULT.save(tmp_path / "model")
    loaded = SuggestionModel.load(tmp_path / "model")
    assert loaded.fingerprint == DEFAULT.fingerprint
    assert (
        predict_probabilities(loaded, SUGGESTIONS) == predict_probabilities(DEFAULT, SUGGESTIONS)
    ).all()
    assert SuggestionModel(loaded.features, loaded.machine, 0.99).fingerprint != loaded.fingerprint


def test_format_1_file_keeps_its_scores_and_fingerprint():
    """The fixture was trained on synthetic texts and scored by commit 15dd07f."""
    directory = Path(__file__).with_name("fixtures")
    expected = json.loads((directory / "format_1.json").read_text("utf-8"))
    model = SuggestionModel.load(directory / "format_1.model")
    assert (model.fingerprint, model.threshold) == (expected["fingerprint"], expected["threshold"])
    texts, scores = zip(*expected["probabilities"].items(), strict=True)
    assert predict_probabilities(model, texts) == pytest.approx(scores, abs=1e-6)


def test_stored_template_with_mixed_scripts_still_loads_and_matches():
    templates = ["このアプリに ... ダークモードを", " ... ".join(["アと" * 20] * 8)]
    header = {"features": asdict(DEFAULT.features) | {"templates": templates}, "threshold": 0.5}
    model = SuggestionModel.from_bytes(storage.encode_model_file(header, PARAMETERS))
    attributions = model.explain("このアプリに ぜひ ダークモードを", limit=100)
    assert [item["text"] for item in attributions if item["kind"] == "template"] == templates[:1]


def test_a_failed_save_names_the_path_and_leaves_nothing(tmp_path):
    (tmp_path / "directory").mkdir()
    with pytest.raises(OSError, match=r"/directory'$"):
        DEFAULT.save(tmp_path / "directory")
    assert [path.name for path in tmp_path.iterdir()] == ["directory"]


def test_bit_flip_or_truncation_is_rejected():
    for position in [*range(60), *np.random.default_rng(0).integers(len(CONTENT), size=40)]:
        flipped = CONTENT[:position] + bytes([CONTENT[position] ^ 4]) + CONTENT[position + 1 :]
        for content in (flipped, CONTENT[:position]):
            with pytest.raises(InvalidModelFileError):
                SuggestionModel.from_bytes(content)


def test_a_newer_format_is_named(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", 2)
        DEFAULT.save(tmp_path / "newer")
    with pytest.raises(InvalidModelFileError, match="newer: it has format 2"):
        SuggestionModel.load(tmp_path / "newer")


@pytest.mark.parametrize(
    ("changes", "parameters"),
    [
        ({}, PARAMETERS[:-8]),
        ({}, PARAMETERS * np.nan),
        ({"threshold": 1.5}, PARAMETERS),
        ({"threshold": "high"}, PARAMETERS),
        ({"features": None}, PARAMETERS),
        ({"features": asdict(DEFAULT.features) | {"templates": [".. a"]}}, PARAMETERS),
        ({"features": asdict(DEFAULT.features) | {"templates": ["a"] * 5000}}, PARAMETERS),
    ],
)
def test_invalid_content_with_a_valid_checksum_is_rejected(changes, parameters):
    header = {"features": asdict(DEFAULT.features), "threshold": 0.5} | changes
    with pytest.raises(InvalidModelFileError, match="not valid"):
        SuggestionModel.from_bytes(storage.encode_model_file(header, parameters))
