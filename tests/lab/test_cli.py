import csv
import inspect
import io
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import warm
from click.testing import CliRunner
from custom_optimizer import TSignum
from processes import VOPTIM, posix, python, run, wait_until

from voptim.lab import Model, fit, predict
from voptim.lab.cli.commands import cli
from voptim.nets import Callback, read_checkpoint
from voptim.optim import builtin_optimizers

pytestmark = pytest.mark.usefixtures("blank_plots")

SIGNUM = "import numpy as np\nfrom voptim.optim import VOptimizer\n" + inspect.getsource(TSignum)
LABELS = np.array(["cat", "dog", "=1+1"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(SIGNUM)
    a, b = np.random.default_rng(0).uniform(0, 3, (2, 300)).round(3)
    rows = zip(a, b, LABELS[a.astype(int)], 1000 + 50 * a - 20 * b, strict=True)
    Path("pets.csv").write_text(
        "a,b,kind,price\n" + "".join("{},{},{},{}\n".format(*r) for r in rows)
    )
    return tmp_path


def voptim(line, status=0):
    result = CliRunner().invoke(cli, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


def test_the_default_comparison_runs_beside_a_users_data_py(folder):
    Path("data.py").write_text("raise SystemExit('the wrong data')")
    result = run([*VOPTIM, "compare"], folder)
    assert result.returncode == 0, result.stderr
    runs = results("results/compare-1")["runs"]
    assert [each["optimizer"] for each in runs] == ["sgd", "momentum", "rmsprop", "adam"]
    assert all(each["optimizer"] in result.stdout for each in runs)
    assert runs[-1]["history"]["test_accuracy"][19] > 0.88
    assert {"loss.png", "accuracy.png"} < {p.name for p in Path("results/compare-1").iterdir()}


@pytest.mark.parametrize(
    ("line", "heavy"),
    [("--help", {"numpy"}), ("compare --help", {"numba", "matplotlib", "pandas", "scipy"})],
)
def test_help_imports_nothing_heavy(folder, line, heavy):
    program = f"""
        import sys, voptim.lab.cli.commands as commands
        commands.cli({line.split()}, standalone_mode=False)
        print("loaded", *sys.modules)
    """
    assert not heavy & set(python(program, folder).rpartition("loaded")[2].split())


def test_help_shows_the_python_functions_defaults():
    shown = " ".join(voptim("compare --help").stdout.split())
    assert "--batch-size INTEGER Rows per step. [default: 64]" in shown
    assert "[default: sgd,momentum,rmsprop,adam]" in shown


def test_output_is_utf_8_whatever_the_streams_code_page(folder):
    Path("towns.csv").write_text("a,town\n" + "0.5,Łódź\n1.5,Kraków\n" * 20, "utf-8")
    voptim("train --data towns.csv --epochs 20 --learning-rate 0.1 --out towns")
    command, narrow = [*VOPTIM, "predict", "towns", "towns.csv"], {"PYTHONIOENCODING": "cp1252"}
    assert "Łódź".encode() in subprocess.check_output(command, env=os.environ | narrow)


def test_check_takes_the_checkers_own_keywords():
    line = "check mine.py:TSignum --against adam --horizon 300 --option momentum=0.5"
    report = voptim([*line.split(), "--expect-failure", "reference=signs, not m=v"]).stdout
    assert "signs, not m=v" in report
    assert "momentum=0.5" in report


def test_list_shows_every_optimizer():
    assert set(builtin_optimizers()) <= set(voptim("list").stdout.split())


def test_a_users_class_is_tuned_in_workers_and_each_run_gets_a_new_folder():
    line = "compare --data pets.csv --target kind --epochs 2 --optimizers mine.py:TSignum"
    voptim(line)
    voptim(f"{line} --tune --seeds 2 --search momentum=0.5,0.8 --budget 4 --workers 2")
    assert not results("results/compare-1").get("trials")
    trials = results("results/compare-2")["trials"]
    assert {trial["options"]["momentum"] for trial in trials} == {0.5, 0.8}


def test_an_edited_class_does_not_resume():
    line = "compare --data pets.csv --target kind --epochs 1 --optimizers mine.py:TSignum --resume"
    voptim(line)
    voptim(line)
    Path("mine.py").write_text(SIGNUM.replace("np.sign", "np.tanh"))
    assert "'code.signum'" in voptim(line, 2).stderr


def test_labels_come_back_as_text_with_columns_matched_by_name():
    voptim("train --data pets.csv --target kind --ignore price --hidden 16 --learning-rate 0.05")
    Path("new.csv").write_text("B ;A\n1,5;0,3\n1,5;1,5\n1,5;2,7\n")
    table = list(csv.reader(io.StringIO(voptim("predict results/train-1 new.csv").stdout)))
    assert [row[0] for row in table] == ["prediction", "cat", "dog", "'=1+1"]


def test_regression_comes_back_in_its_own_units():
    options = {"target": "price", "ignore": ["kind"], "learning_rate": 0.1, "epochs": 50}
    model = fit("pets.csv", "sgd", out="price", **options)
    Path("new.csv").write_text("a,b\n1,1\n2,0.5\n")
    assert model.predict("new.csv") == pytest.approx([1030, 1090], abs=0.01)
    np.testing.assert_array_equal(predict("price", "new.csv"), model.predict("new.csv"))


def test_a_fit_stopped_in_its_first_epoch_resumes():
    class Stop(Callback):
        def on_step(self, run):
            run.stop()

    assert fit("pets.csv", out="run", callbacks=[Stop()]).results is None
    resumed, whole = fit("pets.csv", out="run", resume=True), fit("pets.csv")
    np.testing.assert_array_equal(resumed.predict("pets.csv"), whole.predict("pets.csv"))


def test_a_users_activation_is_named_again_to_predict():
    parts = Path(__file__).parents[1] / "custom_parts.py"
    voptim(["train", "--data=pets.csv", "--hidden=4", f"--activation={parts}:Leaky", "--out=own"])
    assert "--custom" in voptim("predict own pets.csv", 2).stderr
    assert (
        len(voptim(["predict", "own", "pets.csv", f"--custom={parts}:Leaky"]).stdout.split()) == 301
    )


def test_more_epochs_carry_on_with_a_longer_schedule():
    line = "train --data pets.csv --target kind --schedule cosine --warmup 1 --out run --resume"
    voptim(f"{line} --epochs 3")
    before = results("run")["runs"][0]["history"]["train_loss"]
    voptim(f"{line} --epochs 6")
    after = results("run")["runs"][0]["history"]["train_loss"]
    assert after[:3] == before
    assert after[5] < after[3] < after[2]


def test_check_and_divergence_exit_with_1():
    voptim("check mine.py:TSignum --against adam --horizon 300", 1)
    line = "--data pets.csv --target price --learning-rate 1000"
    assert "diverged at step" in voptim(f"train {line} --optimizer sgd", 1).stderr
    assert "diverged" in voptim(f"compare {line}", 1).stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare --optimizers mine.py:TSignal", "Did you mean 'TSignum'"),
        ("compare --optimizers gone.py:TSignum", "no file 'gone.py'"),
        ("compare --optimizers broken.py:TSignum", "broken.py, line 10: NameError"),
        ("compare --hidden 100000000", "limit"),
        ("compare --hidden ten", "256,128"),
        ("compare --option beta1", "NAME=VALUE"),
        ("compare --tune --search epsilon=0..1", "above 0"),
        ("train --data pets.csv --target knid", "knid"),
        ("train --out pets.csv", "not a folder"),
        ("compare --search beta1=0.5,0.9", "needs --tune"),
        ("compare --workers 2 --scheduler x", "--workers is for this machine; with --scheduler"),
        ("train --patience 2 --validation 0", "set --validation 0.1"),
        ("train --test-file pets.csv", "--test-file does not apply"),
        ("predict nowhere pets.csv", "no checkpoint"),
    ],
)
def test_bad_input_gets_one_message(line, message):
    Path("broken.py").write_text(SIGNUM.replace("np.sign", "sign"))
    assert message in voptim(line, 2).stderr


@posix
@pytest.mark.usefixtures("one_thread")
def test_a_run_killed_at_twenty_moments_ends_as_an_unbroken_one(folder):
    """Each signal comes at a seeded time after a save: during steps, scoring or the next save."""
    line = "train --hidden 64 --dropout 0.2 --patience 200 --schedule cosine --epochs 100 --resume"
    rng, checkpoint = np.random.default_rng(0), Path("broken/checkpoint.npz")

    def stamp():
        return checkpoint.exists() and checkpoint.stat().st_mtime_ns

    for number in rng.permutation([signal.SIGKILL] * 10 + [signal.SIGINT, signal.SIGTERM] * 5):
        last = stamp()
        process = warm.voptim([*line.split(), "--out=broken"], folder)
        wait_until(lambda: stamp() != last or not process.is_alive())  # noqa: B023
        time.sleep(rng.uniform(0, 0.04))
        os.kill(process.pid, number)
        status, _, errors = process.finish()
        assert "Traceback" not in errors
        assert status == (-number if number == signal.SIGKILL else 130)
        Model.load("broken")
    voptim(f"{line} --out broken")
    voptim(f"{line} --out whole")
    broken, whole = (read_checkpoint(name) for name in ("broken", "whole"))
    for part in ("net", "optimizer", "history", "early_stopping"):
        np.testing.assert_equal(broken[part], whole[part])
    assert not list(Path("broken").glob(".*.part"))


@posix
def test_ctrl_c_stops_the_workers_and_resume_finishes(folder):
    line = "compare --optimizers adam --epochs 10 --tune --seeds 1 --workers 2 --resume --out"
    command = [*VOPTIM, *line.split(), "broken"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        wait_until(lambda: any(Path("broken").glob("jobs/*.json")))
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate()[1]
    assert (process.returncode, "Traceback" in errors, "Warning" in errors) == (130, False, False)
    voptim(f"{line} broken")
    voptim(f"{line} whole")
    assert results("broken")["runs"][0]["history"] == results("whole")["runs"][0]["history"]
