"""Hash a module's source together with the project modules that it imports, transitively."""

import hashlib
import re
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[1]
# Matches absolute imports, the only form that the project uses. `ast.parse` is far slower.
_IMPORT = re.compile(
    r"\n *(?:from|import) ((?:language|sampler|classifier|streams|services)\b[\w.]*)"
    r"(?: import (\([^)]*\)|.*))?"
)


@cache
def _read_source(path: str) -> str:
    return Path(path).read_text("utf-8", "replace")


@cache
def _resolve_module(name: str) -> tuple[str, ...]:
    stem = f"{_ROOT}/{name.replace('.', '/')}"
    return tuple(path for path in (f"{stem}.py", f"{stem}/__init__.py") if Path(path).is_file())


@cache
def find_imported_files(path: str) -> frozenset[str]:
    """Return the paths of the project modules that the file at `path` imports directly."""
    if not Path(path).is_file():
        return frozenset()
    files: set[str] = set()
    for module, names in _IMPORT.findall("\n" + _read_source(path)):
        for file in _resolve_module(module):
            files.add(file)
            # In `from package import name`, the name may be a submodule.
            if file.endswith("__init__.py"):
                files.update(
                    *(_resolve_module(f"{module}.{name}") for name in re.findall(r"\w+", names))
                )
    return frozenset(files)


@cache
def hash_sources(path: str) -> str:
    """Return the SHA-256 of `path` and its transitive imports, independent of their location."""
    visited, frontier = set[str](), {path}
    while frontier:
        visited |= frontier
        frontier = {file for source in frontier for file in find_imported_files(source)} - visited
    return hashlib.sha256("\0".join(sorted(map(_read_source, visited))).encode()).hexdigest()
