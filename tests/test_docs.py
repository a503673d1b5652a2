"""The manual's commands run, its links resolve, and it lists every setting's default."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.local import find_free_port
from sampler.config import TopicModelConfig
from services.health import DEFAULT_PORT
from services.settings import Settings
from tests.support.stack import Stack, wait_until

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BIN = Path(sys.executable).parent
#: Settings that are None by default, and whose documented default is applied later.
DERIVED_DEFAULTS = {
    "model": TopicModelConfig.model,
    "topics": TopicModelConfig.topic_count,
    "metrics_port": f"{DEFAULT_PORT} if free",
}


def read_code_blocks(page, language="sh"):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run_shell(script, url, directory):
    script = script.replace("http://127.0.0.1:8000", url).replace(".venv/bin/", "")
    variables = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "TIPCAST_URL": url}
    result = subprocess.run(
        ["sh", "-ec", script], cwd=directory, env=os.environ | variables, capture_output=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def test_the_readme(tmp_path):
    run, request, commands, _ = read_code_blocks("README.md")
    port, output = find_free_port(), tmp_path / "output"
    url = f"http://127.0.0.1:{port}"
    # The test's own environment stands in for the one that make would install.
    recipe = subprocess.check_output(
        [*run.split(), "-n", "-o", ".venv/has-tipcast", f"BIN={BIN}", "-s"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"]},
        text=True,
    )
    with output.open("w") as file:
        process = subprocess.Popen(
            [*recipe.split(), "--port", str(port)], cwd=tmp_path, stdout=file, stderr=file
        )
    try:
        wait_until(lambda: url in output.read_text() or process.poll() is not None, 240)
        prediction, [documented] = (
            json.loads(run_shell(request, url, tmp_path)),
            read_code_blocks("README.md", "json"),
        )
        expected = json.loads(documented)
        assert prediction.keys() == expected.keys()
        assert "oysters" in prediction["topics"][0]["words"][:3]
        assert "lobster roll" in prediction["topics"][0]["label"]
        assert prediction["distinctive_words"][0] == expected["distinctive_words"][0]
        assert prediction["sentiment"] == pytest.approx(expected["sentiment"], abs=0.02)
        printed = run_shell(commands, url, tmp_path)
        assert "Harbor Oyster Bar" in printed
        assert "wifi" in printed
        assert "suggestion" in printed
    finally:
        process.terminate()
    assert process.wait(60) == 0
    assert (tmp_path / "tipcast-sample").is_dir()


def test_the_quick_start_and_then_no_sample(tmp_path):
    _, send, queries, _ = read_code_blocks("docs/quick-start.md")
    with Stack(tmp_path) as stack:
        running = stack.wait_until_serving()
        printed = run_shell(send + queries, stack.url, tmp_path)
        assert re.search(r"Likely words +chowder\n", printed)
        assert "kids menu" in printed
        running.stop()
        rejected = stack.start("up", "--sample")
        assert rejected.wait(60) == 1
        assert "would mix synthetic events" in rejected.output
        assert stack.get_status().lag == 0


def read_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in read_anchors(target), (path, anchor)


@pytest.mark.parametrize("name", Settings.model_fields)
def test_a_setting_is_documented_with_its_default(name):
    option, default = f"`--{name.replace('_', '-')}`", Settings.model_fields[name].default
    rows = [line.split("|")[1:] for line in (ROOT / "docs/settings.md").read_text().splitlines()]
    [row] = [row for row in rows if row and option in row[0]]
    default = DERIVED_DEFAULTS.get(name, default)
    documented = row[1].strip(" `")
    if default is None or default in ("", []):
        # The column is empty or describes the behavior; it shows no literal value.
        assert not re.search(r"^`[^`]*`$|^\d|^on$", row[1].strip())
    elif isinstance(default, bool):
        assert documented == ("on" if default else "off")
    else:
        assert documented == str(default)
