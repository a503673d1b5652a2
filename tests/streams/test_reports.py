"""Reports and prompts through real workers: exact counts, edits, deletions and write volume."""

import pytest

from classifier.reports.periods import DateRange
from streams.aggregates.evidence import ROWS_PER_PAGE
from streams.view.layout import EVIDENCE_PAGE
from streams.view.predictions import PredictionService
from streams.view.prompts import PromptService
from tests.support.worker_harness import make_tips

TEXTS = "The lobster roll is delicious", "We waited two hours in a long line, terrible"


def make_venue_tips(count, first=0, venue="inn"):
    return [
        {"id": f"t{n}", "user": f"u{n}", "venue": venue, "text": TEXTS[n % 2], "time": 1e9 + n}
        for n in range(first, first + count)
    ]


def get_report(harness, venue="inn"):
    report = harness.open_reports().get_report(venue, DateRange(), 10)
    return report and {name: value for name, value in report.items() if name != "model_version"}


def count_authors(report):
    return {each["label"]: each["author_count"] for each in report["praise"] + report["complaints"]}


def suggest_prompts(harness, user, venue):
    service = PromptService(reader := harness.open_reader(), PredictionService(reader))
    return service.suggest_prompts([(user, venue)])[0]


def test_report_follows_edits_and_deletions_and_survives_a_restart(embedded):
    tips = make_venue_tips(150)
    embedded.send("tips", tips)
    embedded.run_until_idle(worker := embedded.create_worker())
    assert count_authors(get_report(embedded)) == {"Lobster roll": 75, "Long wait": 75}

    embedded.send("tips", [{**tips[1], "text": TEXTS[0]}])
    embedded.send("deletions", [{"user": "u3"}, {"tip": "t149", "venue": "inn"}])
    embedded.run_until_idle(worker)
    report = get_report(embedded)
    assert count_authors(report) == {"Lobster roll": 76, "Long wait": 72}
    assert report["tip_count"] == len(embedded.open_reports().read_tables(["inn"])[0]) == 148
    prompts = suggest_prompts(embedded, "u5", "inn")

    embedded.run_new_worker()
    assert get_report(embedded) == report
    assert (
        suggest_prompts(embedded, "u5", "inn")["likely_complaints"] == prompts["likely_complaints"]
    )


def test_new_tip_rewrites_one_page(embedded, monkeypatch):
    embedded.send("tips", make_venue_tips(5 * ROWS_PER_PAGE + 1))
    embedded.run_until_idle(worker := embedded.create_worker())
    keys, write = [], embedded.view.write
    monkeypatch.setattr(embedded.view, "write", lambda *args: (keys.extend(args[3]), write(*args)))
    embedded.send("tips", make_venue_tips(1, first=1000))
    embedded.run_until_idle(worker)
    assert sum(key.startswith(EVIDENCE_PAGE) for key in keys) == 1


def test_profile_is_observed_from_one_tip_on(embedded):
    embedded.send("tips", [{"id": "t", "user": "u", "venue": "inn", "text": "This place stinks"}])
    embedded.run_until_idle(worker := embedded.create_worker())
    profile = embedded.open_reports().get_profile("inn")
    assert profile["sentiment"] == {"negative": 1, "neutral": 0, "positive": 0}
    assert profile["examples"] == [{"text": "This place stinks", "sentiment": "negative"}]
    assert (profile["praise"], profile["complaints"], get_report(embedded)["history"]) == (
        [],
        [],
        [],
    )
    assert suggest_prompts(embedded, "u", "inn")["prompts"] == []

    embedded.send("deletions", [{"user": "u"}])
    embedded.run_until_idle(worker)
    assert get_report(embedded) is None


@pytest.mark.parametrize(("min_word_users", "expected"), [(3, ["lobster roll"]), (5, [])])
def test_check_in_gets_prompts_of_visible_words(embedded, min_word_users, expected):
    embedded.send("tips", make_venue_tips(8))
    embedded.run_until_idle(worker := embedded.create_worker(min_word_users=min_word_users))
    embedded.send("check-ins", [{"user": "u1", "venue": "inn"}])
    embedded.run_until_idle(worker)
    [output] = embedded.read_outputs("topic-suggestions")
    assert [prompt["term"] for prompt in output["prompts"]] == expected
    assert output["likely_complaints"][0]["category"] == "wait"


def test_two_workers_publish_the_same_reports_as_one(embedded, clustered):
    tips = [{**tip, "time": 1e9 + 1e4 * n} for n, tip in enumerate(make_tips(600))]
    venues = sorted({tip["venue"] for tip in tips})[:10]
    for harness in embedded, clustered:
        harness.send("tips", tips)
    embedded.run_new_worker()
    assignments = [[each for each in clustered.partitions if each.number == n] for n in (0, 1)]
    clustered.run_until_idle(*map(clustered.create_worker, assignments))
    for venue in venues:
        assert get_report(clustered, venue) == get_report(embedded, venue)
        first, second = (
            suggest_prompts(each, tips[0]["user"], venue) for each in (embedded, clustered)
        )
        assert first["likely_complaints"] == second["likely_complaints"]
