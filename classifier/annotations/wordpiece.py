"""Convert tokens to the encoder's WordPiece ids, and keep the alignment between the two."""

import unicodedata
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from language.arrays import Int64Array, gather_ragged
from language.characters import normalize_token
from language.texts import Texts
from language.tokens import EMOJI, MENTION, PII, URL, Tokens, get_token_strings

CLS_ID, SEP_ID, UNKNOWN_ID = 101, 102, 100
MAX_PIECES_PER_TOKEN = 6
_PLACEHOLDERS = {MENTION: "@", URL: "http", PII: "contact"}


class Pieces(NamedTuple):
    """Token `i` has the WordPiece ids `ids[offsets[i]:offsets[i + 1]]`, at least one."""

    ids: Int64Array
    offsets: Int64Array

    def get_sequence(self, start: int, stop: int) -> Int64Array:
        """Return the encoder's input for the tokens `start:stop`: [CLS], their ids, [SEP]."""
        ids = self.ids[self.offsets[start] : self.offsets[stop]]
        return np.concatenate([[CLS_ID], ids, [SEP_ID]])


class WordPieceTokenizer:
    def __init__(self, path: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(path)).compile()

    def get_vocabulary(self) -> dict[str, int]:
        return self._tokenizer.get_vocab()

    def encode_tokens(self, texts: Texts, tokens: Tokens) -> Pieces:
        """Encode each distinct token once."""
        _, indices, inverse = np.unique(tokens.hashes, return_index=True, return_inverse=True)
        strings = get_token_strings(texts, tokens, indices)
        encodings = self._tokenizer.encode_batch(
            list(map(_spell_token, strings, tokens.kinds[indices].tolist())),
            add_special_tokens=False,
            padding=None,
            truncation=None,
        )
        id_lists = [encoding.ids[:MAX_PIECES_PER_TOKEN] or [UNKNOWN_ID] for encoding in encodings]
        lengths = np.fromiter(map(len, id_lists), np.int64, len(id_lists))
        ids = np.fromiter(chain.from_iterable(id_lists), np.int64)
        offsets, positions = gather_ragged(np.append(0, lengths.cumsum()), inverse)
        return Pieces(ids[positions], offsets)


def _spell_token(string: str, kind: int) -> str:
    """The vocabulary has no emoji, so use their Unicode names. Handles and links are noise."""
    if kind == EMOJI and not string.isascii():
        return " ".join(unicodedata.name(string[0], "").split()[:3])
    return _PLACEHOLDERS.get(kind) or normalize_token(string)
