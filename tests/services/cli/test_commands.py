"""The commands that ask a running stack, and the examples."""

import ast
import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from services.cli.export import TABLES
from tests.services.cli.running import run_tipcast
from tests.services.files.reading import read_file

EXAMPLES = Path(__file__).parents[3] / "examples"
FORMULA = "=SUM(A1) is the bill"
REQUEST = "@acme please add a dark mode [/b] \x1b[2J"

pytestmark = pytest.mark.usefixtures("connected", "load_events")


@pytest.fixture(scope="module")
def load_events(stack):
    menus = {"pier": "chowder oysters lobster", "kettle": "espresso latte croissant"}
    tips = [
        {"user": f"diner{n}", "venue": venue, "text": f"Great {menu}"}
        for venue, menu in menus.items()
        for n in range(10)
    ]
    stack.send("tips", [*tips, {"user": "clerk", "venue": "office", "text": FORMULA}])
    stack.send("tweets", [{"id": f"w{n}", "user": f"fan{n}", "text": REQUEST} for n in range(3)])
    stack.wait_until_settled()


def wait_for_status():
    return run_tipcast("status", "--wait", 120, "--json").json()


def test_status_waits_for_annotations():
    output = run_tipcast("status", "--wait", 120, "--annotations").out
    assert ["annotation", "lag", "0"] in [line.split() for line in output.splitlines()]


def test_status():
    tips = wait_for_status()["tips"]
    rows = [line.split() for line in run_tipcast("status").out.splitlines()]
    assert ["tips", f"{tips:,}"] in rows
    assert ["settled", "yes"] in rows


def test_wrong_token_error_names_the_option_but_not_the_value():
    result = run_tipcast("status", "--token", "wr0ng")
    assert (result.code, "--token" in result.err, "wr0ng" in result.err) == (1, True, False)


def test_suggest_and_topics():
    prediction = run_tipcast("suggest", "stranger", "pier", "--words", 4, "--json").json()
    assert {"chowder", "oysters"} < {word["word"] for word in prediction["words"]}
    assert prediction["topics"][0]["label"] in run_tipcast("suggest", "stranger", "pier").out
    listed = run_tipcast("topics").out
    assert all(
        topic["label"] in listed for topic in run_tipcast("topics", "--json").json()["topics"]
    )


def test_report_as_table_json_and_csv():
    report = run_tipcast("report", "pier", "--json").json()
    assert (report["tip_count"], report["sentiment_counts"]["positive"]) == (10, 10)
    assert "100% positive" in run_tipcast("report", "Pier").out
    assert "Too few tips" in run_tipcast("report", "office").out
    rows = list(csv.DictReader(io.StringIO(run_tipcast("report", "pier", "--csv").out)))
    assert (rows[0]["section"], rows[0]["author_count"]) == ("summary", "10")
    assert "no venue has" in run_tipcast("report", "absent").err
    assert "How was the " in run_tipcast("suggest", "diner1", "pier").out


def test_digest_as_json_table_and_csv():
    (group,) = run_tipcast("digest", "--target", "@acme", "--json").json()["groups"]
    assert (group["authors"], group["wording"]) == (3, REQUEST)
    assert "dark mode [/b] \ufffd[2J" in run_tipcast("digest", "--target", "@acme").out
    (row,) = csv.DictReader(io.StringIO(run_tipcast("digest", "--target", "@acme", "--csv").out))
    assert (row["authors"], row["wording"]) == ("3", f"'{REQUEST}")
    assert ["@acme", "3", "1"] in map(
        str.split, run_tipcast("digest", "--targets").out.splitlines()
    )
    assert run_tipcast("digest", "--until", "2001-01-01", "--json").json()["total"] == 0
    assert "since" in run_tipcast("digest", "--since", "soon").err


def test_themes_are_listed_renamed_and_hidden():
    def list_themes(*options):
        wait_for_status()
        return run_tipcast("themes", "--type", "suggestion", "--target", "@acme", *options)

    (theme,) = list_themes("--json").json()["themes"]
    assert "dark mode [/b] \ufffd[2J" in list_themes("--theme", theme["id"]).out
    assert run_tipcast("theme", "rename", theme["id"], "Colors").code == 0
    assert run_tipcast("theme", "hide", theme["id"]).code == 0
    assert "Colors" not in list_themes().out
    assert run_tipcast("theme", "hide", theme["id"], "--undo").code == 0
    assert "Colors" in list_themes("--csv").out
    assert "either INTO or --undo" in run_tipcast("theme", "merge", theme["id"]).err
    assert "0 of 0 alerts" in run_tipcast("alerts").err


def test_group_prints_one_object_a_line_in_input_order(tmp_path):
    (path := tmp_path / "texts.csv").write_text("text\nAdd polls\nAdd a map\nWe need polls\n")
    output = run_tipcast("group", path, "--json", "--encoder", "none").out
    first, second, third = map(json.loads, output.splitlines())
    assert first["group"] == third["group"] != second["group"]
    assert (first["theme_label"], third["line"]) == ("polls", 4)
    assert "polls" in run_tipcast("group", path, "--encoder", "none").out


def test_export_writes_the_same_tables_in_both_formats(tmp_path):
    paths = run_tipcast("export", tmp_path / "new").out.splitlines()
    assert run_tipcast("export", tmp_path / "new", "--format", "csv").code == 0
    assert any("chowder" in str(pq.read_table(path).to_pydict()) for path in paths)
    for path in map(Path, paths):
        table, (header, *rows) = (
            pq.read_table(path),
            csv.reader(io.StringIO(path.with_suffix(".csv").read_text())),
        )
        assert (header, len(rows)) == (table.column_names, len(table))
    assert [Path(path).stem for path in paths] == list(TABLES)
    assert f'"\'{FORMULA}"' in (tmp_path / "new/tips.csv").read_text()
    assert FORMULA in pq.read_table(tmp_path / "new/tips.parquet")["text"].to_pylist()


def test_failed_export_writes_nothing(tmp_path):
    assert "the tables are" in run_tipcast("export", tmp_path / "a", "--tables", "tip").err
    assert run_tipcast("export", tmp_path / "a", "--tables", "tips", "--token", "wrong").code == 1
    assert list(tmp_path.iterdir()) == []


def test_forget(stack):
    tips = [("..", "a"), ("..", "b"), ("other", "a/b?c")]
    stack.send("tips", [{"user": user, "venue": "v", "text": "x", "id": id} for user, id in tips])
    before = wait_for_status()["deleted"]
    assert run_tipcast("forget", "user", "..").code == 0
    assert wait_for_status()["deleted"] == before + 2
    assert run_tipcast("forget", "tip", "a/b?c").code == 0
    assert wait_for_status()["deleted"] == before + 3
    assert run_tipcast("forget", "user", "").code == 1


def test_corrections_come_back_as_a_training_file(tmp_path):
    assert run_tipcast("correct", "=Maps, maybe?", "yes").code == 0
    wait_for_status()
    path = tmp_path / "corrections.jsonl"
    path.write_text(run_tipcast("corrections").out)
    assert read_file(path, "labelled").rows == [{"text": "=Maps, maybe?", "label": True}]


def test_dead_letters_are_listed_and_replayed_once(stack):
    misnamed = b'{"user": "u", "venue": "v", "notes": "Soup"}'
    stack.log.append("tips", [(b"v", misnamed), (b"v", b"\xff\x1b[2J")])
    before = wait_for_status()
    letters = list(map(json.loads, run_tipcast("dead-letters", "list", "--json").out.splitlines()))
    assert [letter["value"] for letter in letters] == [misnamed.decode(), "\\xff\x1b[2J"]
    assert "text is missing" in run_tipcast("dead-letters", "list", "--kind", "tips").out
    assert run_tipcast("dead-letters", "list", "--kind", "tweets").out == ""
    assert "0 replayed, 2 still invalid" in run_tipcast("dead-letters", "replay").out
    for _ in range(2):
        assert "1 replayed" in run_tipcast("dead-letters", "replay", "--columns", "text=notes").out
    assert "2 replayed" in run_tipcast("dead-letters", "replay", "--unchanged").out
    after = wait_for_status()
    assert [after[name] - before[name] for name in ("tips", "duplicates", "rejected")] == [1, 1, 2]


def start_example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_example_plots_a_report_from_a_csv_file(tmp_path):
    arguments = EXAMPLES / "synthetic_tips.csv", "pier-nine", tmp_path / "report.svg"
    with start_example("plot_venue_report.py", *arguments) as process:
        output = process.stdout.read()
    assert output.startswith("80 tips accepted, 0 rejected")
    praise = ast.literal_eval(output.splitlines()[1].removeprefix("Praise: "))
    assert praise[0] in (tmp_path / "report.svg").read_text()


def test_the_examples_run(stack):
    kafka, prefix = stack.options["kafka"], stack.options["topic_prefix"]
    before = wait_for_status()["tips"]
    assert "Wrote" in start_example("produce_tips.py", kafka, f"{prefix}tips").communicate()[0]
    assert wait_for_status()["tips"] == before + 1
    assert "espresso" in start_example("look_up.py", "diner1", "kettle").communicate()[0]
    with start_example("consume_suggestions.py", kafka, f"{prefix}suggestion-tweets") as consumer:
        line = consumer.stdout.readline()
        consumer.kill()
    assert line.startswith("'@acme' is asked for 'dark mode")
