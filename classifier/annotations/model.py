"""The parameters of both stages, and their file.

The file is a ZIP archive of JSON and safetensors members; none is code. A suggestion classifier's
own file (format 1) is accepted too.
"""

import hashlib
import io
import json
import threading
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

from classifier.annotations import outputs
from classifier.annotations.adapter import HEAD_BIAS, Adapter
from classifier.annotations.decoding import Calibration, DecodingConfig
from classifier.annotations.encoder import Encoder
from classifier.annotations.linear_heads import LinearHeads, LinearWeights
from classifier.annotations.transformer_heads import TransformerHeads
from classifier.model import InvalidModelFileError, SuggestionModel
from language.files import write_atomically

__all__ = ["DEFAULT_PATH", "AnnotatorModel", "InvalidModelFileError", "Stage1Model", "Stage2Model"]

DEFAULT_PATH = Path(__file__).with_name("default.model")
FORMAT = 2
MAX_BYTES = 128 << 20

_MANIFEST, _SUGGESTIONS = "manifest.json", "suggestions.model"
_STAGE1, _STAGE2 = "stage1.safetensors", "stage2.safetensors"


@dataclass(frozen=True, eq=False)
class Stage1Model:
    """`content` is the safetensors encoding of LinearWeights, with float16 for float32."""

    content: bytes
    categories: tuple[str, ...]
    decoding: DecodingConfig

    @staticmethod
    def encode_weights(weights: LinearWeights) -> bytes:
        # Multiples of 1/64 compress well, and `build_dense_features` relies on them.
        arrays = {
            name: (np.rint(x * 64) / 64).astype(np.float16) if x.dtype == np.float32 else x
            for name, x in weights._asdict().items()
        }
        return safetensors.numpy.save(arrays)

    @cached_property
    def heads(self) -> LinearHeads:
        arrays = safetensors.numpy.load(self.content).items()
        weights = {name: x.astype(np.float32) if x.dtype == np.float16 else x for name, x in arrays}
        return LinearHeads(LinearWeights._make(map(weights.__getitem__, LinearWeights._fields)))


@dataclass(frozen=True, eq=False)
class Stage2Model:
    """`content` is the safetensors encoding of an Adapter."""

    content: bytes
    _heads: list[TransformerHeads] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def read_adapter(self) -> Adapter:
        return safetensors.numpy.load(self.content)

    def load_heads(self, encoder: Encoder) -> TransformerHeads:
        """Merge and quantize on the first call. Every Encoder has the same weights."""
        with self._lock:
            if not self._heads:
                self._heads.append(TransformerHeads(encoder, self.read_adapter()))
            return self._heads[0]


@dataclass(frozen=True, eq=False)
class AnnotatorModel:
    suggestion_model: SuggestionModel
    stage1: Stage1Model
    stage2: Stage2Model
    #: Of the two stages' combined logit. None if `suggestion_model` decides alone.
    suggestion_calibration: Calibration | None
    #: None if stage 1 decides opinions alone, because stage 2 was not trained on its labels.
    stage2_decoding: DecodingConfig | None
    #: Labels that override both stages, by `hash_wordings`.
    corrections: dict[int, bool] = field(default_factory=dict)
    #: Stage 1's weight in the combined suggestion logit.
    stage1_weight: float = 0.5

    @staticmethod
    def load(path: Path | str | None = None) -> "AnnotatorModel":
        """Load a file of `tipcast train`, or the default model if `path` is None."""
        if path is None:
            return _load_default()
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES)
        if not content.startswith(b"PK"):
            return AnnotatorModel.from_suggestion_model(SuggestionModel.load(path))
        try:
            return _parse_archive(content)
        except (
            *(ValueError, LookupError, TypeError, EOFError, RuntimeError),
            *(zipfile.BadZipFile, zlib.error, safetensors.SafetensorError),
        ) as error:
            raise InvalidModelFileError(f"cannot use the model {path}: {error}") from error

    @staticmethod
    def from_suggestion_model(suggestion_model: SuggestionModel) -> "AnnotatorModel":
        """Return the default model, with `suggestion_model` alone deciding `is_suggestion`."""
        return replace(
            _load_default(), suggestion_model=suggestion_model, suggestion_calibration=None
        )

    def _encode_manifest(self) -> bytes:
        manifest = {
            "format": FORMAT,
            "categories": self.stage1.categories,
            "stage1_decoding": self.stage1.decoding,
            "stage2_decoding": self.stage2_decoding,
            "suggestion_calibration": self.suggestion_calibration,
            "stage1_weight": self.stage1_weight,
            "corrections": sorted(self.corrections.items()),
        }
        return json.dumps(manifest).encode()

    def save(self, path: Path | str, include_suggestion_model: bool = True) -> None:
        """Write both stages, since a calibration is valid only for the weights it was fitted to.

        A model that `from_suggestion_model` can rebuild is written in format 1.
        """
        if self.suggestion_calibration is None:
            equivalent = AnnotatorModel.from_suggestion_model(self.suggestion_model)
            if equivalent.fingerprint == self.fingerprint:
                self.suggestion_model.save(path)
                return
        members = {
            _MANIFEST: self._encode_manifest(),
            _STAGE1: self.stage1.content,
            _STAGE2: self.stage2.content,
        }
        if include_suggestion_model:
            members[_SUGGESTIONS] = self.suggestion_model.to_bytes()
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        write_atomically(Path(path), buffer.getvalue())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of every parameter, which saving and loading preserve."""
        digest = hashlib.sha256(self.suggestion_model.fingerprint.encode())
        for content in (self._encode_manifest(), self.stage1.content, self.stage2.content):
            digest.update(content)
        return digest.hexdigest()[:16]


def _parse_archive(content: bytes) -> AnnotatorModel:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"its members exceed {MAX_BYTES} bytes")
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members[_MANIFEST])
    if manifest["format"] != FORMAT:
        raise ValueError(f"it has format {manifest['format']}, and the newest known is {FORMAT}")
    stage1_decoding, stage2_decoding = (
        values and DecodingConfig(Calibration(*map(float, values[0])), float(values[1]))
        for values in (manifest["stage1_decoding"], manifest["stage2_decoding"])
    )
    calibration = manifest["suggestion_calibration"]
    model = AnnotatorModel(
        SuggestionModel.from_bytes(members[_SUGGESTIONS])
        if _SUGGESTIONS in members
        else SuggestionModel.load_default(),
        Stage1Model(members[_STAGE1], tuple(manifest["categories"]), stage1_decoding),
        Stage2Model(members[_STAGE2]),
        calibration and Calibration(*map(float, calibration)),
        stage2_decoding,
        dict(manifest["corrections"]),
        float(manifest["stage1_weight"]),
    )
    column_counts = {model.stage1.heads.weights.ngram_weights.shape[1]}
    if stage2_decoding:
        column_counts.add(len(model.stage2.read_adapter()[HEAD_BIAS]))
    if column_counts != {outputs.FIRST_CATEGORY + len(model.stage1.categories)}:
        raise ValueError(f"its head counts {sorted(column_counts)} do not match its categories")
    return model


@cache
def _load_default() -> AnnotatorModel:
    return _parse_archive(DEFAULT_PATH.read_bytes())
