import random
import re

import pytest

from classifier.annotations.schema import CATEGORIES
from classifier.reports.author_counts import ALL_AUTHORS
from classifier.reports.evidence import extract_evidence
from classifier.reports.periods import DateRange
from classifier.reports.report import build_report, list_quotes, summarize_venue
from classifier.reports.subjects import load_subjects
from classifier.reports.tables import REPORT_HEADER, build_tables, iter_report_rows
from language.sentiment import Lexicon
from language.word_filter import UNSAFE, WordFilter, get_word_filter
from tests.classifier.reports.tips import make_evidence, make_table, make_tip, to_seconds


def get_report(tips, since=None, until=None, **options):
    dates = DateRange(since and to_seconds(since), until and to_seconds(until))
    return build_report(make_evidence(tips), get_word_filter(), dates, **options)


def count_authors(highlights):
    return {highlight["label"]: highlight["author_count"] for highlight in highlights}


def test_subjects_are_valid():
    subjects = load_subjects()
    assert len({(each.polarity, each.label) for each in subjects}) == len(subjects) <= 64
    for subject in subjects:
        assert set(subject.categories) <= set(CATEGORIES)
        assert not get_word_filter().classify_term(subject.label) & UNSAFE
        re.compile(f"{subject.pattern}|{subject.unless}")


def test_synonyms_and_variants_form_one_highlight():
    report = get_report(
        [
            "[-wait Long {line}], but [+food great {lobster rolls}]",
            "[-wait The {queue} never ends]. [+food Get the {Lobster Roll}]",
            "[-wait We waited two hours] for [+food a superb {hot lobster roll}]",
            "[+food Lovely {lobster roll}] and [+food good {guac}]",
            "[+food Tasty {guacamole}]; [-wait no {line} at all]",
        ]
    )
    assert count_authors(report["complaints"]) == {"Long wait": 3}
    assert list(count_authors(report["praise"]).items()) == [("Lobster roll", 4), ("Guacamole", 2)]
    assert report["praise"][0]["term"] == "lobster roll"


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        (["clam chowder"] * 4 + ["chowder"], {"Clam chowder": 5}),
        (["pizza"] * 3 + ["fig pizza", "clam pizza"], {"Pizza": 5}),
        (
            ["fig pizza", "clam pizza"] * 3 + ["pizza"] * 2,
            {"Fig pizza": 3, "Clam pizza": 3, "Pizza": 2},
        ),
        (["fish and chips", "chips", "chips", "french toast", "toast"], {"Chips": 2}),
        (["food", "place", "damn fries", "Kevin", "www.example.com", "italian food"] * 2, {}),
    ],
)
def test_terms_merge_only_where_the_label_stays_true(terms, expected):
    report = get_report([f"[+food Liked the {{{term}}}]" for term in terms])
    assert count_authors(report["praise"]) == expected


def test_operator_word_filter_applies_to_labels():
    evidence = make_evidence(["[+food Good {haggis}]", "[+food Tasty {haggis}]"])
    assert summarize_venue(evidence, WordFilter())["praise"] == ["Haggis"]
    assert summarize_venue(evidence, WordFilter("haggis"))["praise"] == []


def test_fallback_takes_only_opinions_without_a_specific_highlight():
    tips = ["[-service Rude and slow {staff}]", "[-service The {host} was rude]"]
    tips += ["[-service Slow {service}]", "[-service Awful {service}]"]
    assert count_authors(get_report(tips)["complaints"]) == {"Rude staff": 2, "Slow service": 2}
    assert count_authors(get_report(tips[2:])["complaints"]) == {"Poor service": 2}


def test_contraction_negates_a_pattern():
    tips = ["[-service The {staff} aren't friendly]", "[-service {Host} wasnt nice]"]
    tips += ["[-wait You don't have to wait]", "[-wait The {line} isn't long]"]
    assert count_authors(get_report(tips)["complaints"]) == {"Rude staff": 2}


def test_dish_needs_two_explicit_opinions():
    named = ["[-food {Gravy}] and [+food {Pretzels}]", "[-food I had {gravy}], [+food {pretzels}]"]
    report = get_report(named)
    assert report["praise"] == report["complaints"] == []
    [highlight] = get_report([*named, "[+food Try the {pretzels}]", "[+food Superb {pretzel}]"])[
        "praise"
    ]
    assert (highlight["author_count"], len(highlight["quotes"])) == (4, 2)


def test_operator_lexicon_confirms_an_opinion():
    table = make_table(["[+food Filthy {wings}]", "[+food The {wings} are filthy]"])
    for lexicon, expected in (None, []), (Lexicon("filthy\t3"), ["Wings"]):
        assert summarize_venue(extract_evidence(table, lexicon), WordFilter())["praise"] == expected


def test_request_label_has_no_name_or_profanity():
    report = get_report(["[S Please bring back Kevin]", "[S They need more damn {outlets}]"])
    assert count_authors(report["suggestions"]) == {"Other request": 1, "Outlets": 1}


def test_custom_category_is_labeled_by_term_or_name():
    tips = ["[-access Awful {ramp}]", "[-access The {ramp} is too steep]"]
    report = get_report([*tips, "[-access Steps everywhere]", "[-access Too narrow]"])
    assert count_authors(report["complaints"]) == {"Ramp": 2, "Access": 2}


def test_one_author_or_doubtful_opinions_make_no_highlight():
    tips = [make_tip(f"[-wait Long {{line}} on day {day}]", "bot") for day in range(50)]
    assert get_report([*tips, "[-wait@0.2 The {line} is famous]"])["complaints"] == []


def test_one_author_displaces_no_other():
    spam = [make_tip(f"[-wait@0.99 Long {{line}} on day {n}]", "bot", rating=1) for n in range(500)]
    tips = [*spam, "[-wait An hour's {wait}]", make_tip("[+food Lovely {scones}]", rating=5)]
    report = get_report(tips)
    [highlight] = report["complaints"]
    assert (highlight["author_count"], highlight["tip_count"]) == (2, 501)
    assert len(highlight["quotes"]) == 2
    assert report["sentiment"]["positive"] == pytest.approx(1 / 3, abs=1e-5)
    assert report["average_rating"] == 3
    examples = summarize_venue(make_evidence(tips), get_word_filter())["examples"]
    assert {"An hour's wait", "Lovely scones"} <= {example["text"] for example in examples}


def test_quotes_are_confident_distinct_and_redacted():
    filler = "We came on a Tuesday with the whole family, after a long walk around the harbor. "
    report = get_report(
        [
            "[-wait@0.95 Long {line}]",
            "[-wait@0.94 long {line}]!",
            f"{filler}Café: call 617-555-0142, as [-wait@0.97 the {{wait}} is awful] here. Bye.",
            "[-wait@0.7 Endless {queue}]",
        ]
    )
    assert [(quote["text"], quote["phrase"]) for quote in report["complaints"][0]["quotes"]] == [
        ("Café: call •••, as the wait is awful here.", "the wait is awful"),
        ("Long line", "Long line"),
        ("Endless queue", "Endless queue"),
    ]


def test_cursor_pages_cover_every_tip_once_while_tips_arrive():
    tips = [make_tip(f"[-wait Long {{line}} {n}]", f"u{n % 9}") for n in range(40)]
    texts, cursor = [], None
    for page_number in range(6):
        evidence = make_evidence(
            tips + [f"[-wait@0.99 New {{line}} {n}]" for n in range(page_number)]
        )
        page = list_quotes(
            evidence, get_word_filter(), "complaint-long-wait", DateRange(), 7, cursor
        )
        texts += [quote["text"] for quote in page["quotes"]]
        cursor = page["next_cursor"]
    assert cursor is None
    assert sorted(texts) == sorted(tip["text"] for tip in tips)
    assert len({int(text.split()[-1]) % 9 for text in texts[:9]}) == 9
    assert list_quotes(evidence, get_word_filter(), "aspect-wait", DateRange(), 1)["total"] == 45
    assert list_quotes(evidence, get_word_filter(), "complaint-noise", DateRange(), 1) is None


def test_date_range_history_and_change():
    tips = [make_tip("[+food Good {soup}]", date="2024-01-31T23:59:59") for _ in range(12)]
    tips += [
        make_tip("[-wait Long {line}]", date=f"2024-{date}")
        for date in ["01-01"] * 2 + ["04-01"] * 9
    ]
    tips.append("[-wait Undated {line}]")
    report = get_report(tips)
    assert report["history_interval"] == "month"
    assert [(period["start"].month, period["tip_count"]) for period in report["history"]] == [
        *[(1, 14), (2, 0), (3, 0), (4, 9)]
    ]
    report = get_report(tips, "2024-04-01", "2024-07-01")
    [highlight] = report["complaints"]
    assert (report["tip_count"], report["praise"]) == (9, [])
    assert (highlight["author_count"], highlight["previous_author_count"]) == (9, 2)
    assert report["change"]["negative_change"] == pytest.approx(1 - 2 / 14, abs=1e-5)
    assert report["change"]["is_significant"]
    assert report["notice"] == "The date range omits 1 undated tip."
    assert get_report(tips, until="2024-04-01")["tip_count"] == 14


def test_single_undated_tip_has_a_notice_and_no_history():
    report = get_report(["[-general This {place} stinks]"])
    assert report["sentiment"] == {"negative": 1, "neutral": 0, "positive": 0}
    assert (report["has_enough_tips"], report["history"], report["change"]) == (False, [], None)
    assert report["notice"].startswith("Too few tips")


def test_aspects_compare_complaint_rates():
    tips = ["[-wait Long {line}] but [+food good {soup}]"] * 10 + ["[-price Pricey]"] + ["Hi"] * 29
    counts = {ALL_AUTHORS: 1000, ("wait", 0): 20, ("food", 0): 300, ("food", 2): 100}
    aspects = get_report(tips, similar=({"category": "Cafe", "venue_count": 9}, counts))["aspects"]
    comparisons = {aspect["category"]: aspect["comparison"] for aspect in aspects}
    assert comparisons == {"wait": "worse", "food": "better", "price": "similar"}
    assert (aspects[0]["positive_rate"], aspects[0]["similar_positive_rate"]) == (1, 0.25)


def test_requests_are_grouped_and_advice_to_guests_is_not_listed():
    report = get_report(
        [
            "[S@0.95 Wish they had {oat milk}]",
            make_tip("[S@0.6 @inn {oat milk} when?] [-wait Long {line}]", is_tweet=True),
            "[S@0.6 Add the {garlic sauce} to your order]",
        ]
    )
    assert count_authors(report["suggestions"]) == {"Wish they had oat milk": 2}
    assert (report["tip_count"], report["aspects"]) == (2, [])


def test_order_of_tips_has_no_effect():
    rng = random.Random(0)
    terms = ["roll", "rolls", "lobster roll", "hot lobster roll", "Tea", "iced tea", "green teas"]
    tips = [
        make_tip(
            f"[{rng.choice('+-')}{rng.choice(['food', 'drinks'])} Bad {{{rng.choice(terms)}}}]",
            f"u{rng.randrange(20)}",
            f"2024-0{rng.randint(1, 9)}-01",
            id=str(index),
        )
        for index in range(80)
    ]
    expected = get_report(tips)
    for _ in range(3):
        rng.shuffle(tips)
        assert get_report(tips) == expected


def test_tables_hold_every_tip_and_opinion():
    tips = [make_tip("Café: [+food@0.4 fine {Tea}]", "ann", "2024-01-02", rating=4), "Hello"]
    tip_table, opinion_table = build_tables(make_evidence(tips), ["inn"])
    assert tip_table.select(["venue", "rating", "sentiment"]).to_pydict() == {
        "venue": ["inn", "inn"],
        "rating": [4, None],
        "sentiment": ["positive", "neutral"],
    }
    assert tip_table["time"].null_count == 1
    assert opinion_table.select(["tip_id", "term", "quote"]).to_pylist() == [
        {"tip_id": "t0", "term": "Tea", "quote": "fine Tea"}
    ]
    rows = list(iter_report_rows(get_report(tips)))
    assert {len(row) for row in rows} == {len(REPORT_HEADER)}
