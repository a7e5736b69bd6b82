"""The shape of the code: which way imports run, and how full a folder may be."""

import ast
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Each may import those after it.
LAYERS = ["rumorwatch", "stream", "storage", "models"]
PACKAGES = [*LAYERS, "migrations", "tests"]
MAX_LOOSE_MODULES = 12


def imported_packages(source, package):
    """The top-level packages that a module imports: at its top, lazily or inside a function."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append(resolve_name("." * node.level + (node.module or ""), package))
    return {name.partition(".")[0] for name in names}


def imports_from(folder, forbidden):
    modules = [path.relative_to(ROOT) for path in (ROOT / folder).rglob("*.py")]
    assert modules
    return [
        f"{path} imports {name}"
        for path in modules
        for name in imported_packages((ROOT / path).read_text(), ".".join(path.parent.parts))
        if name in forbidden
    ]


def test_every_kind_of_import_is_seen():
    source = "import a.x\nlazy import b\nlazy from c.x import y\nfrom . import z\ndef f(): import d"
    assert imported_packages(source, "e.x") == set("abcde")


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    assert imports_from(layer, set(PACKAGES) - set(LAYERS[LAYERS.index(layer) :])) == []


def test_no_migration_imports_live_code():
    assert imports_from("migrations/versions", {*LAYERS, "tests"}) == []


def test_no_folder_has_more_than_a_dozen_loose_modules():
    modules = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    counts = Counter(path.parent for path in modules if path.name != "__init__.py")
    assert {folder: n for folder, n in counts.items() if n > MAX_LOOSE_MODULES} == {}
