"""Unicode character classes and normalization for the tokenizer."""

import unicodedata
from functools import cache

import numpy as np

from language.arrays import Int32Array, UInt8Array
from language.hashing import FNV_BASIS, FNV_PRIME, mix64
from language.jit import jit_no_refcount

SPACE, LETTER, DIGIT, MARK, INVISIBLE, IDEOGRAPH, PICTOGRAPH, SYMBOL = range(8)
OTHER_SCRIPT, HIRAGANA, KATAKANA = range(3)

# The table covers planes 0 and 1. Planes 2 and 3 hold only ideographs, the rest nothing visible.
TABLE_SIZE, _IDEOGRAPHS_END = 0x20000, 0x40000
_IDEOGRAPHS = ((0x3400, 0x4DC0), (0x4E00, 0xA000), (0xF900, 0xFB00))
_MODIFIERS = ((0x20E3, 0x20E4), (0xFE00, 0xFE10), (0x1F3FB, 0x1F400))
_CLASSES = {"L": LETTER, "Nd": DIGIT, "M": MARK, "Cf": INVISIBLE, "So": PICTOGRAPH}
_CLASSES |= {"Z": SPACE, "Cc": SPACE, "Cs": SPACE, "Co": SPACE}
_APOSTROPHES = [0x60, 0xB4, 0x2BC, 0x2018, 0x2019]
_MAX_LABEL_BYTES = 64
_HYPHENS = [0x2010, 0x2011, 0x2012, 0x2013, 0x2212]
_PROLONGED_SOUND_MARKS = (0x30FC, 0xFF70)


@cache
def get_character_table() -> Int32Array:
    """Return `8 * normalized code point + class` for each code point below `TABLE_SIZE`."""
    codes = np.arange(TABLE_SIZE, dtype=np.int32)
    characters = list(map(chr, range(TABLE_SIZE)))
    categories = list(map(unicodedata.category, characters))
    class_of = {name: _CLASSES.get(name, _CLASSES.get(name[0], SYMBOL)) for name in set(categories)}
    classes = np.fromiter(map(class_of.__getitem__, categories), np.int32, TABLE_SIZE)
    for code, category in enumerate(categories):
        if category == "Nd":
            codes[code] = ord("0") + int(characters[code])
        elif category in ("Lu", "Ll", "Lt") or 0xFF00 < code < 0xFF5F:
            normalized = unicodedata.normalize("NFKC", characters[code])
            codes[code] = ord((normalized if len(normalized) == 1 else characters[code]).lower()[0])
    # Emoji that are newer than this Python's Unicode database still have their block.
    classes[0x1F300:0x1FB00] = PICTOGRAPH
    for first, last in _IDEOGRAPHS:
        classes[first:last] = IDEOGRAPH
    for first, last in _MODIFIERS:
        classes[first:last] = INVISIBLE
    codes[_APOSTROPHES], codes[_HYPHENS] = ord("'"), ord("-")
    codes[ord("\N{GREEK SMALL LETTER FINAL SIGMA}")] = ord("\N{GREEK SMALL LETTER SIGMA}")
    classes[_APOSTROPHES] = SYMBOL
    return codes * 8 + classes


def normalize_token(string: str) -> str:
    """Return the form of a token that is hashed: lowercase, without invisible characters."""
    if string.isascii():
        return string.lower().replace("`", "'")
    table = get_character_table()
    codes = (code for code in map(ord, string) if code < _IDEOGRAPHS_END)
    entries = (int(table[code]) if code < TABLE_SIZE else code * 8 for code in codes)
    return "".join(chr(entry >> 3) for entry in entries if entry & 7 != INVISIBLE)


@jit_no_refcount
def read_character(
    data: UInt8Array, table: Int32Array, position: int, stop: int
) -> tuple[int, int, int]:
    """Decode UTF-8 at `position`; return (class, normalized code point, next position).

    Every position from `stop` on reads as a space, so callers need no bounds check.
    """
    if position >= stop:
        return SPACE, 32, position + 1
    code, next_position = int(np.int64(data[position])), position + 1
    if code >= 0x80:
        continuation_count = 1 + (code >= 0xE0) + (code >= 0xF0)
        if code < 0xC0 or next_position + continuation_count > stop:
            return SPACE, 32, next_position
        code &= 0x3F >> continuation_count
        for _ in range(continuation_count):
            code = code << 6 | data[next_position] & 0x3F
            next_position += 1
        if code >= TABLE_SIZE:
            return (IDEOGRAPH if code < _IDEOGRAPHS_END else INVISIBLE), code, next_position
    return table[code] & 7, table[code] >> 3, next_position


@jit_no_refcount
def hash_normalized(data: UInt8Array, table: Int32Array, position: int, stop: int) -> np.uint64:
    """Return the hash of `data[position:stop]` as `normalize_token` would normalize it."""
    value = FNV_BASIS
    while position < stop:
        char_class, code, position = read_character(data, table, position, stop)
        if char_class == INVISIBLE:
            continue
        if code < 0x80:
            value = (value ^ np.uint64(code)) * FNV_PRIME
            continue
        continuation_count = 1 + (code >= 0x800) + (code >= 0x10000)
        value = (
            value ^ np.uint64(0xFF80 >> continuation_count & 0xFF | code >> 6 * continuation_count)
        ) * FNV_PRIME
        for shift in range(6 * continuation_count - 6, -1, -6):
            value = (value ^ np.uint64(0x80 | code >> shift & 0x3F)) * FNV_PRIME
    return mix64(value)


def pack_ascii(word: str) -> int:
    """Pack an ASCII word of up to 7 letters into an integer, for use as a kernel constant."""
    return int.from_bytes(word.encode("ascii"))


@jit_no_refcount
def read_label(data: UInt8Array, table: Int32Array, position: int, stop: int) -> tuple[int, int]:
    """Read the alphanumeric run at `position`; return (`pack_ascii` value or 0, end)."""
    packed, length, stop = 0, 0, min(stop, position + _MAX_LABEL_BYTES)
    while True:
        char_class, code, next_position = read_character(data, table, position, stop)
        if char_class != LETTER and char_class != DIGIT and char_class != MARK:
            return (packed if length < 8 else 0), position
        packed = packed << 8 | code
        length += 1 if code < 0x80 else 8
        position = next_position


@jit_no_refcount
def get_script(code: int, previous_script: int) -> int:
    """Return the script of a letter or digit. A prolonged sound mark extends the kana before it."""
    if code in _PROLONGED_SOUND_MARKS and previous_script != OTHER_SCRIPT:
        return previous_script
    if 0x30A0 <= code <= 0x30FF or 0x31F0 <= code <= 0x31FF or 0xFF66 <= code <= 0xFF9F:
        return KATAKANA
    return HIRAGANA if 0x3040 <= code <= 0x309F else OTHER_SCRIPT
