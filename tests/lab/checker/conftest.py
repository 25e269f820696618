import pytest

from voptim.lab.checker import check_optimizer
from voptim.lab.checker.checking import CHECKS


@pytest.fixture
def only():
    return lambda names, *arguments, **options: check_optimizer(*arguments, only=names, **options)


@pytest.fixture
def judge():
    """Run all that can fail. A rule that follows its reference solves the same problems."""

    def report(cls, against=None, **options):
        names = [*CHECKS["Contract"], *(() if against else CHECKS["Behaviour"])]
        return check_optimizer(cls, against, only=names, horizon=160, **options)

    return report


@pytest.fixture
def compare():
    """The verdict of the comparison alone."""

    def verdict(*arguments, **options):
        return check_optimizer(*arguments, only=[], horizon=120, **options)["reference"]

    return verdict
