"""Parse a request: its strongest cue, the noun phrase that the cue governs, and its stance."""

from typing import NamedTuple

import numpy as np

from classifier.aspects import tags as t
from classifier.aspects.phrases import (
    SEARCH_WINDOW,
    find_aspect_start,
    find_object,
    find_phrase_end,
    find_subject,
    is_noun_phrase,
)
from classifier.aspects.tags import find_next_word, find_previous_word, get_tag
from classifier.aspects.targets import find_target
from language.arrays import Int64Array
from language.jit import jit_kernel, jit_no_refcount
from language.texts import Texts
from language.tokens import Tokens

STANCES = ("add", "remove", "improve")
_ADD, _REMOVE, _IMPROVE = range(3)

WEAK, FAIR, STRONG = range(1, 4)
_BEFORE_IMPERATIVE = t.CLAUSE_END | t.MENTION | t.HASHTAG | t.EMOJI | t.URL | t.ADDRESSEE | t.WANT
_AFTER_LAST_WORD = t.CLAUSE_END | t.EMOJI | t.MENTION
_INFLECTED = t.PAST | t.GERUND | t.PLURAL


class Requests(NamedTuple):
    """One request per text, as token indices. An empty span means that none was found."""

    target_starts: Int64Array
    target_stops: Int64Array
    aspect_starts: Int64Array
    aspect_stops: Int64Array
    clause_starts: Int64Array
    clause_stops: Int64Array
    #: The word that says what to do with the aspect ("translate", "resizable"), or -1.
    actions: Int64Array
    #: Indices of `STANCES`.
    stances: Int64Array
    #: How clear the cue is: 0 if there is none, then `WEAK`, `FAIR` and `STRONG`.
    strengths: Int64Array


@jit_no_refcount
def _get_cue_strength(tags: Int64Array, token: int) -> int:
    """Return the strength of the cue that begins at `token`, or 0 if there is none."""
    tag = tags[token]
    before = get_tag(tags, find_previous_word(tags, token))
    following = find_next_word(tags, token)
    after = get_tag(tags, following)
    if tag & (t.SHOULD | t.NEED):
        return FAIR if before & t.SELF else STRONG
    if tag & t.PLEASE and after & _AFTER_LAST_WORD:
        return FAIR
    if tag & t.HAVE and after & t.TO and not before & t.SELF:
        return FAIR
    if tag & (t.PLEASE | t.WISH) or (tag & t.WHY and after & (t.ABOUT | t.NEGATION)):
        return STRONG
    if tag & t.IDEA and after & t.PAUSE:
        return STRONG
    if (
        tag & t.WOULD
        and (after | get_tag(tags, find_next_word(tags, following))) & t.POSITIVE_EVALUATION
    ):
        return STRONG
    if tag & t.CAN and after & (t.SUBJECT | t.MENTION | t.ADDRESSEE):
        return FAIR
    if tag & t.VERB and not tag & _INFLECTED and before & _BEFORE_IMPERATIVE:
        if after & t.PARTICLE and tag & t.ADD_VERB:
            return WEAK
        return STRONG if tag & (t.ADD_VERB | t.REMOVE_VERB | t.FIX | t.LET | t.CHAIN) else FAIR
    if before & _BEFORE_IMPERATIVE and (
        (tag & t.NEGATION and after & t.VERB)
        or (not tag & (t.NO_NOUN | t.VAGUE | _INFLECTED) and after & t.DETERMINER)
    ):
        return FAIR if tag & t.NEGATION else WEAK
    if tag & (t.WANT | t.IDEA | t.WOULD | t.IF | t.CHAIN) or (tag & t.TO and before & t.VAGUE):
        return FAIR if tag & t.WANT else WEAK
    return WEAK if tag & t.VERB and after & t.ABOUT else 0


@jit_no_refcount
def _aspect_precedes_cue(tags: Int64Array, cue: int, has_object: bool) -> bool:
    """Whether a cue follows its aspect: "X would be nice", "X please", "X should be faster"."""
    tag, following = tags[cue], find_next_word(tags, cue)
    if get_tag(tags, following) & (t.TO | t.NEGATION):
        following = find_next_word(tags, following)
    after, complement = get_tag(tags, following), find_next_word(tags, following)
    if get_tag(tags, find_previous_word(tags, cue)) & t.SUBJECT and not tag & t.PLEASE:
        return False
    if tag & t.WOULD:
        is_evaluation = after & t.BE != 0 and not get_tag(tags, complement + 1) & t.LINK
        return is_evaluation or after & t.BENEFIT != 0
    if tag & t.PLEASE:
        return not has_object or after & _AFTER_LAST_WORD != 0
    passive = after & t.BE != 0 and not get_tag(tags, complement) & t.AUXILIARY
    return tag & (t.SHOULD | t.NEED) != 0 and (passive or not has_object)


@jit_no_refcount
def _classify_stance(tags: Int64Array, cue: int, action: int, first: int, stop: int) -> int:
    """Return an index of `STANCES`. Two negations cancel: "don't remove the map" is "add"."""
    is_removal = improves = asks_why = False
    # A subject's predicate follows the cue: "prices should be cheaper".
    end = max(stop + 1, action + 1, cue + 4 if first < cue else 0)
    for token in range(min(cue, first), min(end, len(tags))):
        tag, before, after = tags[token], get_tag(tags, token - 1), get_tag(tags, token + 1)
        asks_why |= (tag | before) & t.WHY != 0
        if tag & t.CLAUSE_END and token >= max(cue, stop):
            break
        if stop < token < cue:
            continue
        if tag & t.NEGATION:
            is_removal ^= not asks_why and token != stop
        elif tag & t.LESS:
            is_removal ^= not before & t.PHRASAL and not (token == stop and after & t.DETERMINER)
        elif token == action or (token < first and not before & t.DETERMINER):
            is_removal ^= tag & t.REMOVE_VERB != 0
            improves |= tag & t.FIX != 0
        improves |= tag & t.BETTER != 0 and not after & t.LINK
    return _REMOVE if is_removal else _IMPROVE if improves else _ADD


@jit_kernel
def _parse_requests(offsets: Int64Array, all_tags: Int64Array, output: Int64Array) -> None:
    for text in range(len(offsets) - 1):
        base = offsets[text]
        tags = all_tags[base : offsets[text + 1]]
        target_start, target_stop = find_target(tags)
        # Not a literal, for which Numba would compile each helper a second time.
        cue = action = first = int(np.int64(-1))
        best_strength = 0
        for token in range(len(tags)):
            strength = _get_cue_strength(tags, token)
            if strength > best_strength:
                verb, noun = find_object(tags, token)
                subject = (
                    find_subject(tags, token)
                    if _aspect_precedes_cue(tags, token, noun >= 0)
                    else -1
                )
                if subject >= 0:
                    predicate = verb if verb >= 0 else noun
                    verb, noun = predicate if tags[token] & (t.SHOULD | t.NEED) else -1, subject
                if noun >= 0 and is_noun_phrase(tags, noun):
                    best_strength, cue, action, first = strength, token, verb, noun
            elif first < 0 and is_noun_phrase(tags, token):
                cue = first = token
        output[0, text], output[1, text] = base + target_start, base + target_stop
        output[6, text] = base + action if action >= 0 else -1
        if first >= 0:
            stop = find_phrase_end(tags, first)
            end = max(stop, cue + 1)
            while end < stop + SEARCH_WINDOW and not get_tag(tags, end) & t.CLAUSE_END:
                end += 1
            output[2, text] = base + find_aspect_start(tags, action, first, stop)
            output[3, text] = base + stop
            output[4, text], output[5, text] = base + min(cue, first), base + end
            output[7, text], output[8, text] = (
                _classify_stance(tags, cue, action, first, stop),
                best_strength,
            )


def find_requests(texts: Texts, tokens: Tokens) -> tuple[Requests, Int64Array]:
    """Return the request of each text, and the tag bits of each token."""
    tags = t.find_tags(texts, tokens)
    output = np.zeros((len(Requests._fields), len(tokens.offsets) - 1), np.int64)
    _parse_requests(tokens.offsets, tags, output)
    return Requests(*output), tags
