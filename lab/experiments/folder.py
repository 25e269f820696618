"""An experiment's folder: held by one command at a time, and keeping each finished job."""

import contextlib
import hashlib
import itertools
import json
import urllib.parse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...nets import newest, read_checkpoint, replacing, sole_writer
from ..results import Config
from .continuation import require_continuation
from .jobs import Done, Job
from .notes import tell

FORMAT = 2  # Format 1 has no option names, no versions in jobs, and digests that miss most code.
_WRITTEN = (
    "experiment.json",
    "results.json",
    "checkpoint.npz",
    "report.html",
    "summary.csv",
    "tables.md",
    "tables.tex",
    "*.png",
)


def numbered_folder(kind: str, resume: bool) -> Path:
    """Make the next of results/KIND-1, results/KIND-2 and so on or, to resume, find the latest."""
    found = {path.name.removeprefix(f"{kind}-"): path for path in Path("results").glob(f"{kind}-*")}
    numbered = {int(suffix): path for suffix, path in found.items() if suffix.isdecimal()}
    # A command that was killed before it began leaves an empty folder.
    begun = [number for number, path in numbered.items() if any(path.glob("*"))]
    if resume and begun:
        return numbered[max(begun)]
    number = max(numbered, default=0)
    while True:
        path = Path("results", f"{kind}-{(number := number + 1)}")
        path.parent.mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError):  # Only one command can make it.
            path.mkdir(parents=True)
            return path


class Folder:
    """Refuses to be the folder of two different experiments."""

    def __init__(self, path: str | Path, resume: bool) -> None:
        self.path, self.resume = Path(path).expanduser(), resume
        self._experiment, self._jobs = self.path / "experiment.json", self.path / "jobs"
        self._spare = self.path / ".experiment.json"  # Without it, no job here can be trusted.
        self.model_checkpoint = self.path / "checkpoint.npz"
        self._option_names: dict[str, list[str]] = {}
        if self.path.is_file():
            raise NotADirectoryError(f"{self.path} is a file, not a folder")
        self._require_free()

    @contextlib.contextmanager
    def claim(self, config: Config, option_names: Mapping[str, list[str]]) -> Iterator[None]:
        """Hold the folder, and record the experiment or require it to be the one on record.

        `option_names` are by label. A job is known by the options that its class had when the
        folder was made, so it is still found after the class has gained others.
        """
        with sole_writer(self._experiment):
            self._require_free()
            self._option_names = dict(option_names)
            if saved := self._on_record():
                self._carry_on(saved, json.loads(json.dumps(config)))
            for draft in [*self.path.glob(".*.part"), *self._jobs.glob(".*.part")]:
                draft.unlink()  # Of a command that was killed.
            for path in (self._experiment, self._spare):
                _write(path, {"config": config, "option_names": self._option_names})
            yield

    def part(self, name: str) -> Folder:
        """That of one experiment in a suite or a sweep."""
        name = urllib.parse.quote(name, safe="=")
        if len(name) > 50:  # Windows allows 260 characters for a whole path.
            name = f"{name[:41]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        return Folder(self.path / "parts" / name, self.resume)

    def recorded_config(self) -> Config | None:
        """That of the experiment to be resumed, if there is one."""
        return saved["config"] if (saved := self._on_record()) else None

    def finished(self, job: Job) -> Done | None:
        path = self._file(job, "json")
        saved = _read(path, "delete it and resume again") if path.exists() else {}
        if saved.get("epochs") != job.recipe.epochs:
            return None
        return Done(saved["record"], saved.get("versions", {"voptim": "0.1.0"}))

    def finish(self, job: Job, done: Done) -> None:
        _write(self._file(job, "json"), {"epochs": job.recipe.epochs, **done._asdict()})

    def checkpoint(self, job: Job) -> Path:
        return self._file(job, "npz").absolute()

    def _file(self, job: Job, suffix: str) -> Path:
        return self._jobs / f"{job.key_in_folder(self._option_names[job.spec.label])}.{suffix}"

    def _require_free(self) -> None:
        resumable = self._experiment.exists() or self._spare.exists()
        patterns = (*_WRITTEN, "jobs/[!.]*")
        taken = any(itertools.chain.from_iterable(map(self.path.glob, patterns)))
        if taken and not (self.resume and resumable):
            advice = "add `resume` to carry it on, or " if resumable else ""
            raise FileExistsError(
                f"{self.path} already holds results: {advice}choose another `out`"
            )

    def _on_record(self) -> dict[str, Any] | None:
        copies = [path for path in (self._experiment, self._spare) if path.exists()]
        if not (self.resume and copies):
            return None
        advice = "restore it from a backup, or start again with another `out`"
        with contextlib.suppress(_Damaged):
            return _read(copies[0], advice)
        return _read(copies[-1], advice)

    def _carry_on(self, saved: Mapping[str, Any], config: Mapping[str, Any]) -> None:
        is_old = saved["format"] == 1
        before = saved["config"] | ({"code": config.get("code", {})} if is_old else {})
        try:
            require_continuation(before, config)
        except ValueError as error:
            raise ValueError(f"cannot resume {self.path}: {error}") from None
        self._option_names |= self._upgrade(config) if is_old else saved["option_names"]

    def _upgrade(self, config: Mapping[str, Any]) -> dict[str, list[str]]:
        """Take over a folder in format 1, and return its option names."""
        if config["code"]:  # Such jobs have new keys, so the old ones stay but are not found.
            note = "did not record all of your own code, so the runs that use it start again"
            tell(f"The voptim that made {self.path} {note}.")
            if self.model_checkpoint.exists():
                self.model_checkpoint.replace(self.path / "checkpoint-format-1.npz")
        by_class = {}
        for path in self._jobs.glob("*.npz"):
            saved = read_checkpoint(path)
            by_class[saved["settings"]["optimizer"]] = list(saved["first_options"])
        for path in self._jobs.glob("*.json"):
            record = _read(path, "delete it and resume again")["record"]
            by_class[config["classes"][record["optimizer"]]] = list(record["options"])
        return {label: by_class[cls] for label, cls in config["classes"].items() if cls in by_class}


def open_folder(out: str | Path | None, resume: bool) -> Folder | None:
    if resume and out is None:
        raise ValueError("`resume` needs the folder of the run: give `out`")
    return None if out is None else Folder(out, resume)


def holding(folder: Folder | None, config: Config) -> contextlib.AbstractContextManager[None]:
    """Claim the folder of a suite or a sweep, which has no jobs of its own."""
    return folder.claim(config, {}) if folder else contextlib.nullcontext()


class _Damaged(ValueError):
    pass


def _write(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps({"format": FORMAT, **content}, allow_nan=False).encode())


def _read(path: Path, advice: str) -> dict[str, Any]:
    try:
        content = json.loads((path := newest(path)).read_bytes())
    except ValueError as error:
        raise _Damaged(f"{path} is damaged ({error}): {advice}") from None
    if not isinstance(content, dict) or content.get("format") not in range(1, FORMAT + 1):
        raise ValueError(f"{path} is not in a format that this voptim reads, 1 to {FORMAT}")
    return content
