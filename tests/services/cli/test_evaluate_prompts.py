import json

from tests.services.cli.running import run_tipcast
from tests.support.worker_harness import make_tips


def evaluate_tips(path, count):
    path.write_text("\n".join(map(json.dumps, make_tips(count))))
    return run_tipcast("evaluate", "prompts", path, "--fast", "--seeds", 1, "--json")


def test_user_improves_complaints_on_the_sample(tmp_path):
    scores = evaluate_tips(tmp_path / "tips.jsonl", 3000).json()
    assert scores["log_loss"] < min(scores["log_loss_without_user"], scores["baseline_log_loss"])
    assert scores["coverage"] > 0.9
    assert scores["hit_rate"] > scores["baseline_hit_rate"] > 0.1


def test_too_few_tips_is_an_error(tmp_path):
    assert "at least 50 are needed" in evaluate_tips(tmp_path / "tips.jsonl", 10).err
