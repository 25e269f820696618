"""A newcomer's usual slips get a message that says what to do, and `--help` is in order."""

from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from voptim.data import DataError
from voptim.lab import check_optimizer, fit
from voptim.lab.cli.commands import cli
from voptim.optim import TSGD, builtin_optimizers

HALF_A_RULE = """from voptim.optim import VOptimizer
class THalf(VOptimizer):
    def UpdateWeights(self, weights, gradients, state):
        weights -= self.rate * gradients
"""


def output_of(line):
    return " ".join(CliRunner().invoke(cli, line, catch_exceptions=False).output.split())


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("train pets.csv", "A data file follows --data"),
        ("compare --optimizers sgd adam", "'adam' was not expected"),
        ("compare --lr -1", "learning_rate"),
        ("check half.py", "as half.py:CLASS"),
        ("check half.py:THalf", "UpdateBiases = UpdateWeights"),
        ("predict half.py pets", "is a file"),
        ("predict . half.py", "Only `voptim train`"),
    ],
)
def test_a_slip_on_the_command_line(line, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("half.py").write_text(HALF_A_RULE)
    assert advice in output_of(line)


def test_an_unknown_name_is_answered_with_every_optimizer():
    assert ", ".join(builtin_optimizers()) in output_of("check xyz")


@pytest.mark.parametrize("command", sorted(cli.commands))
def test_every_flag_has_a_section_in_the_help(command):
    assert output_of(f"{command} --help").endswith(
        "General: -h, --help Show this message and exit."
    )


def test_a_dataframe_is_sent_to_from_arrays():
    with pytest.raises(DataError, match="from_arrays"):
        fit(pd.DataFrame({"x": [1, 2], "y": [3, 4]}))


def test_a_rule_that_misuses_the_interface_is_told_it():
    class TGuessing(TSGD):
        def UpdateWeights(self, weights, gradients, state):
            weights -= self.lr * gradients

    assert "The rate is self.rate" in check_optimizer(TGuessing).caveat


def test_a_torch_class_is_not_told_to_fuse():
    torch = pytest.importorskip("torch")
    assert "@fused" not in str(check_optimizer(torch.optim.SGD, only=["speed"]))
