"""Downloads through tensorflow-datasets.

They run in a child process, this file as a script. The library's threads cannot be stopped by
Ctrl-C, and its imports would stay in memory for the whole of training.
"""

import functools
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

SILENCE_SECONDS = 5.0  # To connect. Once connected, a host may pause for twice as long.


def download(urls: Sequence[str], folder: Path, *, progress: bool) -> None:
    """Put each file in `folder`, under its own name, or raise ConnectionError."""
    # -P keeps this file's neighbours from hiding other modules of the same names.
    command = [sys.executable, "-P", __file__, str(folder), str(SILENCE_SECONDS), *urls]
    child = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=None if progress else subprocess.DEVNULL,
        text=True,
        errors="replace",
    )
    if child.returncode:
        raise ConnectionError(child.stdout.strip() or f"exit status {child.returncode}")


@contextmanager
def impatient(seconds: float) -> Iterator[None]:
    """Left alone, the library waits for ever on a silent host and retries a dead one for minutes.

    It has no setting for either.
    """
    from tensorflow_datasets.core.download import downloader

    timed = functools.partial(downloader._open_with_requests, timeout=(seconds, 2 * seconds))
    with mock.patch.multiple(downloader, MAX_RETRIES=0, _open_with_requests=timed):
        yield


def _fetch(folder: Path, seconds: float, urls: list[str]) -> None:
    from tensorflow_datasets.core.download import DownloadManager

    # The manager checks each file against the SHA-256 that the library has on record.
    manager = DownloadManager(download_dir=folder / "incoming")
    with impatient(seconds):
        paths: Any = manager.download(urls)
    for url, path in zip(urls, paths, strict=True):
        Path(path).replace(folder / url.rpartition("/")[2])


if __name__ == "__main__":
    try:
        _fetch(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
    except KeyboardInterrupt:
        os._exit(130)
    except Exception as error:
        print(f"{type(error).__name__}: {error}".splitlines()[0], flush=True)
        os._exit(1)  # A plain exit would wait for the other downloads.
