"""A text's annotations as the JSON object of `tipcast classify` and POST /v1/classify."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from classifier.annotations.annotator import Annotator
from classifier.aspects import find_aspects
from language.redaction import redact_texts
from language.sentiment import SENTIMENTS
from language.texts import Texts
from language.tokens import tokenize_texts


def classify_texts(
    annotator: Annotator, strings: Sequence[str], explain: bool = False
) -> list[dict[str, Any]]:
    """Return one result per text. Only a suggestion has a target and an aspect.

    `explain` adds the features that contribute most to stage 1's suggestion score.
    """
    texts = Texts.from_strings(strings)
    annotations = annotator.annotate_texts(texts, embed=False)
    results = [
        _format_result(row, texts.data[start:].data)
        for row, start in zip(annotations.to_pylist(), texts.offsets.tolist(), strict=False)
    ]
    opinions = [opinion for result in results for opinion in result["opinions"]]
    quotes = redact_texts(Texts.from_strings(opinion["quote"] for opinion in opinions))
    for index, opinion in enumerate(opinions):
        opinion["quote"] = quotes.get_string(index)
    suggestions = np.flatnonzero(annotations["is_suggestion"])
    targets, aspects = find_aspects(texts, tokenize_texts(texts), suggestions)
    for row, target, aspect in zip(suggestions.tolist(), targets, aspects, strict=True):
        results[row].update(target=target, aspect=aspect)
    if explain:
        for result, string in zip(results, strings, strict=True):
            result["explanation"] = annotator.model.suggestion_model.explain(string)
    return results


def _format_result(annotation: dict[str, Any], data: memoryview) -> dict[str, Any]:
    return {
        "is_suggestion": annotation["is_suggestion"],
        "probability": round(annotation["suggestion_probability"], 4),
        "sentiment": SENTIMENTS[annotation["sentiment"]],
        "sentiment_score": round(annotation["sentiment_score"], 4),
        "target": None,
        "aspect": None,
        "is_complaint": annotation["is_complaint"],
        "complaint_probability": round(annotation["complaint_probability"], 4),
        "opinions": [
            {
                "category": opinion["category"],
                "polarity": SENTIMENTS[opinion["polarity"]],
                "term": opinion["term"],
                "quote": str(data[opinion["quote_start"] : opinion["quote_end"]], "utf-8"),
                "probability": round(opinion["probability"], 4),
            }
            for opinion in annotation["opinions"]
        ],
    }
