"""Removes the parts of a text that would make unrelated requests look similar to the encoder."""

import pyarrow as pa
import pyarrow.compute as pc

_MARKUP = r"(?i)^\s*(?:[RM]T:? @\w+:?\s*)+|\B@\w+:?|https?://\S+|#|•••"
_REQUEST_CUES = (
    r"(?i)\b(?:please|pls|plz|kindly|let us|(?:how|what) about"
    r"|(?:i |we )?(?:really )?wish(?: (?:you|they|it|there|i|we))?(?: (?:had|was|were|[cw]ould))?"
    r"|(?:you|u|they|we) (?:guys )?(?:really )?(?:should|need)(?: to)?"
    r"|(?:i|we)(?: would|'d) (?:really )?(?:love|like)(?: to (?:see|have))?"
    r"|(?:it )?would be (?:great|nice|good|cool|awesome|useful)(?: if| to)?"
    r")\b(?:,? (?:add|offer|have|provide)\b)?|^\W*add\b"
)


def strip_boilerplate(texts: pa.Array) -> pa.Array:
    """Return each text without handles, links and request cues such as "please add".

    A text that consists of cues alone keeps them.
    """
    plain = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, _MARKUP, ""))
    stripped = pc.utf8_trim_whitespace(pc.replace_substring_regex(plain, _REQUEST_CUES, ""))
    return pc.if_else(pc.match_substring_regex(stripped, r"\pL"), stripped, plain)
