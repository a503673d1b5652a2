"""Detect PII: phone numbers, and the domain part of e-mail addresses."""

from language.arrays import Int32Array, UInt8Array
from language.characters import (
    DIGIT,
    INVISIBLE,
    LETTER,
    SPACE,
    pack_ascii,
    read_character,
    read_label,
)
from language.jit import jit_no_refcount

DOT, HYPHEN, PLUS, SLASH, OPEN, CLOSE, ZERO = b".-+/()0"
OPENING_BRACKETS, CLOSING_BRACKETS = tuple(b"([{<"), tuple(b")]}>")
SPELLED_DOT = pack_ascii("dot")
TOP_LEVEL_DOMAINS = tuple(
    map(pack_ascii, ["com", "org", "net", "edu", "gov", "io", "ly", "co", "info"])
)
_COUNTRIES = tuple(map(pack_ascii, ["uk", "ca", "au", "de", "fr", "es", "nl", "br", "jp", "ru"]))
_MAIL_PROVIDERS = tuple(
    map(
        pack_ascii,
        ["aol", "comcast", "gmail", "gmx", "hotmail", "icloud", "outlook", "proton", "yahoo"],
    )
)
_TOLL_FREE = (800, 833, 844, 855, 866, 877, 888)
# A shape is the lengths of a number's groups of digits: 555-0123 has the shape 34.
_OTHER_SHAPES = (333, 2333, 3222, 3322, 33322)
_DATE_AND_TIME_SHAPES = (2242, 22422, 224222)
_MAX_DOMAIN_BYTES = 255


@jit_no_refcount
def _find_vanity_number_end(data: UInt8Array, table: Int32Array, position: int, stop: int) -> int:
    """Return the end of the "-FLOWERS" or "-GO-FEDEX" of a toll-free number, or 0."""
    length = 0
    while length < 7:
        _, code, after = read_character(data, table, position, stop)
        _, position = read_label(data, table, after, stop)
        if code != HYPHEN or position == after:
            return 0
        length += position - after
    return position


@jit_no_refcount
def find_phone_end(data: UInt8Array, table: Int32Array, start: int, stop: int) -> int:
    """Return the end of the phone number that begins at `start`, or 0 if there is none.

    Digit groups are consumed greedily, and the longest run with the shape of a phone number is
    chosen. Dates, prices, opening hours and year ranges have other shapes.
    """
    _, code, after = read_character(data, table, start, stop)
    international = code == PLUS
    position = after if international else start
    end = digit_count = group_count = shape = number = 0
    has_trunk_prefix = False
    while digit_count < 16:
        gap = separator = 0
        char_class, code, after = read_character(data, table, position, stop)
        while gap < 3 and after <= stop:
            is_separator = char_class in (SPACE, INVISIBLE) or code in (
                DOT,
                HYPHEN,
                SLASH,
                OPEN,
                CLOSE,
            )
            if not is_separator or (group_count == 0 and code != OPEN and not international):
                break
            gap, separator, position = gap + 1, code, after
            char_class, code, after = read_character(data, table, position, stop)
        if char_class != DIGIT:
            break
        has_trunk_prefix |= group_count == 0 and code == ZERO
        previous, length, number = number, 0, 0
        while char_class == DIGIT and length < 17:
            length, number, position = length + 1, number * 10 + code - ZERO, after
            char_class, code, after = read_character(data, table, position, stop)
        digit_count, group_count, shape = (
            digit_count + length,
            group_count + 1,
            shape * 10 + min(length, 9),
        )
        if international:
            complete = digit_count >= 8
        elif shape == 34:
            complete = gap == 1 and (number % 50 != 0 or previous % 50 != 0)
        elif has_trunk_prefix:
            complete = digit_count >= 9 and shape not in _DATE_AND_TIME_SHAPES
        elif group_count == 1:
            complete = digit_count >= 7 and number % 1000 != 0
        elif shape == 44:
            complete = gap == 1 and separator != SLASH and min(previous, number) > 2400
        else:
            complete = digit_count >= 10 and (length >= 4 or group_count == digit_count)
            complete |= shape in _OTHER_SHAPES and number != 0
        if complete and digit_count < 16:
            end = position
        if shape in (334, 1334) and not international:
            break
        if shape in (3, 13) and number in _TOLL_FREE:
            end = _find_vanity_number_end(data, table, position, stop)
    return end


@jit_no_refcount
def _skip_padding(data: UInt8Array, position: int, stop: int) -> int:
    """Skip up to 3 spaces and brackets around an obfuscated "at" or "dot"."""
    stop = min(stop, position + 3)
    while position < stop:
        byte = data[position] + 0
        if byte != 32 and byte not in OPENING_BRACKETS and byte not in CLOSING_BRACKETS:
            break
        position += 1
    return position


@jit_no_refcount
def find_domain_end(
    data: UInt8Array, table: Int32Array, start: int, stop: int, ambiguity_level: int
) -> int:
    """Return the end of the mail domain after an at sign, or 0 if there is none.

    `ambiguity_level` is 0 for "jo@acme" and "jo [at] acme"; 1 for "jo @ acme", which must end in a
    common top-level domain; and 2 for "jo at acme" and "jo @acme", which must also spell out a dot
    or name a known mail provider, because "eat at joes.com" is not an address.
    """
    stop = min(stop, start + _MAX_DOMAIN_BYTES)
    first = _skip_padding(data, start, stop)
    label, position = read_label(data, table, first, stop)
    end = 0
    if label in _MAIL_PROVIDERS:
        end, ambiguity_level = (0 if ambiguity_level else position), 0
    while position > first:
        separator = _skip_padding(data, position, stop)
        _, code, after = read_character(data, table, separator, stop)
        label, label_end = read_label(data, table, separator, stop)
        if label == SPELLED_DOT:
            ambiguity_level, code, after = min(ambiguity_level, 1), DOT, label_end
        first = _skip_padding(data, after, stop)
        is_unpadded = first == position + 1
        if code != DOT and not (code == HYPHEN and is_unpadded):
            break
        char_class, _, _ = read_character(data, table, first, stop)
        label, position = read_label(data, table, first, stop)
        common = label in TOP_LEVEL_DOMAINS or label in _COUNTRIES
        possible = is_unpadded and char_class == LETTER and position > first + 1
        if code == DOT and (
            (common and ambiguity_level < 2) or (possible and ambiguity_level == 0)
        ):
            end = position
        elif end and not is_unpadded:
            break
    return end
