"""Write tables.zip. Run this with the Python of an installed release 0.1.0 (commit cc90100)."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from voptim.data import load
from voptim.lab import fit

ARCHIVE = Path(__file__).with_name("tables.zip")
# By file: the keywords that it was loaded with.
FILES = {
    "commas.csv": {"categorical": ["zone"]},
    "semicolons.csv": {},
    "no_header.csv": {"header": False},
    "book.xlsx": {},
    "indexed.parquet": {"target": "kind"},
}


def write_tables():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": range(1, 41),
            "mass": np.where(np.arange(40) == 7, np.nan, rng.normal(0, 3000, 40).round(2)),
            "dose": [0.3, 0.1 + 0.2] * 20,
            "zone": [1, 2, 30, 4] * 10,
            "city": ["Zürich", "new  york", "New York", "NA"] * 10,
            "born": pd.date_range("2024-01-01 06:00", periods=40, freq="31h"),
            "due": ["01/02/2024", "03/02/2024"] * 20,
            "tame": [True, False, False, True] * 10,
            "kind": ["cat", "dog"] * 20,
        }
    )
    frame.to_csv("commas.csv", index=False)
    frame.to_csv("semicolons.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    frame.to_csv("no_header.csv", index=False, header=False)
    frame.to_excel("book.xlsx", index=False)
    frame.set_index("id").to_parquet("indexed.parquet")
    frame.drop(columns=["dose", "due"]).to_csv("pets.csv", index=False)


def write_all():
    write_tables()
    expected = {}
    for name, options in FILES.items():
        fitted = load(name, **options).preprocessing
        expected[name] = {"state": fitted.state_dict(), "x": fitted.read(name, report=len)}
    Path("expected.json").write_text(json.dumps(expected, default=np.ndarray.tolist))
    fit("pets.csv", out="defaults", progress=False)
    for drawn in [*Path().glob("*/*.png"), *Path().glob("*/report.html")]:
        drawn.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_all()
        shutil.make_archive(str(ARCHIVE.with_suffix("")), "zip")
