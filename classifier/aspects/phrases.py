"""Find the noun phrases around a cue. `tags` has the tag bits of one text's tokens."""

from classifier.aspects import tags as t
from classifier.aspects.tags import find_previous_word, get_tag
from language.arrays import Int64Array
from language.jit import jit_no_refcount

#: The maximum number of tokens per search, which keeps the time linear in the text's length.
SEARCH_WINDOW = 20
_MAX_PHRASE_TOKENS = 5
_MAX_VERB_PHRASE_TOKENS = 8
_LIGHT_VERB = t.ADD_VERB | t.REMOVE_VERB | t.FIX | t.CHAIN | t.LET | t.PREDICATE
_LINKING = t.PREPOSITION | t.DETERMINER
_BEFORE_VERB = t.PLEASE | t.SHOULD | t.WOULD | t.CAN | t.TO | t.SUBJECT | t.MENTION | t.ADDRESSEE
_AFTER_VERB = t.DETERMINER | t.ABOUT | t.SUBJECT
_MODIFIER = t.ADJECTIVE | t.BETTER | t.LESS | t.NUMBER
_SKIPPED = t.FILLER | t.ADVERB | t.NEGATION | t.PAUSE


@jit_no_refcount
def find_phrase_end(tags: Int64Array, first: int) -> int:
    """Return the end of the noun phrase that starts at token `first`.

    Two consecutive numbers end the phrase, because they could be part of a phone number.
    """
    stop = first + 1
    while stop < len(tags) and stop - first < _MAX_PHRASE_TOKENS:
        tag, before, after = tags[stop], tags[stop - 1], get_tag(tags, stop + 1)
        phrasal = tag & t.PARTICLE and before & t.PHRASAL and not after & t.DETERMINER
        verbal = tag & (t.VERB | t.GERUND | t.PAST) and (before & t.PLURAL or after & t.DETERMINER)
        if tag & t.OF and not after & (t.NO_NOUN | t.PREDICATE | t.GERUND):
            stop += 1
        elif verbal or tag & before & t.NUMBER or (tag & (t.NO_NOUN | t.PREDICATE) and not phrasal):
            break
        stop += 1
    while stop - first > 1 and tags[stop - 1] & (t.ADJECTIVE | t.BETTER | t.LESS | t.PAST):
        stop -= 1
    return stop


@jit_no_refcount
def is_noun_phrase(tags: Int64Array, first: int) -> bool:
    """False for a lone adjective or verb, as in "that should be fixed" and "please explain"."""
    quality = (
        t.POSITIVE_EVALUATION
        | t.ADJECTIVE
        | t.BETTER
        | t.LESS
        | t.PAST
        | t.PREDICATE
        | t.IDEA
        | t.NUMBER
    )
    tag, before = tags[first], get_tag(tags, find_previous_word(tags, first))
    verbal = before & (t.BE | t.PLEASE | t.SHOULD | t.CAN | t.SELF) or (
        tag & t.VERB and before & t.TO
    )
    bare = (tag & quality or verbal) and find_phrase_end(tags, first) == first + 1
    return not tag & t.NO_NOUN and not bare


@jit_no_refcount
def _is_verb(tag: int, before: int, after: int, expects_verb: bool, requires_verb: bool) -> bool:
    """Accept a listed verb if `expects_verb`, and almost any word if `requires_verb`."""
    if tag & t.PREDICATE or (tag & t.GERUND and before & (t.CHAIN | t.ABOUT)):
        return tag & t.PREDICATE != 0 or not after & t.CLAUSE_END
    if tag & t.VERB and after & _AFTER_VERB and not before & t.DETERMINER:
        return True
    if tag & t.GERUND and tag & (t.ADD_VERB | t.REMOVE_VERB | t.FIX) and before & t.PREPOSITION:
        return not after & t.CLAUSE_END
    if not expects_verb or tag & _MODIFIER:
        return False
    unlisted = requires_verb and not tag & t.VAGUE and not after & (t.CLAUSE_END | t.PLEASE)
    return tag & t.VERB != 0 or unlisted or after & t.DETERMINER != 0


@jit_no_refcount
def _is_recipient(tag: int, after: int) -> bool:
    """Whether the token is an indirect object, like "riders" in "show riders the wait"."""
    return tag & t.PEOPLE != 0 and tag & t.PLURAL != 0 and not after & t.NO_NOUN


@jit_no_refcount
def find_aspect_start(tags: Int64Array, verb: int, first: int, stop: int) -> int:
    """Return `first`, or `verb` if the object is vague: "board from the back of the bus"."""
    if not 0 <= verb < first or stop - verb > _MAX_VERB_PHRASE_TOKENS or tags[verb] & _LIGHT_VERB:
        return first
    for token in range(verb + 1, stop):
        if not tags[token] & (_LINKING if token < first else t.VAGUE):
            return first
    return verb


@jit_no_refcount
def find_object(tags: Int64Array, cue: int) -> tuple[int, int]:
    """Return (last verb after `cue`, start of its object). Either may be -1.

    A requested ability includes its verb in the object: "let us rename notebooks".
    """
    verb, resume = -1, cue
    expects_verb = tags[cue] & (t.NEED | t.IDEA) == 0
    requires_verb = ability = False
    for token in range(cue, min(cue + SEARCH_WINDOW, len(tags))):
        tag, after = tags[token], get_tag(tags, token + 1)
        before = get_tag(tags, find_previous_word(tags, token))
        is_permissive = verb >= 0 and tags[verb] & t.LET != 0
        is_evaluation = (before & t.BE and after & t.LINK) or (
            tag & (t.POSITIVE_EVALUATION | t.LESS)
            and (before & (t.BE | t.WOULD) or after & t.PREPOSITION)
        )
        if tag & t.STOP or (tag & t.PAUSE and verb >= 0):
            break
        if tag & t.PAUSE and tags[cue] & t.IDEA:
            expects_verb, requires_verb, ability = True, False, False
        if token < resume or (tag & _SKIPPED and not tag & t.ADDRESSEE):
            continue
        if tag & t.NO_NOUN and not (tag & t.HASHTAG and before & (t.DETERMINER | t.VERB)):
            ability |= is_permissive or (
                tag & t.WOULD != 0 and before & t.SELF != 0 and token > cue
            )
            requires_verb = tag & _BEFORE_VERB != 0 or (is_permissive and not tag & t.DETERMINER)
            # After a verb, "to" and "it" are more often a preposition and an object.
            if tag & (t.SUBJECT | t.TO) and verb >= 0 and not (ability or after & t.VERB):
                requires_verb = False
            expects_verb = requires_verb or tag & (t.WHY | t.WANT) != 0
        elif (token == cue and tag & t.IDEA) or is_evaluation:
            expects_verb = False
        elif (tag & t.WAY or (tag & t.IDEA and verb < 0)) and after & (t.LINK | t.OF):
            ability = True
        elif tag & t.PEOPLE and (after & (t.VERB | t.DETERMINER | t.ABOUT) or is_permissive):
            expects_verb = requires_verb = ability = True
        elif (
            _is_recipient(tag, after)
            and verb >= 0
            and not tags[verb] & (t.ADD_VERB | t.REMOVE_VERB)
        ):
            expects_verb = requires_verb = False
        elif _is_verb(tag, before, after, expects_verb, requires_verb):
            if ability and not tag & (t.ADD_VERB | t.LET | t.PREDICATE) and not after & t.NO_NOUN:
                return token, token
            verb, expects_verb, requires_verb = token, False, False
        else:
            resume = find_phrase_end(tags, token)
            following = get_tag(tags, resume)
            # The phrase is a subject in "if the map could show" and "allow plugins to add".
            second_following = get_tag(tags, resume + 1)
            is_subject = verb < 0 and following & (t.WOULD | t.PREDICATE | t.PAST)
            is_causee = (is_permissive and following & (t.TO | t.PREDICATE)) or (
                following & t.VERB and second_following & t.DETERMINER
            )
            if not (is_subject or is_causee) or second_following & t.BE:
                return verb, token
            expects_verb = requires_verb = True
    return verb, -1


@jit_no_refcount
def find_subject(tags: Int64Array, cue: int) -> int:
    """Return the start of the first noun phrase in the clause before `cue`, or -1."""
    first = cue
    while first > max(cue - SEARCH_WINDOW, 0) and not tags[first - 1] & t.CLAUSE_END:
        first -= 1
    for token in range(first, cue):
        tag = tags[token]
        is_introduction = tag & (t.WAY | t.ADD_VERB | t.IDEA) and tags[token + 1] & t.GRAMMAR
        is_main_verb = tag & t.VERB and get_tag(tags, token - 1) & t.SUBJECT
        is_addressee = tag & (t.PEOPLE | t.ORGANIZATION) and token + 1 == cue
        if not (is_introduction or is_main_verb or is_addressee) and is_noun_phrase(tags, token):
            return token
    return -1
