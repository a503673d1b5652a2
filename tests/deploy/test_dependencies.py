"""The dependency list in pyproject.toml against what the source imports."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from tests.support.compose_emulator import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
REQUIRED = PYPROJECT["project"]["dependencies"]
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
#: The tests that are closest to the libraries: formats, clients, the encoder, the CLI and HTTP.
LOWER_BOUND_TESTS = (
    "tests/services/files",
    "tests/streams/events",
    "tests/streams/test_producer.py",
    "tests/streams/test_stores.py",
    "tests/streams/test_faust_hooks.py",
    "tests/services/cli/test_main.py",
    "tests/services/http/test_events.py",
    "tests/services/http/test_topics.py",
    "tests/streams/test_annotated_events.py",
)


def parse_names(requirements):
    return {re.match(r"[\w.-]+", line)[0].lower().replace("_", "-") for line in requirements}


def iter_imported_modules():
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    declared = parse_names(REQUIRED).union(*map(parse_names, EXTRAS.values()))
    modules = set(iter_imported_modules()) - sys.stdlib_module_names - set(PACKAGES)
    distributions = packages_distributions()
    assert "numpy" in modules
    assert [m for m in modules if not parse_names(distributions.get(m, [m])) & declared] == []


def test_every_required_package_is_pinned():
    pins = re.findall(r"^[\w.-]+==", (ROOT / "constraints.txt").read_text(), re.M)
    assert parse_names(REQUIRED) - parse_names(pins) == set()


@pytest.mark.chaos
def test_lower_bounds_pass_the_tests(tmp_path, kafka):
    """Installs the lowest allowed version of each dependency, and compiles the kernels again."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("NUMBA_", "PYTHONPATH", "TIPCAST_CHAOS"))
    } | {"NUMBA_CACHE_DIR": str(tmp_path / "numba"), "TIPCAST_TEST_KAFKA": kafka}
    python = tmp_path / "venv" / "bin" / "python"
    install = [sys.executable, "-m", "uv", "pip", "install", "--python", python]
    for command in (
        [sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"],
        [*install, "--resolution", "lowest-direct", "-r", "pyproject.toml"],
        [*install, "--editable", ".", "pytest", "hypothesis"],
        [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *LOWER_BOUND_TESTS],
    ):
        subprocess.run(command, cwd=ROOT, env=environment, check=True)
