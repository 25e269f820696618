import compileall
import gc
import os
import signal

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, and our child processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Idle threads of OpenBLAS and torch would spin on a core that another test needs. NumPy reads this
# as it loads, so voptim is imported only within the fixtures below.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# numba and the imports make millions of objects that stay, and each collection would walk them.
gc.set_threshold(20_000)

LONGEST = ("test_cli.py", "test_cluster.py", "test_compare.py", "test_docs.py", "test_suites.py")


def pytest_sessionstart(session):
    """Under PYTHONDONTWRITEBYTECODE, every child process would compile voptim's source anew."""
    for package in ("optim", "nets", "data", "lab"):
        compileall.compile_dir(session.config.rootpath / package, quiet=2)


def pytest_collection_modifyitems(items):
    """Long tests go early, so that no worker ends on one alone.

    Those of data go before them, as they compile nothing while another worker fills numba's cache.
    """
    items.sort(key=lambda item: (item.path.parent.name != "data", item.path.name not in LONGEST))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def own_data_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOPTIM_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def one_thread():
    """For long runs that are not about threads, which would wait for a core that is in use."""
    from voptim.optim import thread_limit

    with thread_limit(1):
        yield


@pytest.fixture
def blank_plots(monkeypatch):
    """For tests that look at no picture. Each figure is still made, but is not turned to pixels."""
    from voptim.lab.reports.plots import rendering

    monkeypatch.setattr(rendering, "_png", lambda figure: b"blank")
