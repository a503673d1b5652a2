"""Split a batch of texts into tokens, in one compiled pass over their UTF-8 bytes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from language.arrays import Int32Array, Int64Array, UInt8Array, UInt64Array
from language.characters import (
    DIGIT,
    IDEOGRAPH,
    INVISIBLE,
    LETTER,
    MARK,
    OTHER_SCRIPT,
    PICTOGRAPH,
    SPACE,
    get_character_table,
    get_script,
    hash_normalized,
    pack_ascii,
    read_character,
    read_label,
)
from language.hashing import FNV_BASIS, FNV_PRIME, GOLDEN_GAMMA, mix64
from language.jit import jit_kernel, jit_no_refcount
from language.pii import (
    CLOSING_BRACKETS,
    DOT,
    HYPHEN,
    OPEN,
    OPENING_BRACKETS,
    PLUS,
    SLASH,
    SPELLED_DOT,
    TOP_LEVEL_DOMAINS,
    find_domain_end,
    find_phone_end,
)
from language.texts import Texts

WORD, NUMBER, HASHTAG, MENTION, URL, EMOJI, PUNCTUATION, PII = range(8)

# All PII tokens share one hash, so that no model can memorize a phone number or an address.
PII_HASH = GOLDEN_GAMMA

APOSTROPHE, AT, COLON, COMMA, HASH, UNDERSCORE, LESS, THREE = b"'@:,#_<3"
_EYES, _NOSES, _MOUTHS = tuple(b":;="), tuple(b"-'^"), tuple(b")(][dpo/|*")
_SCHEMES = tuple(map(pack_ascii, ["http", "https", "ftp"]))
_WWW, _SPELLED_AT = pack_ascii("www"), pack_ascii("at")
_NOT_LAST_IN_URL = tuple(b".,;:!?')]")
_NOT_IN_URL = tuple(b'"<>')
_IN_LOCAL_PART = tuple(b"._-+%'")
_COMMON_PUNCTUATION = tuple(b".,!?")
_FULL_WIDTH_LEAD = 0xEF  # The first byte of a full-width at sign.
_AT_HASH = np.uint64(0x8855462CCFB3E151)  # The hash of "at".


class Tokens(NamedTuple):
    """Text `i` has the tokens `offsets[i]:offsets[i + 1]`, stop words and punctuation included.

    `hashes` are those of the normalized tokens: lowercase, with straight apostrophes and without
    invisible characters or skin tones. `starts` and `ends` are byte offsets in `Texts.data`.
    """

    offsets: Int64Array
    hashes: UInt64Array
    kinds: UInt8Array
    starts: Int64Array
    ends: Int64Array


@jit_no_refcount
def _find_run_end(
    data: UInt8Array, table: Int32Array, position: int, stop: int, token_kind: int
) -> int:
    """Return the end of a word, number, hashtag or mention.

    An embedded phone number ends the run. So does a change to or from hiragana or katakana, except
    in a hashtag, because Japanese has no spaces between words.
    """
    previous, script, start = SPACE, OTHER_SCRIPT, position
    while True:
        char_class, code, after = read_character(data, table, position, stop)
        if char_class in (LETTER, DIGIT) and token_kind != HASHTAG:
            previous_script, script = script, get_script(code, script)
            if script != previous_script and (position > start or token_kind == MENTION):
                return position
        if char_class == DIGIT:
            if previous != DIGIT and find_phone_end(data, table, position, stop):
                return position
        elif char_class not in (LETTER, MARK):
            following, _, _ = read_character(data, table, after, stop)
            if token_kind == NUMBER:
                joins = code in (DOT, COMMA, COLON) and previous == following == DIGIT
            elif token_kind == WORD:
                joins = (code == APOSTROPHE or char_class == INVISIBLE) and following == LETTER
            else:
                joins = code == UNDERSCORE or (token_kind == HASHTAG and char_class == IDEOGRAPH)
            if not joins:
                return position
        previous, position = char_class, after


@jit_no_refcount
def _find_url_end(data: UInt8Array, table: Int32Array, start: int, stop: int) -> tuple[int, int]:
    """Return (token kind, end) of the URL at `start`; the end is 0 if there is none."""
    label, position = read_label(data, table, start, stop)
    if label in _SCHEMES and position + 2 < stop and data[position + 1] == SLASH:
        position += 2
    else:
        is_domain = label == _WWW
        end, limit = 0, min(stop, start + 64)
        while position + 1 < limit and (data[position] == DOT or data[position] == HYPHEN):
            dotted, first = data[position] == DOT, position + 1
            label, position = read_label(data, table, first, stop)
            is_domain |= dotted and label in TOP_LEVEL_DOMAINS
            if position == first:
                break
            end = position if is_domain else 0
        if end == 0 or end == stop or data[end] != SLASH:
            return URL, end
        position = end
    token_kind, end = URL, position
    while position < stop and 32 < data[position] < 127 and data[position] + 0 not in _NOT_IN_URL:
        position += 1
        if data[position - 1] == AT and data[position - 2] != SLASH:
            token_kind = PII
        if data[position - 1] + 0 not in _NOT_LAST_IN_URL:
            end = position
    return token_kind, end


@jit_no_refcount
def _find_emoticon_end(
    data: UInt8Array, table: Int32Array, eyes: int, position: int, stop: int
) -> int:
    """Return the end of the emoticon whose first character is `eyes`, or 0 if there is none."""
    _, mouth, after = read_character(data, table, position, stop)
    if mouth in _NOSES:
        _, mouth, after = read_character(data, table, after, stop)
    following, _, _ = read_character(data, table, after, stop)
    matches = (eyes in _EYES and mouth in _MOUTHS) or (eyes == LESS and mouth == THREE)
    return after if matches and following not in (LETTER, DIGIT) else 0


@jit_no_refcount
def _scan_token(data: UInt8Array, table: Int32Array, start: int, stop: int) -> tuple[int, int]:
    """Return (token kind, end) of the token at `start`; the kind is -1 for whitespace."""
    char_class, code, after = read_character(data, table, start, stop)
    if char_class in (SPACE, INVISIBLE, MARK):
        return -1, after
    if char_class in (IDEOGRAPH, PICTOGRAPH):
        return (WORD if char_class == IDEOGRAPH else EMOJI), after
    if char_class == DIGIT or code in (PLUS, OPEN):
        end = find_phone_end(data, table, start, stop)
        if end:
            return PII, end
    if char_class in (LETTER, DIGIT):
        token_kind, end = _find_url_end(data, table, start, stop)
        if end == 0:
            token_kind = WORD if char_class == LETTER else NUMBER
            end = _find_run_end(data, table, start, stop, token_kind)
        return token_kind, end
    if code in (HASH, AT):
        token_kind = HASHTAG if code == HASH else MENTION
        end = _find_run_end(data, table, after, stop, token_kind)
        # "#1" and "@7" are punctuation and a number.
        for position in range(after, end):
            if data[position] > ord("9"):
                return token_kind, end
    end = _find_emoticon_end(data, table, code, after, stop)
    return (EMOJI, end) if end else (PUNCTUATION, after)


@jit_no_refcount
def _find_email_address(
    data: UInt8Array, table: Int32Array, tokens: Tokens, first_token: int, at_index: int, stop: int
) -> tuple[int, int]:
    """Return (first token, end) of the address whose at sign is token `at_index`; end 0 if none."""
    kinds, starts, ends = tokens.kinds, tokens.starts, tokens.ends
    label, after = read_label(data, table, starts[at_index], stop)
    spelled = label == _SPELLED_AT
    if not spelled:
        _, code, after = read_character(data, table, starts[at_index], stop)
        if code != AT:
            return at_index, 0
    first = at_index - 1
    bracketed = data[starts[first]] + 0 in OPENING_BRACKETS
    if bracketed and after < stop and data[after] + 0 in CLOSING_BRACKETS:
        ambiguity_level = 0
    elif spelled:
        ambiguity_level = 2
    else:
        ambiguity_level = (
            1 if after < stop and data[after] == 32 else 2 * (ends[first] < starts[at_index])
        )
    if bracketed and first > first_token:
        first -= 1
    end = find_domain_end(data, table, after, stop, ambiguity_level)
    if end == 0:
        return at_index, 0
    while first > first_token:
        joined = kinds[first - 1] != PUNCTUATION or data[starts[first - 1]] + 0 in _IN_LOCAL_PART
        label, _ = read_label(data, table, starts[first - 1], stop)
        if label == SPELLED_DOT and first > first_token + 1:
            first -= 2
        elif joined and ends[first - 1] == starts[first]:
            first -= 1
        else:
            break
    return first, end


@jit_kernel
def _tokenize_batch(
    data: UInt8Array, text_offsets: Int64Array, table: Int32Array, tokens: Tokens
) -> None:
    offsets, hashes, kinds, starts, ends = tokens
    for text in range(len(text_offsets) - 1):
        start, stop = text_offsets[text], text_offsets[text + 1]
        token_count = first_token = offsets[text]
        while start < stop:
            byte = data[np.uint64(start)]
            if byte == 32:
                start += 1
                continue
            # Fast path: hash an ASCII word while scanning it, if a space or . , ! ? follows.
            token_hash, end, token_kind = FNV_BASIS, start, WORD
            while np.uint8((byte | 32) - 97) < 26:
                token_hash = (token_hash ^ np.uint64(byte | 32)) * FNV_PRIME
                end += 1
                byte = data[np.uint64(end)] if end < stop else np.uint8(32)
            is_fast_path = byte == 32
            if not is_fast_path and byte + 0 in _COMMON_PUNCTUATION:
                if end == start:
                    token_hash, end, token_kind = (
                        (token_hash ^ np.uint64(byte)) * FNV_PRIME,
                        end + 1,
                        PUNCTUATION,
                    )
                is_fast_path = (
                    token_kind != WORD or byte != DOT or end + 1 == stop or data[end + 1] < 48
                )
            if is_fast_path:
                token_hash = mix64(token_hash)
            else:
                token_kind, end = _scan_token(data, table, start, stop)
                if token_kind < 0:
                    start = end
                    continue
                token_hash = (
                    PII_HASH if token_kind == PII else hash_normalized(data, table, start, end)
                )
            index = np.uint64(token_count)
            hashes[index], kinds[index], starts[index], ends[index] = (
                token_hash,
                token_kind,
                start,
                end,
            )
            first_byte = data[np.uint64(start)]
            may_be_at = (
                (first_byte == AT) | (first_byte == _FULL_WIDTH_LEAD) | (token_hash == _AT_HASH)
            )
            if may_be_at and token_count > first_token:
                first, last = _find_email_address(
                    data, table, tokens, first_token, token_count, stop
                )
                if last:
                    token_count, end = first, last
                    hashes[token_count], kinds[token_count], ends[token_count] = PII_HASH, PII, end
            token_count += 1
            start = end
        offsets[text + 1] = token_count


def tokenize_texts(texts: Texts) -> Tokens:
    # There is at most one token per byte, and pages that are never written use no memory.
    capacity = len(texts.data)
    tokens = Tokens(
        offsets=np.zeros(texts.size + 1, np.int64),
        hashes=np.empty(capacity, np.uint64),
        kinds=np.empty(capacity, np.uint8),
        starts=np.empty(capacity, np.int64),
        ends=np.empty(capacity, np.int64),
    )
    _tokenize_batch(texts.data, texts.offsets, get_character_table(), tokens)
    offsets, hashes, kinds, starts, ends = tokens
    used = slice(offsets[-1])
    return Tokens(offsets, hashes[used], kinds[used], starts[used], ends[used])


def hash_tokens(strings: Iterable[str]) -> UInt64Array:
    """Return the hashes of all tokens of `strings`, for comparison with `Tokens.hashes`."""
    return tokenize_texts(Texts.from_strings(strings)).hashes


def get_token_strings(texts: Texts, tokens: Tokens, indices: Int64Array) -> list[str]:
    """Return the original text of the tokens at `indices`."""
    data = texts.data.data
    spans = zip(tokens.starts[indices].tolist(), tokens.ends[indices].tolist(), strict=True)
    return [str(data[start:end], "utf-8", "replace") for start, end in spans]
