"""Mask phone numbers and e-mail addresses."""

import numpy as np

from language.texts import Texts
from language.tokens import PII, Tokens, tokenize_texts

# No letters, or the mask would be learned as a word.
MASK = "•••"


def redact_texts(texts: Texts, tokens: Tokens | None = None) -> Texts:
    """Replace each PII token with `MASK`. Pass `tokens` to avoid tokenizing again."""
    tokens = tokenize_texts(texts) if tokens is None else tokens
    pii_indices = np.flatnonzero(tokens.kinds == PII)
    if len(pii_indices) == 0:
        return texts
    starts, ends, mask = tokens.starts[pii_indices], tokens.ends[pii_indices], MASK.encode()
    unmasked_spans = zip([0, *ends.tolist()], [*starts.tolist(), len(texts.data)], strict=True)
    data = mask.join(texts.data.data[start:end] for start, end in unmasked_spans)
    removed_bytes = np.concatenate([[0], np.cumsum(ends - starts - len(mask))])
    offsets = texts.offsets - removed_bytes[np.searchsorted(pii_indices, tokens.offsets)]
    return Texts(np.frombuffer(data, np.uint8), offsets)


def redact_string(string: str) -> str:
    return redact_texts(Texts.from_strings([string])).get_string(0)
