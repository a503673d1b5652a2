"""Read files of opinion labels, for `tipcast train --opinions` and `tipcast evaluate opinions`."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from classifier.annotations.corpus import LabeledText, Span
from language.sentiment import SENTIMENTS
from services.files.options import FileError

#: SemEval-2016 has seven categories. This maps its entities, and the finer default categories.
SEMEVAL_CATEGORIES = {
    "wait": "service",
    "cleanliness": "ambience",
    "facilities": "ambience",
    "restaurant": "general",
}
_FIELDS = ("text", "category", "polarity", "term", "quote")
_CLAUSE_SEPARATOR = re.compile(r"[.!?;\n]+\s*|,? but ", re.IGNORECASE)

#: A line number, and the values of _FIELDS.
_Row = tuple[int, Sequence[str]]


def _iter_table_rows(content: str, suffix: str) -> Iterator[_Row]:
    if suffix in (".jsonl", ".ndjson"):
        for line_number, line in enumerate(content.split("\n"), 1):
            try:
                if line.strip():
                    record = json.loads(line)
                    yield line_number, [str(record.get(name) or "") for name in _FIELDS]
            except (ValueError, AttributeError):
                raise FileError(f"line {line_number}: expected a JSON object") from None
        return
    reader = csv.DictReader(io.StringIO(content), delimiter="\t" if suffix == ".tsv" else ",")
    reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
    if not set(_FIELDS[:3]) <= set(reader.fieldnames):
        raise FileError("the header must have the columns text, category and polarity")
    for record in reader:
        yield reader.line_num, [record.get(name) or "" for name in _FIELDS]


def _iter_semeval_rows(content: str) -> Iterator[_Row]:
    """Parse tokenized sentences, each followed by "START,END ENTITY#ATTRIBUTE POLARITY ..."."""
    for line_number, line in enumerate(content.splitlines(), 1):
        text, *quadruples = line.split("\t")
        text = re.sub(r" ' (s|t|ve|d|ll|m|re)\b", r"'\1", text)
        text = re.sub(r" (?=[,.!?;:)])|(?<=[($]) ", "", text).replace(" - ", "-")
        for quadruple in quadruples or [""]:
            match = re.match(r"\S+ (\w+)#(\w+) ([012]) ", quadruple.lower())
            if not match:
                raise FileError(f"line {line_number}: {quadruple[:60]!r} is not a quadruple")
            entity, attribute, polarity = match.groups()
            category = "price" if attribute == "prices" else SEMEVAL_CATEGORIES.get(entity, entity)
            yield line_number, [text, category, SENTIMENTS[int(polarity)], "", ""]


def _find_substring(text: str, field: str, value: str, start: int = 0) -> tuple[int, int]:
    if match := re.compile(re.escape(value), re.IGNORECASE).search(text, start):
        return match.span()
    raise ValueError(f"the {field} {value[:60]!r} is not in the text")


def _parse_span(text: str, category: str, polarity: str, term: str, quote: str) -> Span:
    """Without a quote, the span is the clause around the term, or else the whole text."""
    if polarity.lower() not in SENTIMENTS:
        raise ValueError(f"polarity {polarity[:60]!r} must be one of {', '.join(SENTIMENTS)}")
    start, end = _find_substring(text, "quote", quote) if quote else (0, len(text))
    terms = [_find_substring(text, "term", term, start)] if term else []
    if terms and not quote:
        separators = list(_CLAUSE_SEPARATOR.finditer(text))
        start = max([0, *(x.end() for x in separators if x.end() <= terms[0][0])])
        end = min([end, *(x.start() for x in separators if x.start() >= terms[0][1])])
    (start, end), *terms = (
        (len(text[:left].encode()), len(text[:right].encode()))
        for left, right in ((start, end), *terms)
    )
    opinion = category.lower(), SENTIMENTS.index(polarity.lower())
    return Span(start, end, (opinion,), terms=tuple(terms) or None)


def _merge_spans(spans: list[Span]) -> tuple[Span, ...]:
    """Merge spans with equal bounds. Shorter spans come later, so their targets take precedence."""
    merged: dict[tuple[int, int], Span] = {}
    for span in sorted(spans, key=lambda span: span.start - span.end):
        previous = merged.get(span[:2], span._replace(opinions=(), terms=None))
        terms = (*(previous.terms or ()), *(span.terms or ())) or None
        merged[span[:2]] = span._replace(opinions=previous.opinions + span.opinions, terms=terms)
    return tuple(merged.values())


def read_opinion_files(
    paths: Sequence[Path], encoding: str = "utf-8", is_semeval: bool = False
) -> list[LabeledText]:
    """Read one opinion per row. A row without a category says that its text has no opinion."""
    spans: defaultdict[str, list[Span]] = defaultdict(list)
    for path in paths:
        try:
            content = path.read_text(encoding).removeprefix("\ufeff")
            rows = (
                _iter_semeval_rows(content)
                if is_semeval
                else _iter_table_rows(content, path.suffix.lower())
            )
            for line_number, values in rows:
                text, category, *labels = map(str.strip, values)
                try:
                    if not text:
                        raise ValueError("the text is empty")
                    spans[text] += [_parse_span(text, category, *labels)] if category else []
                except ValueError as error:
                    raise FileError(f"line {line_number}: {error}") from None
        except (ValueError, LookupError, csv.Error) as error:
            raise FileError(f"{path}: {error}") from None
    if not spans:
        raise FileError(f"{', '.join(map(str, paths))} holds no rows")
    return [LabeledText(text, spans=_merge_spans(labels)) for text, labels in spans.items()]
