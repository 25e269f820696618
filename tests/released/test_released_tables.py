"""Models that release 0.1.0 fitted on tables read them as before, and train on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from released import make_tables as made

from voptim.data import Preprocessing
from voptim.lab import Results, fit


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(made.ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", made.FILES)
def test_preprocessing_gives_the_same_features(name):
    expected = json.loads(Path("expected.json").read_text())[name]
    fitted = Preprocessing.from_state_dict(expected["state"])
    for each in (fitted, Preprocessing.from_state_dict(fitted.state_dict())):
        assert np.array_equal(each.read(name, report=len), expected["x"])


@pytest.mark.filterwarnings("ignore:The run ended")
def test_a_run_with_the_old_defaults_and_an_id_column_goes_on():
    (before,) = Results.load("defaults").runs
    for more in ({}, {"epochs": 22}, {"epochs": 23}):
        (run,) = fit("pets.csv", out="defaults", resume=True, progress=False, **more).results.runs
        assert run["seconds"][:20] == before["seconds"]
        assert len(run["seconds"]) == more.get("epochs", 20)
