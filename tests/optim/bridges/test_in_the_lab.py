"""Other libraries' optimizers, wherever the lab takes one of ours."""

import sys

import numpy as np
import pytest
from processes import python

from voptim.lab import check_optimizer, compare
from voptim.lab.user_code import Reach, resolve_optimizer
from voptim.optim import TSGD, as_optax, from_torch

MINE = """
import torch

class Forgetful(torch.optim.Optimizer):
    def __init__(self, params, lr=0.01, momentum=0.9, foreach=None, verbose=False):
        super().__init__(params, {"lr": lr, "momentum": momentum})
        self.velocity = {}

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for p in (p for p in group["params"] if p.grad is not None):
                self.velocity[p] = group["momentum"] * self.velocity.get(p, 0) + p.grad
                p -= group["lr"] * self.velocity[p]
"""


def test_the_checker_finds_state_that_a_torch_class_does_not_save(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "mine.py").write_text(MINE)
    mine = f"{tmp_path}/mine.py:Forgetful"
    only = ["resume", "options"]
    report = check_optimizer(mine, "torch.optim.SGD", only=only, horizon=80, momentum=0.5)
    assert [each.name for each in report.failures] == ["resume"]


def test_the_checker_allows_for_torchs_habits():
    torch = pytest.importorskip("torch")

    class Usual(torch.optim.SGD):
        """It sums in float32, keeps a result for its user, and has an option for its decay."""

        def __init__(self, params, lr=0.01, weight_decay=0.0, doubled=False, share=0.5):
            super().__init__(params, lr, weight_decay=weight_decay * (1 + doubled))
            self.share = share

        def step(self, closure=None):
            tensors = self.param_groups[0]["params"]
            total = sum(p.grad.float().abs().sum() for p in tensors)
            for p in tensors:
                p.grad /= 1 + total
                self.state[p]["report"] = self.share * total
            super().step()

    assert check_optimizer(Usual, only=["finite", "arrays", "options"], horizon=80)


def test_using_a_torch_class_is_no_change_to_its_code(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "mine.py").write_text(MINE)
    cls = resolve_optimizer(f"{tmp_path}/mine.py:Forgetful").cls
    before = Reach(cls).digest
    cls({"w": np.zeros(1)})
    assert Reach(cls).digest == before


def test_an_optax_factory_is_a_reference():
    optax = pytest.importorskip("optax")
    assert check_optimizer(TSGD, optax.sgd, only=[], horizon=80)


@pytest.mark.usefixtures("blank_plots")
def test_a_race_with_workers_resumes_exactly(tmp_path):
    pytest.importorskip("torch"), pytest.importorskip("optax")
    names, options = "torch.optim.Adam,optax.lion", {"optax.lion.b1": 0.8}

    def losses(out, **more):
        results = compare("mnist-sample", names, options=options, out=tmp_path / out, **more)
        assert results.runs[1]["options"]["b1"] == 0.8
        return {run["optimizer"]: run["history"]["train_loss"] for run in results.runs}

    first = losses("parts", epochs=1, workers=2, batch_size=500)
    whole = losses("whole", epochs=2, batch_size=500)
    assert list(whole) == names.split(",")
    assert first != whole == losses("parts", epochs=2, resume=True, batch_size=500)


def test_a_misspelt_name_is_corrected():
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match="Did you mean 'RMSprop'"):
        resolve_optimizer("torch.optim.RMSProp")
    assert resolve_optimizer("sam+torch.optim.SGD").label == "sam+torch.optim.SGD"


def test_a_missing_library_says_how_to_get_it(monkeypatch):
    for name in ("torch", "jax", "optax"):
        monkeypatch.setitem(sys.modules, name, None)
    for name in ("torch_in", "optax_out"):
        monkeypatch.delitem(sys.modules, f"voptim.optim.bridges.{name}", raising=False)
    with pytest.raises(ImportError, match=r"pip install 'voptim\[torch\]'"):
        from_torch(object)
    with pytest.raises(ImportError, match=r"pip install 'voptim\[optax\]'"):
        as_optax(TSGD)
    with pytest.raises(ValueError, match=r"pip install 'voptim\[optax\]'"):
        resolve_optimizer("optax.lion")


def test_neither_library_is_imported_unasked(tmp_path):
    program = "import sys, voptim.optim, voptim.lab.user_code\n"
    python(program + "assert not {'torch', 'jax', 'optax'} & sys.modules.keys()", tmp_path)
