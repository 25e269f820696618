"""A real Dask scheduler and two worker processes, on loopback."""

import contextlib
import json
import os
import platform
import socket
import subprocess
import sys
import time
from functools import partial

import made_up
import numpy as np
import pytest
import warm
from click.testing import CliRunner
from processes import wait_until

from voptim.data import from_arrays
from voptim.lab import Problem, TorchProblem, compare
from voptim.lab.cli.commands import cli
from voptim.lab.experiments import cluster
from voptim.optim import TSGD

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
RULE = """
from voptim.optim import TSGD, fused
from beside import FACTOR

halve = fused(lambda w, g, rate: w - FACTOR * rate * g)

class THalf(TSGD):
    def UpdateWeights(self, weights, gradients, state):
        halve(weights, gradients, self.rate)
"""


@contextlib.contextmanager
def running(command, folder, **environment):
    quietly = {"stderr": subprocess.DEVNULL, "env": os.environ | environment}
    with subprocess.Popen(command, cwd=folder, **quietly) as process:
        try:
            yield process
        finally:
            process.kill()


def untimed(folder):
    results = json.loads((folder / "results.json").read_text())
    records = results["runs"] + results["baselines"] + results["trials"]
    return [record | {"seconds": None} for record in records]


def test_killing_a_worker_and_then_the_client_loses_nothing(tmp_path):
    home, elsewhere, address_file = (
        tmp_path / "home",
        tmp_path / "elsewhere",
        tmp_path / "dask.json",
    )
    home.mkdir()
    elsewhere.mkdir()  # The workers cannot import the user's files.
    (home / "mine.py").write_text(RULE)
    (home / "beside.py").write_text("FACTOR = 0.5")
    local = ["compare", "--optimizers=adam,mine.py:THalf", "--epochs=3", "--tune", "--seeds=2"]

    def finished():
        return {path: path.stat().st_mtime_ns for path in home.glob("remote/jobs/*.json")}

    with contextlib.ExitStack() as stack:
        scheduler = [*DASK, "scheduler", *LOCAL, "--port=0", f"--scheduler-file={address_file}"]
        stack.enter_context(running(scheduler, elsewhere))
        worker = [*DASK, "worker", *LOCAL, "--no-nanny", "--nthreads=1", scheduler[-1]]
        workers = [stack.enter_context(running(worker, elsewhere)) for _ in range(2)]
        with distributed.Client(scheduler_file=address_file, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            remote = [*local, "--out=remote", "--resume", "--scheduler", client.scheduler.address]

        with warm.voptim(remote, home) as process:
            wait_until(lambda: len(finished()) >= 3 or not process.is_alive())
            workers[0].kill()
            wait_until(lambda: len(finished()) >= 9 or not process.is_alive())
        saved = finished()
        assert len(saved) >= 9
        assert not (home / "remote/results.json").exists()
        warm.voptim(remote, home).output()

    assert saved.items() < finished().items()
    warm.voptim([*local, "--out=local", "--workers=1"], home).output()
    assert untimed(home / "remote") == untimed(home / "local")


def test_losing_every_worker_is_a_resumable_stop_and_the_versions_are_the_workers(
    tmp_path, monkeypatch, capsys
):
    class TLast(TSGD):
        def before_step(self, parameters):
            if os.environ.get("DOOMED"):
                os._exit(1)

    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.1)
    x = np.random.default_rng(0).normal(size=(50, 2))
    race = partial(compare, from_arrays(x, x.argmax(1)), [TLast], epochs=1, progress=False)
    race = partial(race, out=tmp_path / "run", resume=True)
    on_loopback = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with (
        distributed.LocalCluster(n_workers=0, protocol="tcp", **on_loopback) as local,
        distributed.Client(local) as client,
    ):
        address = local.scheduler_address
        worker = [*DASK, "worker", *LOCAL, "--no-nanny", "--nthreads=1", address]
        with running(worker, tmp_path, DOOMED="1"):
            client.wait_for_workers(1, timeout=60)
            with pytest.raises(TimeoutError, match=r"no worker joined.*`resume` runs the rest"):
                race(scheduler=address)
        assert "has no worker" in capsys.readouterr().err
        with running(worker, tmp_path):
            client.wait_for_workers(1, timeout=60)
            client.run(lambda: setattr(platform, "python_version", lambda: "3.99.0"))
            assert race(scheduler=address).versions["python"] == "3.99.0"


def test_a_result_lost_with_the_last_worker_is_a_resumable_stop(monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "SECONDS_BETWEEN_LOOKS", 0.1)
    shape = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp"}
    with distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **shape) as local:
        fetch, (worker,) = distributed.Future.result, local.workers.values()

        def fetch_too_late(future, timeout=None):
            local.sync(worker.close)
            wait_until(lambda: future.status != "finished")
            return fetch(future, timeout)

        monkeypatch.setattr(distributed.Future, "result", fetch_too_late)
        with pytest.raises(TimeoutError, match=r"no worker joined.*`resume` runs the rest"):
            compare(Walk(), "sgd", progress=False, scheduler=local.scheduler_address)


def test_a_job_is_not_blamed_for_the_one_before_it_on_a_worker():
    class TFatal(TSGD):
        def before_step(self, parameters):
            os._exit(1)

    x = np.random.default_rng(0).normal(size=(50, 2))
    race = partial(compare, from_arrays(x, x.argmax(1)), epochs=1, progress=False)
    one = {"n_workers": 1, "threads_per_worker": 1, "scheduler_kwargs": {"allowed_failures": 0}}
    with (
        # Or Dask ends a worker for good if it happens to be down again 15 s after its first death.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **one) as local,
    ):
        rules = {"fatal": TFatal} | dict.fromkeys("abcdef", TSGD)  # Dask chooses their order.
        fatal, *others = race(rules, scheduler=local.scheduler_address).runs
    assert "each worker that ran it died" in fatal["diverged"]
    assert [each["diverged"] for each in others] == [None] * 6


class Walk(Problem):
    steps = 10

    def __init__(self):
        self.scratch = np.zeros(2)

    def parameters(self, rng):
        return {"w": rng.normal(size=2)}

    def loss_and_gradients(self, parameters, rng):
        offset = np.subtract(parameters["w"], rng.normal(size=2), out=self.scratch)
        time.sleep(0.001)  # Gives another thread its turn.
        return offset @ offset / 2, {"w": offset}


def torch_problem():
    nn, x = pytest.importorskip("torch").nn, np.random.default_rng(0).normal(size=(40, 2))
    return TorchProblem(lambda: nn.Sequential(nn.Dropout(0.2), nn.Linear(2, 2)), (x, x.argmax(1)))


@pytest.mark.parametrize("make", [Walk, torch_problem])
def test_a_problem_gives_the_same_on_a_worker_with_several_threads(make):
    race = partial(compare, make(), "sgd", seeds=2, progress=False)
    shape = {"n_workers": 1, "threads_per_worker": 2, "processes": False, "protocol": "tcp"}
    with distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **shape) as local:
        there = race(scheduler=local.scheduler_address)
    assert made_up.untimed(there) == made_up.untimed(race(workers=1))


def test_an_unreachable_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        result = CliRunner().invoke(cli, ["compare", "--scheduler", address])
    assert (result.exit_code, "Traceback" in result.stderr) == (2, False)
    assert f"no Dask scheduler answers at {address}" in result.stderr
