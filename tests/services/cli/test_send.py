import gzip
import json
import subprocess
import threading

import pytest

from tests.services.cli.running import COMMAND, run_tipcast
from tests.services.files.test_exports import EXPORTS
from tests.support.stack import Stack, wait_until
from tests.support.worker_harness import WorkerHarness


def get_counts(stack):
    status = stack.wait_until_settled()
    return status.tips + status.tweets, status.rejected, status.duplicates


def get_count_changes(stack, before):
    return tuple(
        current - previous for current, previous in zip(get_counts(stack), before, strict=True)
    )


@pytest.mark.parametrize(("first", "second"), [("url", "kafka"), ("kafka", "url")])
def test_resend_over_either_route_is_duplicate(connected, tmp_path, first, second):
    addresses = {"url": connected.url, "kafka": connected.options["kafka"]}
    path = tmp_path / "tips.csv"
    path.write_text(
        f"user,venue,text\n{first},v,Good\n{first},v,Good\n,v,No {first}\n{first},v,Bad\n"
    )
    before = get_counts(connected)
    result = run_tipcast("send", "tips", path, f"--{first}", addresses[first], "--json")
    assert result.json() == {"accepted": 3, "rejected": 1}
    assert result.err.splitlines()[:2] == [
        f"{path}: reading user=user, venue=venue, text=text; no column for id, time, rating",
        f"{path}, line 4: user is empty",
    ]
    assert "--set user=VALUE" in result.err
    assert get_count_changes(connected, before) == (3, 1, 0)
    assert run_tipcast("send", "tips", path, f"--{second}", addresses[second]).code == 0
    assert get_count_changes(connected, before) == (3, 1, 4)


def test_live_pipe_streams_and_resend_after_kill_is_idempotent(connected):
    lines = [json.dumps({"text": f"piped {n}"}).encode() + b"\n" for n in range(20)]
    before = get_counts(connected)
    with subprocess.Popen([*COMMAND, "send", "tweets", "-"], stdin=subprocess.PIPE) as process:
        process.stdin.write(b"".join(lines[:8]))
        process.stdin.flush()
        wait_until(lambda: get_count_changes(connected, before) == (8, 0, 0))
        process.kill()
    compressed = gzip.compress(b"".join(lines))
    subprocess.run([*COMMAND, "send", "tweets", "-"], input=compressed, check=True)
    assert get_count_changes(connected, before) == (20, 0, 8)


def test_wrong_encoding_fails_before_any_row_is_sent(connected, tmp_path):
    path = tmp_path / "tips.csv"
    path.write_bytes(b"user,venue,text\n" + b"u,v,plain\n" * 20_000 + b"u,v,caf\xe9\n")
    before = get_counts(connected)
    result = run_tipcast("send", "tips", path)
    assert (result.code, get_count_changes(connected, before)) == (1, (0, 0, 0))
    assert "line 20002 is not utf-8" in result.err


def test_file_without_valid_rows_fails(connected, tmp_path):
    path = tmp_path / "venues.jsonl"
    path.write_text('{"place": "v"}\n')
    result = run_tipcast("send", "venues", path)
    assert (result.code, result.out) == (1, "venues: 0 accepted, 1 rejected\n")
    assert "--columns" in result.err
    assert run_tipcast("send", "venues", path, "--columns", "venue=place").code == 0


def test_backpressure_is_retried(tmp_path):
    path = tmp_path / "tips.csv"
    path.write_text("user,venue,text\nu,v,Late\n")
    with Stack(tmp_path, max_lag=1) as stack:
        stack.send("tips", [{"user": "u", "venue": "v", "text": "Early"}] * 3)
        stack.start("serve")
        wait_until(lambda: run_tipcast("status", "--url", stack.url).code == 0)
        rejected = run_tipcast("send", "tips", path, "--url", stack.url, "--retry-timeout", 0)
        assert (rejected.code, "answered 429" in rejected.err) == (1, True)
        threading.Timer(0.5, stack.start, ["worker"]).start()
        retried = run_tipcast("send", "tips", path, "--url", stack.url)
        assert (retried.code, "\nWaiting:" in retried.err) == (0, True)
        assert get_counts(stack) == (4, 0, 0)


def test_dry_run_shows_columns_and_rows_without_a_service(tmp_path):
    path = tmp_path / "reviews.csv"
    path.write_text("who,caption,stars,order\nann,Fish &amp; chips,4,o1\n,No user,5,o2\n")
    options = ["--columns", "user=who", "--set", "venue=elm", "--passthrough", "order", "--dry-run"]
    result = run_tipcast("send", "tips", path, *options)
    assert (result.code, "Fish & chips" in result.out) == (0, True)
    assert result.out.endswith("tips: 1 accepted, 1 rejected (dry run: nothing was sent)\n")
    preview = run_tipcast("send", "tips", path, *options, "--json").json()
    sources = {"user": "who", "venue": "'elm'", "text": "caption", "rating": "stars"}
    assert preview["columns"] == sources | {"id": None, "time": None}
    [row] = preview["rows"]
    assert (row["venue"], row["rating"], row["passthrough"]) == ("elm", 4, {"order": "o1"})


def test_debezium_file_edits_and_deletes(connected):
    before = connected.wait_until_settled()
    assert run_tipcast("send", "tips", EXPORTS / "debezium_envelope.jsonl").code == 0
    after = connected.wait_until_settled()
    assert (after.retained_tips - before.retained_tips, after.edits - before.edits) == (2, 1)


def test_dead_letter_of_a_forgotten_user_is_neither_listed_nor_replayed(tmp_path):
    letters = [
        b'{"user": "ann", "notes": "Private"}',
        '{"member": "zoé", "notes": "Private"}'.encode("latin-1"),
        b'{"member": "bo", "notes": "Public"}',
    ]
    with WorkerHarness(tmp_path) as harness:
        harness.log.append("tweets", [(None, letter) for letter in letters])
        harness.run_new_worker()
        harness.send("deletions", [{"user": "ann"}, {"user": "zoé"}])
        data_dir = f"--data-dir={harness.settings.data_dir}"
        listing = run_tipcast("dead-letters", "list", data_dir).out
        assert ("ann" in listing, "Public" in listing) == (False, True)
        options = ["--columns", "user=member,text=notes", "--encoding", "latin-1", data_dir]
        assert "1 replayed, 0 still" in run_tipcast("dead-letters", "replay", *options).out
        assert b"Public" in harness.read_records("tweets")[-1].value
