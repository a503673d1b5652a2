"""`tipcast compile`: runs the sample once, so that every kernel that serving needs is cached."""

import tempfile
from pathlib import Path

from classifier.annotations.annotator import Annotator
from classifier.annotations.model import AnnotatorModel
from classifier.inbox.results import Filters
from classifier.results import classify_texts
from services.sample import generate_sample_events
from services.sample.seeding import seed_sample
from services.settings import Settings
from services.stores import open_log, open_view
from services.worker import run_embedded_until_idle
from streams.view.predictions import PredictionService
from streams.view.reader import ViewReader
from streams.view.reports import ReportService


def compile_kernels() -> None:
    """Compile the kernels now, as an image's build does, so that the first start is fast."""
    with tempfile.TemporaryDirectory() as directory:
        settings = Settings.model_construct(data_dir=Path(directory), encoder="none")
        seed_sample(settings, open_log(settings))
        # The second run restores the first one's checkpoints.
        for _ in range(2):
            run_embedded_until_idle(settings)
        reader = ViewReader(open_view(settings))
        reader.load_latest()
        predictions, tip = PredictionService(reader), generate_sample_events()["tips"][0]
        predictions.predict([(str(tip["user"]), str(tip["venue"]))])
        with reader.lock_inbox() as inbox:
            inbox.list_themes(Filters())
        ReportService(reader, predictions).get_profile(str(tip["venue"]))
        classify_texts(
            Annotator(AnnotatorModel.load(), None), ["Please add a dark mode"], explain=True
        )
