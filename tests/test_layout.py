"""Packages import each other in one direction, through their exports, and the wheel is whole."""

import ast
import graphlib
import re
import shutil
import sys
from pathlib import Path

import pytest
from processes import python, run

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {"optim": set(), "nets": {"optim"}, "data": set(), "lab": {"optim", "nets", "data"}}
SOURCES = sorted(path for name in MAY_IMPORT for path in (ROOT / name).rglob("*.py"))


def file_of(parts):
    """The file of a module or a package, as parts with "__init__" for the latter."""
    for each in (*parts, "__init__"), tuple(parts):
        if ROOT.joinpath(*each).with_suffix(".py").is_file():
            return each
    return None


def imports(path):
    """All of our files that a file imports, inside functions and under TYPE_CHECKING too."""
    stub = path.with_suffix(".pyi")  # It lists what a package loads lazily.
    for node in ast.walk(ast.parse((stub if stub.exists() else path).read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            package = path.relative_to(ROOT).parts[: -node.level]
            target = (*package, *filter(None, (node.module or "").split(".")))
            for alias in node.names:  # `from . import name` may name a module.
                is_local = not node.module and file_of((*target, alias.name))
                yield is_local or file_of(target)


EDGES = {
    (path.relative_to(ROOT).with_suffix("").parts, target)
    for path in SOURCES
    for target in imports(path)
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_import_directions(package):
    used = {target[0] for source, target in EDGES if source[0] == package}
    assert used - {package} == MAY_IMPORT[package]


def fork(source, target):
    """The depth at which two paths part."""
    return next(n for n, (a, b) in enumerate(zip(source, target, strict=False)) if a != b)


def test_a_package_is_reached_through_its_exports():
    """Past the fork, a path may only lead down to a package's `__init__`."""
    inside = [
        f"{'/'.join(source)} imports {'/'.join(target)}"
        for source, target in EDGES
        if len(target) > fork(source, target) + 1 and target[-1] != "__init__"
        if target != ("optim", "schedules")  # A public module.
        if source != (*target[: len(source) - 1], "__init__")  # It may export all beneath it.
    ]
    assert sorted(inside) == []


def test_there_are_no_circles_among_the_entries_of_any_folder():
    needs = {}
    for source, target in EDGES:
        depth = fork(source, target) + 1
        needs.setdefault(source[:depth], set()).add(target[:depth])
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) > 50


@pytest.mark.parametrize(
    ("pattern", "home"),
    [
        (r"^(from|import) voptim", "nowhere"),
        (r"^\s*(from|import) (numba|llvmlite)", "optim/compiler/"),
        (r"numba\.core", "optim/compiler/jit.py"),
    ],
    ids=["imports are relative", "numba", "numba's private names"],
)
def test_an_import_keeps_to_its_place(pattern, home):
    texts = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in SOURCES}
    users = [name for name, text in texts.items() if re.search(pattern, text, re.MULTILINE)]
    assert [name for name in users if not name.startswith(home)] == []


def test_rules_holds_one_optimizer_a_file():
    for path in (ROOT / "optim" / "rules").glob("[a-z]*.py"):
        assert len(re.findall(r"^class ", path.read_text("utf-8"), re.MULTILINE)) == 1, path


def test_a_plain_install_has_every_file(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    for name in MAY_IMPORT:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = {path.relative_to(source) for path in source.rglob("*") if path.is_file()}
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    python("from setuptools import build_meta; build_meta.build_wheel('dist')", source)
    shutil.unpack_archive(next(source.glob("dist/*.whl")), target, "zip")
    assert {path for path in files if not (target / "voptim" / path).exists()} == set()
    program = "import voptim.data as d; print(d.__file__, len(d.load().x_train))"
    result = run([sys.executable, "-c", program], target)
    assert result.stdout.split() == [str(target / "voptim/data/__init__.py"), "8000"]
