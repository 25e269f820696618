"""The four packages import each other in one direction only, and the wheel holds them whole."""

import ast
import shutil
import sys
from pathlib import Path

import pytest
from processes import python, run

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {"optim": set(), "nets": {"optim"}, "data": set(), "lab": {"optim", "nets", "data"}}


def imported_packages(path):
    depth = len(path.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None)
            names = [module] if module else [alias.name for alias in node.names]
            assert not any(name.startswith("voptim") for name in names), f"{path}: not relative"
            if getattr(node, "level", 0) == depth:
                yield from (name.split(".")[0] for name in names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_import_directions(package):
    used = {name for path in (ROOT / package).rglob("*.py") for name in imported_packages(path)}
    assert used == MAY_IMPORT[package]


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
