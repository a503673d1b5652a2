"""The pretrained base encoder: download, verification and inference.

`python -m classifier.annotations.encoder DIRECTORY` downloads its files for `--encoder DIRECTORY`.
"""

import hashlib
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import safe_open

from classifier.annotations.schema import EMBEDDING_SIZE, normalize_rows
from classifier.annotations.wordpiece import WordPieceTokenizer
from language.arrays import Float32Array, Int64Array
from language.texts import Texts
from language.tokens import tokenize_texts

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
CHECKSUMS = {
    "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
}
MAX_SEQUENCE_TOKENS = 64
# Larger batches are no faster, because their activations exceed the CPU cache.
_BATCH_PIECE_COUNT = 400


class EncoderUnavailableError(ValueError):
    """The base encoder's files cannot be downloaded or read, or have the wrong checksum."""


class Transformer:
    """The encoder's layers with one set of weights. Thread-safe; a call uses one core."""

    def __init__(self, weights: dict[str, Float32Array]) -> None:
        from classifier.annotations.graph import build_session

        self._session = build_session(weights)
        self._word_vectors = weights["embeddings.word_embeddings.weight"].astype(np.float16)
        self._position_vectors = (
            weights["embeddings.position_embeddings.weight"]
            + weights["embeddings.token_type_embeddings.weight"][0]
        )

    def encode_sequences(
        self, sequences: Sequence[Int64Array]
    ) -> Iterator[tuple[Int64Array, Float32Array]]:
        """Yield (indices into `sequences`, hidden states [batch, length, EMBEDDING_SIZE]).

        A batch has sequences of one length, so no time is spent on padding.
        """
        lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
        for length in np.unique(lengths).tolist():
            indices = np.flatnonzero(lengths == length)
            batch_count = min(-(-len(indices) * length // _BATCH_PIECE_COUNT), len(indices))
            for batch in np.array_split(indices, batch_count):
                ids = np.stack([sequences[index] for index in batch])
                embeddings = self._word_vectors[ids] + self._position_vectors[:length]
                yield batch, self._session.run(None, {"embeddings": embeddings})[0]

    def embed_texts(self, tokenizer: WordPieceTokenizer, strings: Sequence[str]) -> Float32Array:
        """Return the normalized mean hidden state of each text's first MAX_SEQUENCE_TOKENS."""
        texts = Texts.from_strings(strings)
        tokens = tokenize_texts(texts)
        pieces = tokenizer.encode_tokens(texts, tokens)
        starts = tokens.offsets[:-1]
        stops = np.minimum(tokens.offsets[1:], starts + MAX_SEQUENCE_TOKENS)
        embeddings = np.empty((texts.size, EMBEDDING_SIZE), np.float32)
        sequences = list(map(pieces.get_sequence, starts, stops))
        for indices, hidden_states in self.encode_sequences(sequences):
            embeddings[indices] = hidden_states.mean(axis=1)
        return normalize_rows(embeddings)


class Encoder:
    """The verified files of the base model. `paths` maps each name in CHECKSUMS to its file."""

    def __init__(self, paths: dict[str, Path]) -> None:
        for name, checksum in CHECKSUMS.items():
            with paths[name].open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
                    raise ValueError(f"{paths[name]} does not have the SHA-256 checksum {checksum}")
        self.paths = paths
        self.tokenizer = WordPieceTokenizer(paths["tokenizer.json"])
        self._lock = threading.Lock()
        self._base_transformer: Transformer | None = None

    def read_weights(self) -> dict[str, Float32Array]:
        """Read the embedding and transformer layers' parameters, by name."""
        with safe_open(self.paths["model.safetensors"], "numpy") as file:
            names = file.keys()
            return {
                name: file.get_tensor(name)
                for name in names
                if not name.startswith("pooler") and not name.endswith("position_ids")
            }

    def embed_texts(self, strings: Sequence[str]) -> Float32Array:
        """Return unit vectors [len(strings), EMBEDDING_SIZE] from the frozen base model."""
        with self._lock:
            transformer = self._base_transformer or Transformer(self.read_weights())
            self._base_transformer = transformer
        return transformer.embed_texts(self.tokenizer, strings)


def _download_file(name: str) -> Path:
    """With a pinned revision, a file in the Hugging Face cache needs no network request."""
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(REPOSITORY, name, revision=REVISION))


def require_encoder(directory: str | None = None) -> Encoder:
    """Load the base model from `directory`, or else from the Hugging Face hub or its cache."""
    try:
        return Encoder(
            {
                name: Path(directory, name) if directory else _download_file(name)
                for name in CHECKSUMS
            }
        )
    # The hub's client raises the exceptions of several libraries, which share no base class.
    except Exception as error:
        raise EncoderUnavailableError(
            f"cannot load the encoder {REPOSITORY}: {error}. Pass --encoder DIRECTORY, a directory "
            f"with its {' and '.join(CHECKSUMS)}, or --encoder none to run stage 1 alone"
        ) from error


@cache
def load_encoder(source: str | None = None) -> Encoder | None:
    """Resolve the `--encoder` option, once per process: a directory, "none", or None (the hub)."""
    return None if source == "none" else require_encoder(source)


if __name__ == "__main__":
    output_directory = Path(sys.argv[1])
    output_directory.mkdir(parents=True, exist_ok=True)
    for file_name, path in require_encoder().paths.items():
        shutil.copyfile(path, output_directory / file_name)
