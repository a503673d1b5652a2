"""The heads that both stages have, as the columns of a logit matrix."""

from typing import NamedTuple

from classifier.annotations.clauses import Segments
from language.arrays import BoolArray, Float32Array

#: Binary heads: the token is in an opinion's quote; in a request; the first of either; in a term.
OPINION, REQUEST, SPAN_START, TERM = range(4)
#: A softmax over negative, neutral and positive, given that the token is in an opinion.
POLARITY = slice(4, 7)
#: Heads of the whole text, whose logits are the mean over its tokens: two binary, one softmax.
SUGGESTION, COMPLAINT = 7, 8
SENTIMENT = slice(9, 12)
TEXT_HEADS = slice(SUGGESTION, SENTIMENT.stop)
#: One binary head per category, given that the token is in an opinion.
FIRST_CATEGORY = 12
CATEGORY = slice(FIRST_CATEGORY, None)


class Predictions(NamedTuple):
    """One stage's logits for a batch, in the columns above."""

    segments: Segments
    #: Shape [segment_count, column_count].
    segment_logits: Float32Array
    #: Shape [text_count, column_count].
    text_logits: Float32Array
    #: One element per token.
    is_term: BoolArray
