"""Numba's cache, in fresh processes on a copy of the `language` package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import language

SOURCES = {
    "sampler/__init__.py": "",
    "sampler/unrelated.py": "",
    "sampler/constants.py": "VALUE = 1",
    "sampler/helper.py": "from sampler import (\n    constants,\n)\nVALUE = constants.VALUE",
    "sampler/kernel.py": """
from language.jit import jit_kernel
from sampler.helper import VALUE
@jit_kernel
def get_value():
    return VALUE
""",
    "third_party.py": """
from numba import njit
@njit(cache=True)
def get_value():
    return 0
""",
}
RUN_KERNEL = "from sampler.kernel import get_value as f; print(f(), len(f.stats.cache_hits))"
PRINT_LOCATORS = """
import sampler.kernel, third_party
for module in (sampler.kernel, third_party):
    locator = module.get_value._cache._impl.locator
    print(locator.get_cache_path(), isinstance(locator.get_source_stamp(), str))
"""


@pytest.fixture
def root(tmp_path):
    for source in ("jit.py", "source_hash.py"):
        (tmp_path / "language").mkdir(exist_ok=True)
        shutil.copy(Path(language.__file__).with_name(source), tmp_path / "language")
    (tmp_path / "sampler").mkdir()
    for name, source in {**SOURCES, "language/__init__.py": ""}.items():
        (tmp_path / name).write_text(source)
    return tmp_path


def run_python(root, code, **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=root, env=inherited | variables, text=True).split()


def test_only_a_change_to_an_imported_module_invalidates_a_kernel(root):
    assert run_python(root, RUN_KERNEL) == ["1", "0"]
    (root / "sampler/unrelated.py").write_text("VALUE = 3")
    assert run_python(root, RUN_KERNEL) == ["1", "1"]
    (root / "sampler/constants.py").write_text("VALUE = 2")
    assert run_python(root, RUN_KERNEL) == ["2", "0"]


def test_numba_cache_dir_is_used_and_other_packages_keep_numbas_stamp(root):
    path, is_import_aware, _, third_party_is_import_aware = run_python(
        root, PRINT_LOCATORS, NUMBA_CACHE_DIR=str(root / "cache")
    )
    assert Path(path).parent == root / "cache"
    assert (is_import_aware, third_party_is_import_aware) == ("True", "False")


def test_unwritable_package_uses_the_user_cache_directory(root):
    # A file blocks the directory even for the root user, which permissions would not.
    (root / "sampler/__pycache__").touch()
    home = root / "home"
    path, is_import_aware, *_ = run_python(
        root, PRINT_LOCATORS, HOME=str(home), XDG_CACHE_HOME=str(home)
    )
    assert Path(path).is_relative_to(home)
    assert is_import_aware == "True"


def test_locator_environment_variable_takes_precedence(root):
    output = run_python(root, PRINT_LOCATORS, NUMBA_CACHE_LOCATOR_CLASSES="InTreeCacheLocator")
    assert output[:2] == [str(root / "sampler/__pycache__"), "False"]
