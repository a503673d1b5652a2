"""Build the default model from the model-labelled corpus alone: `python -m classifier.default`."""

from pathlib import Path

import numpy as np

from classifier.features import CLASS_NGRAMS, CUES, HASHTAGS, NGRAMS, WORDS, fill_by_feature_group
from classifier.model import DEFAULT_PATH, SuggestionModel
from classifier.training import DEFAULT_CONFIG, Examples, train_model

CORPUS = Path(__file__).with_name("corpus")

# The corpus has one author's style and far more hard negatives than real text. Narrow priors limit
# overfitting to that style, and keep the cue weights near their initial values.
_CONFIG = DEFAULT_CONFIG._replace(
    weight_prior_std=fill_by_feature_group(
        {CUES: 0.1, WORDS: 0.5, HASHTAGS: 0.5, NGRAMS: 0.6, CLASS_NGRAMS: 0.2}
    ),
    factor_prior_std=fill_by_feature_group({CUES: 0.1}),
)
# Among texts that look like suggestions, real streams have about twice the corpus's odds of being
# one. So a stream of one suggestion in ten is calibrated as a corpus of two in ten.
_PREVALENCE = 0.2


def read_corpus() -> Examples:
    files = (path.read_text("utf-8").splitlines()[1:] for path in sorted(CORPUS.glob("*.tsv")))
    texts, labels = zip(*(line.split("\t") for lines in files for line in lines), strict=True)
    return Examples(texts, np.array(labels) == "1")


def build_default_model() -> SuggestionModel:
    return train_model(read_corpus(), base=None, prevalence=_PREVALENCE, config=_CONFIG).model


if __name__ == "__main__":
    model = build_default_model()
    model.save(DEFAULT_PATH)
    print(f"{DEFAULT_PATH}: model {model.fingerprint}, threshold {model.threshold:.3f}")
