"""An experiment's folder: claimed once, and holding each finished job."""

import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...nets.files import replacing
from ...optim.core import require_same

FORMAT = 1
_WRITTEN = (
    "experiment.json",
    "results.json",
    "checkpoint.npz",
    "report.html",
    "summary.csv",
    "*.png",
)


def numbered_folder(kind: str, resume: bool) -> Path:
    """The first free one of results/KIND-1, results/KIND-2 and so on or, to resume, the latest."""
    suffixes = (path.name.removeprefix(f"{kind}-") for path in Path("results").glob(f"{kind}-*"))
    latest = max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=0)
    return Path("results", f"{kind}-{latest if resume and latest else latest + 1}")


class Folder:
    """Refuses to be the folder of two different experiments."""

    def __init__(self, path: str | Path, resume: bool) -> None:
        self.path, self.resume = Path(path).expanduser(), resume
        self._experiment, self._jobs = self.path / "experiment.json", self.path / "jobs"
        if self.path.is_file():
            raise NotADirectoryError(f"{self.path} is a file, not a folder")
        taken = any(itertools.chain.from_iterable(map(self.path.glob, _WRITTEN)))
        if taken and not (resume and self._experiment.exists()):
            raise self._taken()

    def claim(self, config: Mapping[str, Any]) -> None:
        """Record the experiment or, when resuming, require it to be the one on record."""
        config = json.loads(json.dumps(config))
        try:
            self._jobs.mkdir(parents=True, exist_ok=self.resume)  # Only one process can win this.
        except FileExistsError:
            raise self._taken() from None
        if self._experiment.exists():
            saved = self._read(self._experiment)["config"]
            # A data file may move, and a run may grow longer.
            free = {"data": config["data"], "epochs": max(saved["epochs"], config["epochs"])}
            try:
                require_same("the setting", _flat(saved | free), _flat(config))
            except ValueError as error:
                hint = " (the data differ)" * (
                    "'fingerprint'" in str(error) or "'rows." in str(error)
                )
                raise ValueError(f"cannot resume {self.path}: {error}{hint}") from None
        self._write(self._experiment, {"config": config})

    def finished(self, key: str, epochs: int) -> dict[str, Any] | None:
        path = self._jobs / f"{key}.json"
        saved = self._read(path) if path.exists() else {}
        return saved["record"] if saved.get("epochs") == epochs else None

    def finish(self, key: str, epochs: int, record: Mapping[str, Any]) -> None:
        self._write(self._jobs / f"{key}.json", {"epochs": epochs, "record": record})

    def checkpoint(self, key: str) -> Path:
        return self._jobs.absolute() / f"{key}.npz"

    def _taken(self) -> FileExistsError:
        advice = "add --resume to carry it on, or " * self._experiment.exists()
        return FileExistsError(f"{self.path} already holds results: {advice}choose another --out")

    def _write(self, path: Path, content: Mapping[str, Any]) -> None:
        with replacing(path) as file:
            file.write(json.dumps({"format": FORMAT, **content}, allow_nan=False).encode())

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise ValueError(f"{path} is damaged ({error}): delete it and resume again") from None
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise ValueError(f"{path} is not in format {FORMAT}, which this voptim reads")
        return content


def open_folder(out: str | Path | None, resume: bool) -> Folder | None:
    if resume and out is None:
        raise ValueError("resume needs the folder of the run: give `out`")
    return None if out is None else Folder(out, resume)


def _flat(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"net": {"bias": True}} as {"net.bias": True}, so that a difference has a precise name."""
    flat = {}
    for name, value in nested.items():
        is_nested = isinstance(value, dict)
        flat |= _flat(value, f"{prefix}{name}.") if is_nested else {prefix + name: value}
    return flat
