"""A rule that raises, exits or crashes fails alone, and workers never outlive their parent."""

import json
import signal
import subprocess
import sys
import unicodedata
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from processes import VOPTIM, wait_until

from voptim.data import from_arrays
from voptim.lab import Results, compare
from voptim.lab.cli.commands import cli
from voptim.lab.user_code import is_users, users_frame
from voptim.optim import TSGD

pytestmark = pytest.mark.usefixtures("blank_plots")

X = np.random.default_rng(0).normal(size=(80, 4))
race = partial(
    compare, from_arrays(X, X[:, :2].argmax(1), validation=0.2), epochs=2, progress=False
)
RULE = """import os, sys, time
import numpy as np
from voptim.optim import TSGD
class TFragile(TSGD):
    def before_step(self, parameters):
        if self.rate > 0.05:
            {}
"""
SEGFAULT = "np.lib.stride_tricks.as_strided(np.ones(2), [2], [2**44]).sum()"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("rows.npz", x=X, y=X[:, :2].argmax(1))


def fragile(statement):
    Path("mine.py").write_text(RULE.format(statement))
    return "mine.py:TFragile"


def test_an_error_at_one_rate_fails_those_trials_alone(capsys):
    results = race(fragile("np.linalg.inv(np.zeros((2, 2)))"), tune=True, seeds=1, workers=1)
    for trial in results.trials:
        assert trial.get("failed", False) == (trial["learning_rate"] > 0.05)
    assert [run["diverged"] for run in results.runs] == [None]
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith("fragile, at rate 0.1, failed")
    assert message.endswith("mine.py, line 7: LinAlgError: Singular matrix")


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("sys.exit()", "mine.py, line 7: SystemExit"),
        (SEGFAULT, "mine.py, line 7: its process crashed"),
        ("os._exit(0)", "its process exited"),
    ],
)
def test_the_other_runs_finish_when_one_ends_its_worker(statement, cause):
    race(["sgd", fragile(statement), "adam"], learning_rate=0.1, workers=2, out="run")
    sgd, failed, adam = Results.load("run").runs
    assert (sgd["diverged"], adam["diverged"], failed["failed"]) == (None, None, True)
    assert cause in failed["diverged"]
    assert "diverged" not in str(Results.load("run"))
    assert len(list(Path("run/jobs").glob("*.json"))) == 2  # So resuming tries it again.


def test_workers_are_processes_that_follow_their_parent_after_a_crash_too():
    """The rule exits only in such a process. Without a traceback, it is run a second time."""
    rule = fragile("import signal; signal.getsignal(2) == signal.SIG_IGN and os._exit(0)")
    with joblib.parallel_config(backend="threading"):
        _, run = race(["sgd", rule], learning_rate=0.1, workers=2).runs
    assert "its process exited" in run["diverged"]


@pytest.mark.parametrize(
    "line",
    [
        "compare --data rows.npz --epochs 1 --learning-rate 1 --optimizers sgd,mine.py:TFragile",
        "compare --data rows.npz --epochs 1 --learning-rate 1 --optimizers mine.py:TFragile",
        "train --data rows.npz --epochs 1 --learning-rate 1 --optimizer mine.py:TFragile",
        "check mine.py:TFragile --option learning_rate=1",
        "check script.py:TFragile",
    ],
)
def test_an_exit_in_a_users_code_is_never_status_0(line):
    fragile("sys.exit(0)")
    Path("script.py").write_text("\n" * 6 + "raise SystemExit")
    result = CliRunner().invoke(cli, line, catch_exceptions=False)
    assert result.exit_code in (1, 2)
    assert ".py, line 7" in " ".join(result.output.split())


def test_a_programs_own_signal_handler_still_stops_a_comparison():
    class TSignalled(TSGD):
        def before_step(self, parameters):
            signal.raise_signal(signal.SIGTERM)

    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
    try:
        with pytest.raises(SystemExit):
            race(["sgd", TSignalled])
    finally:
        signal.signal(signal.SIGTERM, before)


def test_workers_end_with_a_killed_parent():
    rule = fragile("open(f'{os.getpid()}.busy', 'w').close(); time.sleep(100)")
    line = f"compare --data rows.npz --optimizers {rule} --learning-rate 1 --seeds 2 --workers 2"
    with subprocess.Popen([*VOPTIM, *line.split()], stderr=subprocess.DEVNULL) as parent:
        wait_until(lambda: len(list(Path().glob("*.busy"))) == 2)
        workers = [psutil.Process(int(path.stem)) for path in Path().glob("*.busy")]
        parent.kill()

        def has_ended(worker):
            try:
                return worker.status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        wait_until(lambda: all(map(has_ended, workers)), seconds=60)


def test_a_library_is_not_blamed_wherever_it_is_installed(tmp_path):
    Path("site/lib-1.0.dist-info").mkdir(parents=True)
    Path("site/lib-1.0.dist-info/RECORD").write_text("lib.py,sha256=0,5\n")

    def blamed(name):
        with pytest.raises(ZeroDivisionError) as caught:
            exec(compile("1 / 0", tmp_path / "site" / name, "exec"))
        return Path(users_frame(caught.value).filename).name

    assert (blamed("lib.py"), blamed("mine.py")) == ("test_failures.py", "mine.py")


def test_no_part_of_python_is_taken_for_the_users():
    assert not is_users(json.__file__) and not is_users(getattr(unicodedata, "__file__", ""))


@pytest.mark.skipif(sys.platform == "win32", reason="a symbolic link needs privileges")
def test_nor_is_python_under_another_name_as_homebrew_has_it(tmp_path):
    (link := tmp_path / "Cellar").symlink_to(Path(json.__file__).parents[1])
    assert not is_users(str(link / "json" / "__init__.py"))


def test_too_many_seeds_are_refused_at_once_and_leave_no_folder():
    result = CliRunner().invoke(cli, "compare --seeds 100000000")
    assert (result.exit_code, Path("results").exists()) == (2, False)
    assert "--seeds must be at most" in result.stderr
