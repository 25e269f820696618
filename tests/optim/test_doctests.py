import doctest
import importlib
import pkgutil

import pytest

from voptim import optim


@pytest.mark.parametrize("name", [each.name for each in pkgutil.iter_modules(optim.__path__)])
def test_the_examples_hold(name):
    assert doctest.testmod(importlib.import_module(f"voptim.optim.{name}")).failed == 0


def test_every_optimizer_has_an_example(cls):
    assert cls.__name__ in cls.__doc__.partition(">>>")[2]
