"""Lexical tags of each token, as bits: those listed in `tags.txt`, and those of its shape."""

from functools import cache
from importlib.resources import files

import numpy as np

from classifier.word_classes import WordClasses, parse_classes
from language.arrays import Int64Array
from language.jit import jit_no_refcount
from language.texts import Texts
from language.tokens import HASHTAG as HASHTAG_KIND
from language.tokens import Tokens

_GRAMMAR = (
    *("STOP", "PAUSE", "FILLER", "DETERMINER", "PRONOUN", "SUBJECT", "PREPOSITION", "TIME"),
    *("AUXILIARY", "BE", "NEGATION", "PLEASE", "SHOULD", "NEED", "WISH", "WANT", "WOULD", "CAN"),
    *("WHY", "GREETING", "CREDIT", "MENTION", "HASHTAG", "URL", "EMOJI", "PUNCTUATION", "CONTACT"),
    "HYPHEN",
)
_OTHERS = (
    *(
        "IDEA",
        "POSITIVE_EVALUATION",
        "SELF",
        "TO",
        "ABOUT",
        "IF",
        "THEY",
        "LINK",
        "PARTICLE",
        "PHRASAL",
    ),
    *("PEOPLE", "WAY", "VAGUE", "COMMON", "ADJECTIVE", "LESS", "BETTER"),
    *(
        "ADD_VERB",
        "REMOVE_VERB",
        "FIX",
        "CHAIN",
        "LET",
        "VERB",
        "PAST",
        "GERUND",
        "ADVERB",
        "PLURAL",
    ),
    *("NUMBER", "OF", "HAVE", "PREDICATE", "BENEFIT", "ORGANIZATION"),
)
_VERBS = ("ADD_VERB", "REMOVE_VERB", "FIX", "CHAIN", "LET", "VERB")
_BITS = {name: 1 << bit for bit, name in enumerate(_GRAMMAR + _OTHERS)}


def _get_bits(names: str) -> list[int]:
    return [_BITS[name] for name in names.split()]


STOP, PAUSE, FILLER, DETERMINER, SUBJECT = _get_bits("STOP PAUSE FILLER DETERMINER SUBJECT")
PREPOSITION, AUXILIARY, BE, NEGATION = _get_bits("PREPOSITION AUXILIARY BE NEGATION")
PLEASE, SHOULD, NEED, WISH, WANT, WOULD, CAN = _get_bits("PLEASE SHOULD NEED WISH WANT WOULD CAN")
IDEA, POSITIVE_EVALUATION, SELF, TO, ABOUT, WHY, IF, THEY, LINK = _get_bits(
    "IDEA POSITIVE_EVALUATION SELF TO ABOUT WHY IF THEY LINK"
)
GREETING, CREDIT, HYPHEN, PARTICLE, PHRASAL = _get_bits("GREETING CREDIT HYPHEN PARTICLE PHRASAL")
PEOPLE, WAY, VAGUE, COMMON = _get_bits("PEOPLE WAY VAGUE COMMON")
ADJECTIVE, LESS, BETTER = _get_bits("ADJECTIVE LESS BETTER")
ADD_VERB, REMOVE_VERB, FIX, CHAIN, LET, VERB = _get_bits("ADD_VERB REMOVE_VERB FIX CHAIN LET VERB")
PAST, GERUND, ADVERB, PLURAL, NUMBER = _get_bits("PAST GERUND ADVERB PLURAL NUMBER")
MENTION, HASHTAG, URL, EMOJI, CONTACT = _get_bits("MENTION HASHTAG URL EMOJI CONTACT")
OF, HAVE, PREDICATE, BENEFIT, ORGANIZATION = _get_bits("OF HAVE PREDICATE BENEFIT ORGANIZATION")
GRAMMAR = (1 << len(_GRAMMAR)) - 1
#: Tags that depend on context: the token is capitalized; the token names the addressee.
CAPITAL, ADDRESSEE = 1 << len(_BITS), 2 << len(_BITS)
CLAUSE_END = STOP | PAUSE
NO_NOUN = GRAMMAR | ADDRESSEE | ADVERB

_MAX_WORD_BYTES = 40
_MAX_FILLERS = 4


def _inflect_verb(verb: str) -> dict[str, list[str]]:
    """Return regular forms, with and without a doubled consonant. Non-words are harmless."""
    stems = [verb.removesuffix("e"), verb + verb[-1]]
    return {
        "PLURAL": [verb + ("es" if verb.endswith(("x", "ch", "sh", "ss", "o")) else "s")],
        "PAST": [stem + "ed" for stem in stems],
        "GERUND": [stem + "ing" for stem in (*stems, verb)],
    }


@cache
def _load_tag_table() -> tuple[WordClasses, Int64Array]:
    listed = parse_classes((files(__package__) / "tags.txt").read_text("utf-8"))
    listed["VERB"] = [verb for tag in _VERBS for verb in listed[tag]]
    for tag in _VERBS:
        for verb in tuple(listed[tag]):
            for shape, forms in _inflect_verb(verb).items():
                listed[tag] += forms
                listed.setdefault(shape, []).extend(forms)
    listed["VAGUE"] += [noun + "s" for noun in listed["VAGUE"]]
    classes = WordClasses(listed, ())
    table = np.zeros(classes.size, np.int64)
    for name, bit in _BITS.items():
        table[classes.select_symbols([name])] |= bit
    return classes, table


def _find_compound_separators(tokens: Tokens, tags: Int64Array) -> Int64Array:
    """Return the indices of the separators in compounds such as "check-in" and "24/7"."""
    hyphens = np.flatnonzero(tags[1:-1] & HYPHEN) + 1
    before, after = hyphens - 1, hyphens + 1
    touching = tokens.starts[after] - tokens.ends[before] == 1
    text_indices = tokens.offsets.searchsorted([before, after], "right")
    words = (tags[before] & ~DETERMINER | tags[after]) & (GRAMMAR & ~PREPOSITION) == 0
    long = tokens.ends[after] - tokens.starts[before] > len("24/24")
    serial = long & (tags[before] & tags[after] & NUMBER != 0)
    separators: Int64Array = hyphens[
        touching & words & ~serial & (text_indices[0] == text_indices[1])
    ]
    return separators


def find_tags(texts: Texts, tokens: Tokens) -> Int64Array:
    classes, table = _load_tag_table()
    tags = table[classes.find_symbols(texts, tokens)]
    tags[tokens.kinds == HASHTAG_KIND] |= HASHTAG
    tags[tokens.ends - tokens.starts > _MAX_WORD_BYTES] = URL
    separators = _find_compound_separators(tokens, tags)
    tags[separators - 1] = tags[separators] = tags[separators + 1] = 0
    tags[texts.data[tokens.starts] - np.uint8(ord("A")) < 26] |= CAPITAL
    # "Serious" and "status" are not plurals.
    tags[texts.data[tokens.ends - 2] == ord("u")] &= ~PLURAL
    return tags


@jit_no_refcount
def get_tag(tags: Int64Array, token: int) -> int:
    """Return the tag bits of `token`, or `STOP` if the index is out of range."""
    index = np.uint64(token)
    tag: int = tags[index] if index < np.uint64(len(tags)) else STOP
    return tag


@jit_no_refcount
def find_next_word(tags: Int64Array, token: int) -> int:
    """Return the index of the next token, skipping a few fillers such as "really"."""
    index = token + 1
    while index < token + _MAX_FILLERS and get_tag(tags, index) & FILLER:
        index += 1
    return index


@jit_no_refcount
def find_previous_word(tags: Int64Array, token: int) -> int:
    index = token - 1
    while index > token - _MAX_FILLERS and get_tag(tags, index) & FILLER:
        index -= 1
    return index
