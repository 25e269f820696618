import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULES = [
    ".".join(["voptim", *path.relative_to(ROOT).with_suffix("").parts])
    for package in ("optim", "nets", "data", "lab")
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_hold(name):
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted > failed == 0


def test_every_optimizer_has_an_example(cls):
    assert cls.__name__ in cls.__doc__.partition(">>>")[2]
