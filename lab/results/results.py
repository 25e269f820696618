"""`Results`: what an experiment found, and its files."""

import io
import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ...data import write_predictions
from ...nets.files import replacing
from ..reports.tables import tables
from .ranking import Row, rank

FORMAT = 1
FILE_NAME = "results.json"
_PARTS = {
    "config": dict,
    "versions": dict,
    "runs": list,
    "baselines": list,
    "trials": list,
    "search": dict,
}
_CONFIG = {"optimizers": list, "task": str, "rows": dict, "seeds": int, "tune": bool}
_RUN = {
    "optimizer": str,
    "seed": int,
    "learning_rate": int | float,
    "options": dict,
    "diverged": str | None,
    "history": dict,
    "seconds": list,
}


@dataclass(repr=False)
class Results:
    """`runs` are the final runs. Tuning adds its `trials`, and `baselines` at untuned settings."""

    config: dict[str, Any]
    versions: dict[str, str]
    runs: list[dict[str, Any]]
    baselines: list[dict[str, Any]] = field(default_factory=list)
    trials: list[dict[str, Any]] = field(default_factory=list)
    search: dict[str, dict[str, Any]] = field(default_factory=dict)
    folder: Path | None = field(default=None, compare=False)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a results.json, or the one in a folder."""
        path = Path(path).expanduser()
        path = path / FILE_NAME if path.is_dir() else path
        if not path.is_file():
            raise FileNotFoundError(f"there are no results at {path}")
        try:
            content = json.loads(path.read_bytes())
            _require(content, {"format": int})
            if content["format"] == FORMAT:
                content = {"baselines": [], "trials": [], "search": {}} | content
                _check(content)
                return cls(**{name: content[name] for name in _PARTS}, folder=path.parent)
        except ValueError as error:
            raise ValueError(f"{path} is damaged, or is not voptim's results: {error}") from None
        raise ValueError(f"{path} is in format {content['format']}; this voptim reads {FORMAT}")

    def save(self, folder: str | Path) -> None:
        """Write results.json, then the CSV, the plots and the report, replacing earlier ones."""
        folder = Path(folder).expanduser()

        def write(name: str, content: bytes) -> None:
            with replacing(folder / name) as file:
                file.write(content)

        stored = {"format": FORMAT} | {name: getattr(self, name) for name in _PARTS}
        write(FILE_NAME, json.dumps(stored, allow_nan=False).encode())
        self.folder = folder
        write("summary.csv", self._csv().encode(errors="replace"))

        from ..reports.plots import pictures
        from ..reports.report import page

        drawn = pictures(self)
        for picture in drawn:
            write(picture.file_name, picture.png)
        write("report.html", page(self, drawn).encode(errors="replace"))

    def summary(self) -> list[Row]:
        """One dict for each optimizer, best first: the rows of summary.csv."""
        return rank(self)

    @property
    def split(self) -> str:
        """The rows that the ranking is judged on: the test set, if there is one."""
        return next((s for s in ("test", "validation") if self.config["rows"].get(s)), "train")

    @property
    def is_plain(self) -> bool:
        """One seed and no search, as in the lab."""
        return self.config["seeds"] == 1 and not self.config["tune"]

    def __str__(self) -> str:
        return "\n\n".join(map(str, tables(self)))

    def __repr__(self) -> str:
        return f"<Results of {len(self.runs)} runs: {', '.join(self.config['optimizers'])}>"

    def _repr_html_(self) -> str:
        from ..reports.plots import pictures
        from ..reports.report import fragment

        return fragment(self, pictures(self))

    def _csv(self) -> str:
        rows, text = self.summary(), io.StringIO()
        write_predictions(
            text, {key: ["" if r[key] is None else str(r[key]) for r in rows] for key in rows[0]}
        )
        return text.getvalue()


def _require(content: Any, kinds: dict[str, Any]) -> None:
    for name, kind in kinds.items():
        if not isinstance(content, dict) or not isinstance(content.get(name, ...), kind):
            raise ValueError(f"{name!r} is missing or of the wrong type")


def _check(content: dict[str, Any]) -> None:
    _require(content, _PARTS)
    _require(content["config"], _CONFIG)
    labels = content["config"]["optimizers"]
    if not labels or not all(isinstance(label, str) for label in labels):
        raise ValueError("'optimizers' must be a list of names")
    for run in content["runs"] + content["baselines"] + content["trials"]:
        _require(run, _RUN)
        epochs, name = len(run["seconds"]), run["optimizer"]
        if name not in labels:
            raise ValueError(f"{name!r} has a run but is not among the optimizers")
        for values in [run["seconds"], *run["history"].values()]:
            if not (
                isinstance(values, list) and len(values) == epochs and all(map(_finite, values))
            ):
                raise ValueError(f"a run of {name!r} lacks a finite number for each epoch")
        if not run["diverged"]:
            _require(run["history"], {"train_loss": list, "steps": list})
            if not epochs or run.get("best_epoch") not in (None, *range(1, epochs + 1)):
                raise ValueError(f"a run of {name!r} lacks the epoch to report")


def _finite(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
