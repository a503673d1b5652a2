"""Quality floors slightly below the model card's figures."""

from classifier.metrics import compute_metrics
from classifier.model import SuggestionModel
from classifier.training import train_model
from services.cli.train import read_examples
from services.files.options import ReadOptions


def read_dataset(datasets, name):
    return read_examples([datasets / "suggestions" / name], ReadOptions())


def compute_f1(model, examples):
    return compute_metrics(examples.compute_margins(model) >= 0, examples.labels)["f1"]


def test_the_default_model_carries_over_to_real_text(datasets):
    assert (
        compute_f1(SuggestionModel.load_default(), read_dataset(datasets, "semeval_a_train.csv"))
        > 74
    )


def test_training_on_real_text_improves_on_the_default_model(datasets):
    examples, default = (
        read_dataset(datasets, "semeval_a_train.csv").drop_duplicates(),
        SuggestionModel.load_default(),
    )
    train, test = (examples.select_rows(range(half, len(examples.texts), 2)) for half in (0, 1))
    model = train_model(train, default, prevalence=float(train.labels.mean())).model
    assert compute_f1(model, test) > compute_f1(default, test) + 1
