"""A folder is carried on only by the same code and data, and by one command at a time."""

import importlib
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from custom_parts import Gain, Leaky
from processes import python

from voptim.data import from_arrays
from voptim.lab import compare, fit
from voptim.lab.experiments import numbered_folder
from voptim.lab.user_code import Reach, from_file
from voptim.optim import TSGD, TAdam, builtin_optimizers, schedules

pytestmark = pytest.mark.usefixtures("blank_plots")

X = np.random.default_rng(0).normal(size=(80, 4))
DATA = from_arrays(X, X[:, :2].argmax(1), validation=0.2)
SETTINGS = {"epochs": 2, "progress": False, "out": "run", "resume": True}
race = partial(compare, DATA, workers=1, **SETTINGS)

HELPERS = "DEEP = 11\ndef deep():\n    return DEEP\n"
MINE = """
import dataclasses, enum, functools, logging, re, threading
import numpy as np
import helpers
from voptim.nets import Activation
from voptim.optim import TSGD, fused

CONSTANT, TABLE, NAMES = 12, np.array([13.0]), {"a", "b", "c", 14}
LOG, LOCK, PATTERN = logging.getLogger("mine"), threading.Lock(), re.compile("15")

class Mode(enum.Enum):
    FAST = 16

@dataclasses.dataclass
class Box:
    size: int = 17

def inner(by=18):
    return by

@functools.cache
def outer():
    return inner() + 19

def make(factor):
    return lambda: factor

closed, box = make(20), Box(21)
step = fused(lambda w, g, rate: w - rate * g * 22)

class TMine(TSGD):
    attribute = 23

    @staticmethod
    def static():
        return 24

    @property
    def computed(self):
        return [25 for _ in NAMES]

    def unused(self):
        from helpers import deep
        return LOG, LOCK, PATTERN, Mode.FAST, TABLE, closed(), box, helpers.deep(), step

    def UpdateWeights(self, weights, gradients, state):
        weights -= self.rate * gradients * (CONSTANT + outer())

class Bent(Activation):
    def forward(self, x, training):
        return x * 26

    def backward(self, x, y, dy):
        return dy

def schedule(epochs):
    return 27
"""
OWN = {"activation": "mine.py:Bent", "schedule": "mine.py:schedule", "hidden": [3]}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write()


def write(old="", new=""):
    Path("mine.py").write_text(MINE.replace(old, new))
    Path("helpers.py").write_text(HELPERS.replace(old, new))


def digest():
    return Reach(from_file("mine.py:TMine")).digest


@pytest.mark.parametrize("number", range(11, 26))
def test_any_value_that_a_class_can_reach_counts(number):
    before = digest()
    write(str(number), "99")
    assert digest() != before
    write()
    assert digest() == before


def test_comments_other_classes_the_folder_and_the_process_do_not_count(tmp_path):
    before = digest()
    write("class Mode", "# A comment.\nclass Other: ...\nclass Mode")
    Path("moved").mkdir()
    for name in ("mine.py", "helpers.py"):
        shutil.move(name, "moved")
    code = "from voptim.lab.user_code import *; print(Reach(from_file('mine.py:TMine')).digest)"
    assert python(code, tmp_path / "moved", PYTHONHASHSEED="7") == before


def test_built_in_parts_need_no_digest_unless_they_are_patched(monkeypatch):
    assert not Reach(*builtin_optimizers().values(), schedules.Cosine(5), np.float32(2)).digest
    monkeypatch.setattr(TAdam, "before_step", lambda self, parameters: None)
    assert Reach(TAdam).digest


@pytest.mark.parametrize("command", [compare, fit])
def test_an_edited_rule_activation_or_schedule_is_refused_by_name(command):
    run = partial(command, DATA, "mine.py:TMine", learning_rate=1e-6, **OWN, **SETTINGS)
    run(epochs=1)
    for number, name in [("12", "mine"), ("26", "activation"), ("27", "schedule")]:
        write(number, "9")
        with pytest.raises(ValueError, match=f"cannot resume.*{name}.*has changed"):
            run()
    write()
    run()


def scaled(factor, step):
    return factor


def notebook_class(factor):
    scope = {"__name__": "__main__", "TSGD": TSGD}
    exec(f"class TCell(TSGD):\n    def before_step(self, _): self.factor = {factor}", scope)
    return scope["TCell"]


def layer(slope):
    class Bent(Gain):
        def forward(self, x, training):
            return slope * super().forward(x, training)

    return Bent()


@pytest.mark.parametrize(
    "arguments",
    [
        lambda n: {"optimizers": "sgd", "schedule": lambda epochs: n},
        lambda n: {"optimizers": "sgd", "options": {"schedule": partial(scaled, n)}},
        lambda n: {"optimizers": partial(TSGD, schedule=schedules.Cosine(9) * (lambda _: n))},
        lambda n: {"optimizers": notebook_class(n)},
        lambda n: {"optimizers": "sgd", "hidden": [3, layer(n)], "activation": Leaky},
    ],
)
def test_objects_that_have_no_file_are_compared_too(arguments):
    first = race(**arguments(1))
    assert race(**arguments(1)).runs == first.runs
    with pytest.raises(ValueError, match="has changed"):
        race(**arguments(2))


def test_code_that_cannot_be_read_runs_but_does_not_resume():
    factors = (1 for _ in range(99))
    race("sgd", schedule=lambda _: next(factors))
    with pytest.raises(ValueError, match="reaches a generator"):
        race("sgd", schedule=lambda _: next(factors))


def test_two_lambdas_in_a_search_are_two_trials():
    space = {"learning_rate": [0.1], "schedule": [lambda _: 0.01, lambda _: 1.0]}
    trials = race("sgd", tune=True, seeds=1, space=space).trials
    assert {trial["history"]["learning_rate"][0] for trial in trials} == {0.001, 0.1}


def test_runs_that_stopped_by_another_rule_are_not_reused():
    race("sgd", patience=1)
    with pytest.raises(ValueError, match="min_delta"):
        race("sgd", patience=1, min_delta=0.5)


@pytest.mark.parametrize("command", [compare, fit])
def test_a_dataset_changed_in_place_is_refused(command):
    data = from_arrays(X, X[:, :2].argmax(1))
    command(data, "sgd", **SETTINGS)
    data.x_train[0, 0] += 1
    with pytest.raises(ValueError, match="the data differ"):
        command(data, "sgd", **SETTINGS)


def test_files_in_two_folders_each_get_their_own_helpers():
    shutil.copytree(".", "other")
    Path("other/helpers.py").write_text("DEEP = 5")
    assert [from_file(f"{f}:helpers").DEEP for f in ("mine.py", "other/mine.py")] == [11, 5]


def test_running_a_file_keeps_the_order_of_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path.resolve())
    before = list(sys.path)
    from_file("mine.py:TMine")
    assert sys.path == before


def test_a_tensor_counts_by_its_values_in_any_layout():
    torch = pytest.importorskip("torch")
    assert Reach(torch.eye(3)[:1, 0]).digest == Reach(torch.ones(1)).digest
    assert Reach(torch.eye(3)[:1, 1]).digest != Reach(torch.ones(1)).digest


def test_workers_run_the_code_that_is_in_memory(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    Path("imported.py").write_text("FACTOR = 1\ndef schedule(epochs):\n    return FACTOR")
    module = importlib.import_module("imported")
    module.FACTOR = 3
    (run,) = race("sgd", schedule=module.schedule, workers=2).runs
    assert run["history"]["learning_rate"] == [0.003] * 2


def test_a_second_command_is_refused_while_the_first_runs():
    def intrude(_):
        for command in (compare, fit):
            with pytest.raises(BlockingIOError, match="another run"):
                command(DATA, "sgd", **SETTINGS)

    assert fit(DATA, "sgd", callbacks=[intrude], **SETTINGS).results


def test_commands_started_together_get_different_folders():
    start = threading.Barrier(8)

    def take(_):
        start.wait()
        return numbered_folder("train", resume=False)

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(take, range(8)))) == 8


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text('{"format": 2, "c')])
def test_a_damaged_record_of_the_experiment_loses_nothing(damage):
    first = race("sgd")
    damage(Path("run/experiment.json"))
    Path("run/jobs/.killed.json.0.part").touch()
    with pytest.raises(ValueError, match="batch_size"):
        race("sgd", batch_size=7)
    assert race("sgd").runs == first.runs
    assert not list(Path("run").rglob("*.part"))


def test_versions_are_those_that_did_the_work():
    race("sgd,adam")
    job = next(Path("run/jobs").glob("*.json"))
    job.write_text(job.read_text().replace(f'"{np.__version__}"', '"1.0"'))
    assert race("sgd,adam").versions["numpy"] == f"1.0, {np.__version__}"
