import re

import numpy as np
import pytest

from voptim.optim import Lookahead, TAdam, VOptimizer, fused

from . import papers, right


class Signs(VOptimizer):
    def UpdateWeights(self, weights, gradients, state):
        weights -= self.rate * np.sign(gradients)

    UpdateBiases = UpdateWeights


class FusedSigns(VOptimizer):
    UpdateWeights = UpdateBiases = fused(Signs.UpdateWeights)


class KnowsWhenItIsCompiled(VOptimizer):
    @fused
    def UpdateWeights(self, weights, gradients, state):
        weights -= self.rate * gradients * (1 if gradients.__class__.__name__ == "ndarray" else 2)

    UpdateBiases = UpdateWeights


class Normalised(VOptimizer):
    normalise: bool = True

    @fused
    def UpdateWeights(self, weights, gradients, state):
        size = np.sum(gradients * gradients) if self.normalise else 1
        weights -= self.rate * gradients / size

    UpdateBiases = UpdateWeights


def test_a_fused_hook_is_compared_with_its_plain_body(only):
    assert only(["fused"], FusedSigns)["fused"].status == "pass"
    for cls in (KnowsWhenItIsCompiled, Lookahead(KnowsWhenItIsCompiled)):
        assert "departs from its plain body at step 1" in only(["fused"], cls)["fused"].detail


@pytest.mark.parametrize(("normalise", "name"), [(True, "runs"), (False, "fused")])
def test_a_body_that_cannot_be_compiled_is_reported_by_line(only, normalise, name):
    verdict = only(["fused"], Normalised, normalise=normalise)[name]
    assert verdict.status == "FAIL"
    assert re.search(r"cannot be compiled: .*test_fused.py, line \d+", verdict.detail)


@pytest.mark.parametrize("cls", [Signs, Lookahead(Signs)])
def test_a_plain_hook_that_could_be_fused_gets_a_hint(only, cls):
    report = only(["speed"], cls)
    assert report
    assert "add @fused to compile Signs.UpdateWeights," in report["speed"].detail


@pytest.mark.parametrize("cls", [TAdam, right.Lamb, papers.Langevin])
def test_other_hooks_get_no_hint(only, cls):
    assert [each.name for each in only(["speed"], cls).verdicts] == ["runs"]
