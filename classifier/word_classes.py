"""Word classes: listed words are classified by lookup, and all other tokens by their shape."""

from collections.abc import Iterable

import numpy as np

from language.arrays import BoolArray, Int32Array, UInt8Array, UInt64Array
from language.hashing import HashIndex, find_slot, hash_strings
from language.jit import jit_kernel
from language.texts import Texts
from language.tokens import WORD, Tokens, tokenize_texts

# The token kinds in order, then word suffix classes. Model files depend on these names' hashes.
SHAPES = (
    *("WORD", "NUMBER", "HASHTAG", "MENTION", "URL", "EMOJI", "PUNCTUATION", "CONTACT"),
    *("PAST", "GERUND", "ADVERB", "PLURAL"),
)
_PAST, _GERUND, _ADVERB, _PLURAL = range(8, 12)
_ED, _ING, _LY, _S, _SS = (int.from_bytes(end) for end in (b"ed", b"ing", b"ly", b"s", b"ss"))
_FIRST_WORD_SYMBOL = len(SHAPES)


@jit_kernel
def _find_symbols(
    data: UInt8Array,
    tokens: Tokens,
    slots: Int32Array,
    word_hashes: UInt64Array,
    symbols: Int32Array,
) -> None:
    for token in range(len(symbols)):
        word = slots[find_slot(slots, word_hashes, tokens.hashes[token])]
        if word >= 0:
            symbols[token] = _FIRST_WORD_SYMBOL + word
            continue
        shape, end = np.int32(tokens.kinds[token]), tokens.ends[token]
        if shape == WORD and end - tokens.starts[token] > 4:
            ending = (data[end - 3] << 16 | data[end - 2] << 8 | data[end - 1]) | 0x202020
            shape += _PAST * (ending & 0xFFFF == _ED) + _GERUND * (ending == _ING)
            shape += _ADVERB * (ending & 0xFFFF == _LY)
            shape += _PLURAL * ((ending & 0xFF == _S) & (ending & 0xFFFF != _SS))
        symbols[token] = shape


def parse_classes(source: str) -> dict[str, list[str]]:
    """Parse `CLASS: word word ...` entries. Indented lines continue an entry."""
    lines = source.replace("\n  ", " ").splitlines()
    entries = (line.split(": ", 1) for line in lines if line and not line.startswith("#"))
    return {name: words.split() for name, words in entries}


class WordClasses:
    """Maps tokens to symbols: one symbol per shape, then one per listed word.

    `literals` are words in no class that need their own symbol. They keep the class of their shape,
    so that using a word in one pattern cannot change what other patterns match.
    """

    def __init__(self, classes: dict[str, list[str]], literals: Iterable[str]) -> None:
        listed = [word for words in classes.values() for word in words]
        words = [*listed, *literals]
        texts = Texts.from_strings(words)
        tokens = tokenize_texts(texts)
        for word in np.flatnonzero(np.diff(tokens.offsets) != 1):
            raise ValueError(f"{words[word]!r} is not a single word")
        self._index = HashIndex()
        self._index.add(tokens.hashes[: len(listed)])
        shapes = self.find_symbols(texts, tokens)
        symbols = self._index.add(tokens.hashes) + _FIRST_WORD_SYMBOL
        self.symbol_by_word = dict(zip(words, symbols.tolist(), strict=True))
        self.size = _FIRST_WORD_SYMBOL + len(self._index)

        self._members = {name: np.zeros(self.size, np.bool_) for name in (*classes, *SHAPES)}
        for name, members in classes.items():
            self._members[name][[self.symbol_by_word[word] for word in members]] = True
        for shape, name in enumerate(SHAPES):
            self._members[name][[shape, *symbols[shapes == shape]]] = True
        first_classes = np.argmax(list(self._members.values()), axis=0)
        self.class_hashes = hash_strings(self._members)[first_classes]

    def find_symbols(self, texts: Texts, tokens: Tokens) -> Int32Array:
        """Return the symbol of each token."""
        symbols = np.empty(len(tokens.hashes), np.int32)
        _find_symbols(texts.data, tokens, self._index.slots, self._index.hashes, symbols)
        return symbols

    def select_symbols(self, names: Iterable[str]) -> BoolArray:
        """Return a mask of the symbols that belong to any class or word in `names`."""
        selected = np.zeros(self.size, np.bool_)
        for name in names:
            if name in self._members:
                selected |= self._members[name]
            else:
                selected[self.symbol_by_word[name]] = True
        return selected
