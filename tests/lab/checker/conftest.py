import pytest

from voptim.lab.checker import check_optimizer, checking

ALL = checking.CHECKS


@pytest.fixture
def only(monkeypatch):
    """Run the named checks, without waiting for the others."""

    def check(names, *arguments, **options):
        chosen = {title: {n: each[n] for n in each if n in names} for title, each in ALL.items()}
        monkeypatch.setattr(checking, "CHECKS", chosen)
        return check_optimizer(*arguments, **options)

    return check


@pytest.fixture
def judge(only):
    """Run all that can fail."""
    names = [*ALL["Contract"], *ALL["Behaviour"]]
    return lambda *arguments, **options: only(names, *arguments, horizon=200, **options)


@pytest.fixture
def compare(only):
    """The verdict of the comparison alone."""

    def verdict(*arguments, horizon=120, **options):
        return only([], *arguments, horizon=horizon, **options)["reference"]

    return verdict
