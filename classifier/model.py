"""A trained suggestion classifier: feature extractor, factorization machine and threshold."""

import hashlib
import math
import zlib
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, TypedDict

import numpy as np

from classifier import storage
from classifier.calibration import sigmoid
from classifier.factorization_machine import RANK, FactorizationMachine
from classifier.features import CUES, FEATURE_COUNT, PATTERNS, SPANS, FeatureExtractor
from classifier.storage import InvalidModelFileError
from language.arrays import Float32Array
from language.files import write_atomically
from language.texts import Texts
from language.tokens import PII, Tokens, get_token_strings, tokenize_texts

__all__ = [
    "DEFAULT_PATH",
    "FACTORED_FEATURE_COUNT",
    "FeatureAttribution",
    "InvalidModelFileError",
    "SuggestionModel",
]

DEFAULT_PATH = Path(__file__).with_name("default.model")
FACTORED_FEATURE_COUNT = PATTERNS.stop

# The features of this many tokens stay in the CPU cache between extraction and scoring.
_CHUNK_TOKENS = 8192

AttributionKind = Literal["cue", "template", "word"]


class FeatureAttribution(TypedDict):
    """A feature of a text, and its contribution to the log odds of being a suggestion."""

    kind: AttributionKind
    text: str
    weight: float


@dataclass(frozen=True, eq=False)
class SuggestionModel:
    """The machine's score is a calibrated log odds; `threshold` is a probability."""

    features: FeatureExtractor
    machine: FactorizationMachine
    threshold: float

    @staticmethod
    def load_default() -> "SuggestionModel":
        return SuggestionModel.load(DEFAULT_PATH)

    @staticmethod
    def load(path: Path | str) -> "SuggestionModel":
        with Path(path).open("rb") as file:
            content = file.read(storage.MAX_BYTES)
        try:
            return SuggestionModel.from_bytes(content)
        except InvalidModelFileError as error:
            raise InvalidModelFileError(f"cannot use the model {path}: {error}") from None

    @staticmethod
    def from_bytes(content: bytes) -> "SuggestionModel":
        try:
            header, parameters = storage.decode_model_file(content)
            factors = parameters[FEATURE_COUNT + 1 :].reshape(FACTORED_FEATURE_COUNT, RANK)
            machine = FactorizationMachine(parameters[: FEATURE_COUNT + 1], factors)
            model = SuggestionModel(
                FeatureExtractor(**header["features"]), machine, header["threshold"]
            )
            if not (0 < model.threshold < 1 and np.abs(parameters).max() < 1e6):
                raise ValueError("the threshold or a parameter is out of range")
            model.features.compile_tables()
        except InvalidModelFileError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, zlib.error) as error:
            raise InvalidModelFileError(f"its content is not valid ({error})") from error
        return model

    def to_bytes(self) -> bytes:
        header = {"features": asdict(self.features), "threshold": self.threshold}
        return storage.encode_model_file(
            header, np.concatenate([part.ravel() for part in self.machine])
        )

    def save(self, path: Path | str) -> None:
        write_atomically(Path(path), self.to_bytes())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the features, threshold and parameters. Saving and loading preserves it."""
        # Checkpoints store the result, so this text must not change when the code is renamed.
        fields = ", ".join(f"{name}={value!r}" for name, value in asdict(self.features).items())
        digest = hashlib.sha256(f"(Features({fields}), {self.threshold!r})".encode())
        for part in self.machine:
            digest.update(part.data)
        return digest.hexdigest()[:16]

    @property
    def logit_threshold(self) -> float:
        """The threshold in log odds."""
        return math.log(self.threshold / (1 - self.threshold))

    def predict_probabilities(self, texts: Texts, tokens: Tokens) -> Float32Array:
        """Return the probability that each text is a suggestion."""
        scores = np.empty(texts.size, np.float32)
        first = 0
        while first < texts.size:
            start = tokens.offsets[first]
            last = min(int(tokens.offsets.searchsorted(start + _CHUNK_TOKENS)), texts.size)
            columns = (column[start : tokens.offsets[last]] for column in tokens[1:])
            chunk = Tokens._make([tokens.offsets[first : last + 1] - start, *columns])
            scores[first:last] = self.machine.compute_scores(
                self.features.extract_features(texts, chunk)
            )
            first = last
        return sigmoid(scores).astype(np.float32)

    def explain(self, text: str, limit: int = 8) -> list[FeatureAttribution]:
        """Return the `limit` largest attributions. An n-gram's weight is split among its words."""
        texts = Texts.from_strings([text])
        tokens = tokenize_texts(texts)
        matrix = self.features.extract_features(texts, tokens)
        contributions = self.machine.compute_contributions(matrix)
        pattern_count = int((matrix.feature_indices < PATTERNS.stop).sum())

        weights: defaultdict[tuple[AttributionKind, str], float] = defaultdict(float)
        for feature_index, contribution in zip(
            matrix.feature_indices[:pattern_count].tolist(),
            contributions[:pattern_count].tolist(),
            strict=True,
        ):
            weights[
                "cue" if feature_index in CUES else "template", self.features.names[feature_index]
            ] += contribution
        words = get_token_strings(texts, tokens, np.arange(len(tokens.hashes)))
        for pii_index in np.flatnonzero(tokens.kinds == PII):
            words[pii_index] = "(contact)"
        for last, features in enumerate(
            contributions[pattern_count:].reshape(-1, len(SPANS)).tolist()
        ):
            for span, contribution in zip(SPANS, features, strict=True):
                covered = words[max(0, last + 1 - span) : last + 1]
                for word in covered:
                    weights["word", word.lower()] += contribution / len(covered)
        strongest = sorted(weights.items(), key=lambda item: -abs(item[1]))[:limit]
        return [
            FeatureAttribution(kind=kind, text=name, weight=round(weight, 3))
            for (kind, name), weight in strongest
        ]
