"""The annotator model in use, reloaded when its file changes."""

import logging
from collections.abc import Callable
from pathlib import Path

from classifier.annotations.model import AnnotatorModel

logger = logging.getLogger(__name__)


class ReloadingClassifier:
    """The default model, or the last valid content of `path`."""

    def __init__(self, path: Path | None, on_error: Callable[[], None] = lambda: None) -> None:
        self._path, self._on_error = path, on_error
        self._signature = self._read_signature()
        self._model = AnnotatorModel.load(path)

    def get_annotator_model(self) -> AnnotatorModel:
        if self._path and (signature := self._read_signature()) != self._signature:
            self._signature = signature
            try:
                self._model = AnnotatorModel.load(self._path)
                logger.info("Loaded the classifier in %s", self._path)
            except (ValueError, OSError) as error:
                logger.error("Keeping the current classifier: %s", error)
                self._on_error()
        return self._model

    def _read_signature(self) -> tuple[int, int, int] | None:
        try:
            stat = self._path.stat() if self._path else None
        except OSError:
            return None
        return (stat.st_ino, stat.st_size, stat.st_mtime_ns) if stat else None
