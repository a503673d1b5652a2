"""Precision, recall and F1 of both classes, and accuracy, in percent."""

from language.arrays import BoolArray


def compute_metrics(predictions: BoolArray, labels: BoolArray) -> dict[str, float]:
    """Return percentages. Keys with `other_` describe the negative class. 0/0 is reported as 0."""

    def compute_class_metrics(
        prefix: str, predicted: BoolArray, actual: BoolArray
    ) -> dict[str, float]:
        correct_count, predicted_count, actual_count = (
            int((predicted & actual).sum()),
            int(predicted.sum()),
            int(actual.sum()),
        )
        return {
            f"{prefix}precision": 100 * correct_count / max(predicted_count, 1),
            f"{prefix}recall": 100 * correct_count / max(actual_count, 1),
            f"{prefix}f1": 200 * correct_count / max(predicted_count + actual_count, 1),
        }

    return {
        **compute_class_metrics("", predictions, labels),
        **compute_class_metrics("other_", ~predictions, ~labels),
        "accuracy": 100 * float((predictions == labels).mean()),
    }
