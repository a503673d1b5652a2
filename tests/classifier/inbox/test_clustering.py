import numpy as np
import pyarrow as pa
import pytest

from classifier.annotations.encoder import require_encoder
from classifier.annotations.schema import EMBEDDING_SIZE, encode_embeddings
from classifier.inbox import groups, themes
from classifier.inbox.results import Filters
from classifier.inbox.rows import hash_wordings
from classifier.inbox.standalone import group_texts
from tests.classifier.inbox.builders import SUBJECTS, make_inbox, make_planted_rows, make_rows


@pytest.fixture(scope="module")
def encoder():
    return require_encoder()


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(groups, "MAX_BLOCK_SIZE", 64)
    monkeypatch.setattr(themes, "MAX_SAMPLE_SIZE", 100)


def count_groups(strings, encoder):
    return len({result["group"] for result in group_texts(strings, encoder)})


def export_assignments(inbox):
    columns = ["id", "group", "group_label", "theme", "theme_label"]
    return inbox.export_texts(Filters()).select(columns).sort_by("id").to_pylist()


@pytest.mark.parametrize(
    "strings",
    [
        ["dark mode", "night theme"],
        ["Please add a dark mode", "I would love a night theme"],
        ["please remove the ads", "get rid of the commercials", "stop showing so many adverts"],
        ["you should stay open later", "please extend your opening hours"],
        ["you lost my suitcase", "my luggage is still missing"],
    ],
)
def test_paraphrases_are_one_group(strings, encoder):
    assert count_groups(strings, encoder) == 1


@pytest.mark.parametrize("has_encoder", [True, False])
@pytest.mark.parametrize(
    "strings",
    [
        [
            "@acme please add a dark mode",
            "RT @ann: @acme please add a dark mode",
            "@ACME a dark theme would be great",
            "#acme needs a dark mode!! http://t.co/x",
        ],
        ["@acme fix your wifi", "@acme you need better wi-fi", "@acme the wifi should be faster"],
        ["@acme hire more staff", "@acme you need more employees at the desk"],
        ["@acme lower your prices", "@acme prices should be cheaper", "@acme pls reduce the price"],
        ["@acme keep the old logo", "@acme please don't remove the logo"],
    ],
)
def test_rewordings_with_shared_terms_are_one_group(strings, has_encoder, encoder):
    assert count_groups(strings, encoder if has_encoder else None) == 1


@pytest.mark.parametrize(
    "strings",
    [
        ("please add a dark mode", "please remove the dark mode", "please fix the dark mode"),
        ("please add a dark mode", "please add an offline mode", "please add polls"),
        ("make the font bigger", "make the font smaller"),
        ("more emails please", "fewer emails please"),
        ("hire more staff", "train your staff"),
        ("add a direct flight to Oslo", "add a direct flight to Rome"),
        ("add a new button to share", "add a new button to print"),
        ("please add vegan options", "please add a callback option"),
    ],
)
def test_different_requests_are_separate_groups(strings, encoder):
    assert count_groups(strings, encoder) == count_groups(strings, None) == len(strings)


def test_theme_joins_groups_on_one_subject(encoder):
    strings = ["please add a dark mode", "please remove the dark mode", "please add polls", " "]
    first, second, other, blank = group_texts(strings, encoder)
    assert first["theme"] == second["theme"] != other["theme"]
    assert (first["theme_label"], other["theme_label"]) == ("dark mode", "polls")
    assert set(blank.values()) == {None}
    assert group_texts([], encoder) == []


@pytest.mark.parametrize(
    "term", ["BS", "this shit", "HXKWRT", "booking ZCC82U", "Jennifer", "things"]
)
def test_title_is_never_profanity_a_code_or_a_name(term):
    inbox = make_inbox(make_rows([f"@acme {term}"], term=[term]))
    assert [theme["label"] for theme in inbox.list_themes(Filters())[0]] == [None]


def test_title_states_the_problem_without_the_city():
    strings = [
        "@acme you lost my bag in Oslo",
        "@acme checked bag lost in Oslo again",
        "@acme lost bag at Oslo, and my checked bag cost extra",
        "@acme they lost our bag",
    ]
    rows = make_rows(strings, type=["complaint"] * 4, term=[None] * 4)
    assert make_inbox(rows).list_themes(Filters())[0][0]["label"] == "lost bag"


def test_wording_hash_ignores_retweets_escaping_and_links():
    same = ["@a tea & cake", "RT @b: @A tea &amp;amp; cake! http://t.co/x", "@a tea &amp; cake"]
    hashes = hash_wordings(pa.array([*same, "@a cake & tea", "@c tea & cake", "?", "!"]))
    assert len(set(hashes[:3])) == 1
    assert len(set(hashes)) == 5


@pytest.mark.usefixtures("small_blocks")
def test_planted_subjects_are_recovered_across_blocks():
    subjects = np.random.default_rng(0).integers(len(SUBJECTS), size=500)
    inbox = make_inbox(make_planted_rows(subjects))
    expected = sorted(
        (f"broken {name}", (subjects == index).sum()) for index, name in enumerate(SUBJECTS)
    )
    for summaries, _ in (inbox.list_themes(Filters()), inbox.list_groups(Filters())):
        assert sorted((summary["label"], summary["count"]) for summary in summaries) == expected


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", range(2))
def test_result_depends_only_on_the_set_of_rows(seed):
    rng = np.random.default_rng(seed)
    targets = rng.choice(["@acme", "@zeta", "@yak"], 400, p=[0.8, 0.15, 0.05])
    rows = make_planted_rows(rng.integers(len(SUBJECTS), size=400), seed, target=targets)
    inbox = None
    for size in (30, 200, 210, 400):
        inbox = make_inbox(rows.take(rng.permutation(400)[:size]), previous=inbox)
        inbox.list_themes(Filters(target=rng.choice(targets)))
    assert export_assignments(inbox) == export_assignments(make_inbox(rows))


@pytest.mark.usefixtures("small_blocks")
def test_appending_clusters_only_the_last_block_and_keeps_ids(monkeypatch):
    rows = make_planted_rows(np.arange(510) % len(SUBJECTS))
    inbox = make_inbox(rows.slice(0, 500))
    before, sizes, cluster_block = export_assignments(inbox), [], groups._cluster_block

    def record_size(features, embeddings, indices):
        sizes.append(len(indices))
        return cluster_block(features, embeddings, indices)

    monkeypatch.setattr(groups, "_cluster_block", record_size)
    after = export_assignments(make_inbox(rows, previous=inbox))
    assert 0 < sum(sizes) <= 64 + 10
    assert all(assignment in after for assignment in before)


def test_ids_outlast_the_first_member():
    strings = ["@acme add a dark mode for reading", "@acme add polls", "#Acme needs dark themes"]
    before = make_inbox(make_rows(strings)).list_groups(Filters())[0][0]
    (after,) = make_inbox(make_rows(strings[2:])).list_groups(Filters())[0]
    assert (before["count"], before["id"], before["theme"]) == (2, after["id"], after["theme"])


def test_complaint_groups_with_one_title_are_merged():
    strings = [
        f"@acme {word} lost {suffix}"
        for word in ("bag", "luggage")
        for suffix in ("today", "again")
    ]
    vectors = np.repeat(np.eye(2, EMBEDDING_SIZE, dtype=np.float32), 2, axis=0)
    rows = make_rows(strings, type=["complaint"] * 4, embedding=encode_embeddings(vectors))
    assert [group["count"] for group in make_inbox(rows).list_groups(Filters())[0]] == [4]
