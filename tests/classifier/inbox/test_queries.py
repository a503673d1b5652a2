from collections import defaultdict
from datetime import UTC, datetime

import numpy as np
import pytest

from classifier.inbox.edits import NOT_MERGED
from classifier.inbox.results import Filters
from classifier.inbox.summaries import Paging
from tests.classifier.inbox.builders import SUBJECTS, make_inbox, make_planted_rows, make_rows

ALL = Filters()


def list_groups(strings, filters=ALL, **columns):
    return make_inbox(make_rows(strings, **columns)).list_groups(filters)[0]


def get_counts(inbox, filters=ALL):
    return {theme["label"]: theme["count"] for theme in inbox.list_themes(filters)[0]}


def get_theme_id(inbox, label, filters=ALL):
    (theme,) = [theme for theme in inbox.list_themes(filters)[0] if theme["label"] == label]
    return int(theme["id"][1:], 16)


def make_edit(inbox, theme_id, **changes):
    return inbox.describe_theme(theme_id).model_copy(update=changes)


def test_group_summary():
    strings = [
        "RT @ann: @acme please add a dark mode",
        "@acme please add a dark mode",
        "@acme dark mode would be nice",
        "@acme we need a dark mode",
    ]
    (group,) = list_groups(strings, user=["bob", "ann", "ann", "cy"], time=[60.0, 0.0, 120.0, 0.0])
    assert (group["target"], group["label"], group["stance"]) == ("@acme", "dark mode", "add")
    assert (group["count"], group["author_count"]) == (4, 3)
    assert group["last_time"] == datetime(1970, 1, 1, 0, 2, tzinfo=UTC)
    assert group["series"] == [2, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]
    assert [quote["id"] for quote in group["quotes"]] == ["t1", "t3"]


def test_stance_is_null_unless_stated():
    strings = ["@acme train your staff", "@acme remove the ads", "@acme the queue again"]
    groups = list_groups(strings, probability=[0.9, 0.8, 0.7])
    assert [group["stance"] for group in groups] == [None, "remove", None]


@pytest.mark.parametrize("flooder", ["ann", None])
def test_copies_by_one_author_rank_below_two_authors(flooder):
    strings = ["@acme add polls"] * 100 + ["@acme add stickers", "@acme stickers would be nice"]
    groups = list_groups(strings, user=[flooder] * 100 + [None, None])
    assert [(group["label"], group["author_count"]) for group in groups] == [
        ("stickers", 2),
        ("polls", 1),
    ]
    assert groups[1]["trend"] == "steady"


def test_trend_needs_dated_authors_and_significance():
    strings = ["@acme add polls"] * 5 + ["@acme add stickers"] * 5 + ["@acme add avatars"] * 4
    times = [0, 1, 2, 3, 4, 96, 97, 98, 99, 100, 60, 70, 80, 90]
    trends = {group["label"]: group["trend"] for group in list_groups(strings, time=times)}
    assert trends == {"polls": "falling", "stickers": "rising", "avatars": "steady"}
    for columns in ({"time": times, "is_dated": [False] * 14}, {"time": [7.0] * 14}):
        assert {group["trend"] for group in list_groups(strings, **columns)} == {"steady"}


def test_scope_is_the_target_in_any_spelling_or_else_the_venue():
    strings = [
        "Dear Acme Air, add wifi",
        "@AcmeAir add wifi",
        "@zeta add wifi",
        "Add wifi",
        "Add wifi",
    ]
    inbox = make_inbox(make_rows(strings, venue=[None, None, None, "v1", "v2"]))
    assert inbox.list_groups(ALL)[1]["total"] == 4
    for spelling, count in (
        ("#ACMEAIR", 2),
        ("acme air", 2),
        ("@nobody", 0),
        ("\ud800", 0),
        ("@", 0),
    ):
        assert inbox.list_themes(Filters(target=spelling))[1]["count"] == count
    targets = [tuple(target.values()) for target in inbox.list_targets(ALL)]
    assert targets[0] == ("@AcmeAir", None, 2, 2)
    assert set(targets[1:]) == {("@zeta", None, 1, 1), (None, "v1", 1, 1), (None, "v2", 1, 1)}


def test_filtered_figures_equal_plain_counting():
    rng = np.random.default_rng(0)
    rows = make_planted_rows(
        rng.integers(len(SUBJECTS), size=200),
        user=[f"u{number}" for number in rng.integers(20, size=200)],
        venue=rng.choice(["v1", "v2"], 200),
        probability=rng.choice([0.5, 0.7, 0.9], 200),
    )
    inbox, members = make_inbox(rows), defaultdict(list)
    for row in inbox.export_texts(ALL).to_pylist():
        is_match = row["venue"] == "v1" and 1020 <= row["time"] < 1180 and row["probability"] > 0.6
        if is_match and "1" in row["text"]:
            members[row["theme"]].append(row)
    filters = Filters(venue="v1", since=1020, until=1180, min_probability=0.7, search="CASE 1")
    themes, totals = inbox.list_themes(filters)
    assert totals["count"] == len(inbox.export_texts(filters)) == sum(map(len, members.values()))
    assert totals["count"] == inbox.list_targets(filters)[0]["count"]
    assert {theme["id"]: (theme["count"], theme["author_count"]) for theme in themes} == {
        theme: (len(rows), len({row["user"] for row in rows})) for theme, rows in members.items()
    }


def test_cursor_skips_nothing_when_earlier_entries_are_removed():
    rows = make_rows([f"@acme add {name}" for name in SUBJECTS])
    inbox = make_inbox(rows)
    groups = inbox.list_groups(ALL)[0]
    first_page, totals = inbox.list_groups(ALL, Paging(3))
    shown = [group["quotes"][0]["id"] for group in first_page]
    inbox = make_inbox(rows.filter(~np.isin(rows["id"], shown)))
    remainder, totals = inbox.list_groups(ALL, Paging(5, totals["next_cursor"]))
    assert [group["id"] for group in first_page + remainder] == [group["id"] for group in groups]
    assert totals["next_cursor"] is None
    texts, total, cursor = inbox.list_texts(ALL, Paging(2))
    texts += inbox.list_texts(ALL, Paging(10, cursor))[0]
    assert [text["id"] for text in texts] == sorted(inbox.rows["id"].to_pylist(), reverse=True)
    assert total == 5


def test_empty_inbox_has_empty_results():
    inbox = make_inbox(make_rows([]))
    assert inbox.list_themes(Filters(search="a"))[0] == inbox.list_targets(ALL) == []
    assert inbox.list_texts(ALL) == ([], 0, None)
    assert inbox.describe_theme(1) is None
    assert make_inbox(make_rows(["", "?!"])).list_groups(ALL)[1]["count"] == 2


def test_edits_outlast_growth_and_eviction_and_can_be_undone():
    rows = make_planted_rows(np.arange(200) % 4)
    inbox = make_inbox(rows.slice(0, 40))
    bag, refund, wifi = (
        get_theme_id(inbox, f"broken {name}") for name in ("bag", "refund", "wifi")
    )
    edits = [
        make_edit(inbox, bag, name="Equipment"),
        make_edit(inbox, refund, merge_into=bag),
        make_edit(inbox, wifi, hidden=True),
    ]
    for retained, size in ((rows, 50), (rows.slice(100), 25)):
        inbox = make_inbox(retained, edits, inbox)
        assert get_counts(inbox) == {"Equipment": 2 * size, "broken seat": size}
        assert get_counts(inbox, Filters(hidden=True)) == {"broken wifi": size}
        assert get_counts(inbox, Filters(theme_id=refund)) == {"Equipment": 2 * size}
    assert inbox.list_themes(ALL)[0][0]["merged_ids"] == [f"t{refund:016x}"]
    edits += [
        make_edit(inbox, bag, name=""),
        make_edit(inbox, refund, merge_into=NOT_MERGED),
        make_edit(inbox, wifi, hidden=False),
    ]
    assert get_counts(make_inbox(rows, edits)) == get_counts(make_inbox(rows))


def test_edit_follows_its_texts_when_the_automatic_id_changes():
    rows = make_planted_rows(np.arange(40) % 2)
    inbox = make_inbox(rows)
    edit = make_edit(inbox, get_theme_id(inbox, "broken bag"), name="Luggage")
    edit.theme_id += 1
    assert get_counts(make_inbox(rows, [edit]), Filters(theme_id=edit.theme_id)) == {"Luggage": 20}


def test_merge_cycle_is_one_theme():
    rows = make_planted_rows(np.arange(40) % 2 * 2)
    inbox = make_inbox(rows)
    bag, refund = (get_theme_id(inbox, f"broken {name}") for name in ("bag", "refund"))
    edits = [make_edit(inbox, bag, merge_into=refund), make_edit(inbox, refund, merge_into=bag)]
    assert list(get_counts(make_inbox(rows, edits)).values()) == [40]


def test_older_texts_of_another_target_make_no_trend():
    strings = ["@acme add polls"] * 10 + ["@zeta add stickers"] * 10
    groups = list_groups(strings, time=[*range(10), *range(1000, 1010)])
    assert [group["trend"] for group in groups] == ["steady", "steady"]
