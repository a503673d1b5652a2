"""Find the target of a text: the handle, name or hashtag that it addresses."""

from classifier.aspects import tags as t
from classifier.aspects.tags import find_next_word, get_tag
from language.arrays import Int64Array
from language.jit import jit_no_refcount

# The evidence that a word is the target, from the weakest up.
_NAMED, _TAGGED, _NAME_ADDRESSED, _MENTIONED, _LEADING, _HANDLE_ADDRESSED, _GREETED = range(1, 8)
_MAX_NAME_WORDS = 3
_NO_NAME = t.GRAMMAR | t.PEOPLE | t.ORGANIZATION | t.COMMON | t.VAGUE | t.IDEA | t.NUMBER


@jit_no_refcount
def _is_addressee(tags: Int64Array, first: int, last: int) -> bool:
    """Whether tokens `first` to `last` are X in "X should add", "I wish X" or "an idea for X"."""
    before, earlier = get_tag(tags, first - 1), get_tag(tags, first - 2)
    modal = find_next_word(tags, last)
    after, verb = get_tag(tags, modal), find_next_word(tags, modal)
    if get_tag(tags, verb) & (t.TO | t.NEGATION):
        verb += 1
    obliged = after & (t.SHOULD | t.NEED) or (
        after & (t.HAVE | t.WOULD) and get_tag(tags, verb) & t.VERB
    )
    if obliged and not get_tag(tags, verb) & t.BE and not before & (t.DETERMINER | t.PREPOSITION):
        return before & (t.GRAMMAR & ~t.SUBJECT) != 0 or tags[first] & (t.CAPITAL | t.MENTION) != 0
    if not tags[first] & (t.CAPITAL | t.MENTION):
        return False
    return (
        before & (t.WISH | t.CAN) != 0
        or (before & t.IF != 0 and after & (t.GRAMMAR | t.PAST | t.ADD_VERB | t.LET) != 0)
        or (before & t.NEGATION != 0 and earlier & t.WHY != 0)
        or (before & t.LINK != 0 and earlier & (t.IDEA | t.WISH) != 0)
        or (before & t.STOP != 0 and after & t.PAUSE != 0 and get_tag(tags, verb) & t.PLEASE != 0)
    )


@jit_no_refcount
def find_target(tags: Int64Array) -> tuple[int, int]:
    """Return the token span with the strongest evidence, and tag addressed names `ADDRESSEE`."""
    best_evidence = start = stop = 0
    leading = True
    last = -1
    for first in range(len(tags)):
        tag, before = tags[first], get_tag(tags, first - 1)
        if first <= last:
            continue
        last, evidence = first, 0
        if tag & t.MENTION:
            after = get_tag(tags, first + 1)
            quoted = before & t.FILLER and first == 1 and after & t.PAUSE
            if not before & t.CREDIT and not quoted:
                evidence = _LEADING if leading else _MENTIONED
                if before & t.GREETING or after & t.THEY or _is_addressee(tags, first, last):
                    evidence = _HANDLE_ADDRESSED
        elif tag & t.HASHTAG:
            evidence = 0 if tag & t.COMMON else _TAGGED
        elif not tag & (_NO_NAME | t.VERB):
            while (
                last - first + 1 < _MAX_NAME_WORDS
                and tag & get_tag(tags, last + 1) & t.CAPITAL
                and not tags[last + 1] & t.GRAMMAR
            ):
                last += 1
            if before & t.GREETING and get_tag(tags, last + 1) & (t.PAUSE | t.STOP | t.GRAMMAR):
                evidence = _GREETED if first == 1 and tag & t.CAPITAL else _NAME_ADDRESSED
            elif _is_addressee(tags, first, last):
                evidence = _NAME_ADDRESSED
            elif tag & t.CAPITAL and get_tag(tags, last + 1) & (t.PAUSE | t.STOP):
                opens = before & (t.STOP | t.PAUSE | t.TO | t.MENTION | t.SUBJECT)
                evidence = _NAMED if not opens and last + 3 < len(tags) else 0
            if evidence > _NAMED:
                for token in range(first, last + 1):
                    tags[token] |= t.ADDRESSEE
        leading = leading and tag & (t.MENTION | t.CREDIT | t.PAUSE | t.STOP | t.GREETING) != 0
        if evidence > best_evidence:
            best_evidence, start, stop = evidence, first, last + 1
    return start, stop
