"""Removal of HTML and export artifacts from texts.

`clean_texts` runs exactly once, at the end of every input route, because decoding entities is not
idempotent. `strip_html_tags` runs earlier, for fields that a source defines as HTML.
"""

import html
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

# The semicolon is required, so that "?a=1&copy=2" in a URL is unchanged.
_ENTITY = re.compile(r"&#?\w{1,32};")
_ATTRIBUTES = r"""(?:\s+[\w-]+=(?:"[^"<>]*"|'[^'<>]*'))*\s*/?"""
_BREAK_TAGS = re.compile(rf"(?:</?(?:br|p){_ATTRIBUTES}>)+", re.IGNORECASE)
_BLOCK_NAMES = ("div", "ul", "ol", "li", "blockquote", "h1", "h2", "h3", "h4")
_INLINE_NAMES = ("a", "b", "i", "u", "s", "em", "strong", "span", "font", "small", "mark")
_FORMATTING_TAG = re.compile(
    rf"<(/?)({'|'.join(_BLOCK_NAMES + _INLINE_NAMES)}){_ATTRIBUTES}>", re.IGNORECASE
)
_ANY_TAG = re.compile(r"</?([a-zA-Z][\w-]*)(?:[\s/][^<>]*)?>")
_TRANSLATION_START, _TRANSLATION_END = "(Translated by Google)", "(Original)"
_CLEANING_CANDIDATE = r"&#?\w+;|<[a-zA-Z/]|\(Translated by Google\)"


def clean_text(text: str) -> str:
    """Remove formatting tags, decode entities, and keep only the translation of a Google review.

    Formatting tags other than <br> and <p> are removed only if the text also closes them, so
    "wait <5 min" and "add a <video> tag" are unchanged.
    """
    if "<" in text:
        closed_names = {name.lower() for slash, name in _FORMATTING_TAG.findall(text) if slash}
        stripped = _FORMATTING_TAG.sub(
            lambda tag: _get_separator(tag[2]) if tag[2].lower() in closed_names else tag[0], text
        )
        stripped = _BREAK_TAGS.sub("\n", stripped)
        text = text if stripped == text else stripped.strip()
    if _TRANSLATION_START in text:
        translation = text.partition(_TRANSLATION_START)[2].partition(_TRANSLATION_END)[0]
        text = translation.strip() or text
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def clean_texts(texts: "pa.Array") -> "pa.Array":
    """Apply `clean_text` to a string array. Only texts with markup are converted to Python."""
    # Imported here, because `send` uses this module and otherwise starts without Arrow.
    import pyarrow as pa
    import pyarrow.compute as pc

    mask = pc.fill_null(pc.match_substring_regex(texts, _CLEANING_CANDIDATE), False)
    cleaned = pa.array(map(clean_text, texts.filter(mask).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, mask, cleaned) if len(cleaned) else texts


def strip_html_tags(markup: str) -> str:
    """Remove every tag of an HTML fragment. Entities are left for `clean_text`."""
    return _ANY_TAG.sub(lambda tag: _get_separator(tag[1]), _BREAK_TAGS.sub("\n", markup)).strip()


def _get_separator(tag_name: str) -> str:
    return "\n" if tag_name.lower() in _BLOCK_NAMES else ""
