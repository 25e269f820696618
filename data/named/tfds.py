"""`tfds:NAME`: any classification set of tensorflow-datasets."""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..building import Examples, Settings, build
from ..columns import Column
from ..dataset import Dataset
from ..errors import DataError, listed
from ..limits import require_memory
from .cache import cache_folder

# name/config:version. A "namespace:name" would send the library to a remote index of code.
_NAME = re.compile(r"(\w+)(/[\w.-]+)?(:\d+\.[\d*]+\.[\d*]+)?")


def load_tfds(name: str, data_dir: Path | None, progress: bool, settings: Settings) -> Dataset:
    with _explaining(name):
        builder = _builder(name, data_dir)
        x_key, y_key, classes = _supervised(name, builder.info)
        if not builder.is_prepared():
            _prepare(builder, data_dir, progress)
        splits = builder.info.splits
        if "train" not in splits:
            raise DataError(f"tfds:{name} has no train split, only {listed(list(splits))}.")

        def examples(split: str) -> Examples:
            x, y = _read(builder, split, x_key, y_key, name, progress)
            return Examples(x, Column(y_key, "exact", y, classes))

        train, test, notes = examples("train"), None, []
        # Some sets keep their test labels secret, as -1.
        for split in (split for split in ("test", "validation") if split in splits):
            if not (candidate := examples(split)).y.empty.all():
                test = candidate
                notes.append(f"The test rows are the split {split!r}.")
                break
    return build(f"tfds:{name}", train, test, settings, notes)


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except Exception as error:  # Each builder is its own code, with its own errors.
        # The library wraps the ImportError in errors of other types.
        if "No module named 'tensorflow'" in str(error):
            problem = "needs TensorFlow to be prepared: pip install 'voptim[tensorflow]'"
        elif isinstance(error, ImportError):
            problem = f"needs another package: {error}"
        else:
            problem = (
                f"could not be loaded: {type(error).__name__}: {error}\nOffline, put its original "
                f"files in DIR/{re.split('[/:]', name)[0]} and pass DIR as `data_dir`."
            )
        raise DataError(f"tfds:{name} {problem}") from error


def _builder(name: str, data_dir: Path | None) -> Any:
    """Prefer a set that is already prepared: in `data_dir`, or in the library's own folder."""
    from tensorflow_datasets.core import constants, naming, read_only_builder, registered

    if not (match := _NAME.fullmatch(name)):
        raise DataError(f"{name!r} is not of the form NAME, NAME/CONFIG or NAME:1.0.0.")
    ours = cache_folder() / "tfds"
    for folder in filter(None, (data_dir, ours, constants.DATA_DIR)):
        with suppress(registered.DatasetNotFoundError):
            return read_only_builder.builder_from_files(name, data_dir=folder)
    # tfds.builder would look an unknown name up on the network.
    try:
        builder_class = registered.imported_builder_cls(match[1])
    except registered.DatasetNotFoundError as error:
        raise DataError(f"tensorflow-datasets has no data set {match[1]!r}.") from error
    _, options = naming.parse_builder_name_kwargs(name)
    # Of the formats that need no TensorFlow, only Parquet can be written on every system.
    return builder_class(data_dir=ours, file_format="parquet", **options)  # pyright: ignore


def _supervised(name: str, info: Any) -> tuple[str, str, tuple[str, ...]]:
    """The keys of the input and the label, and the class names."""
    from tensorflow_datasets.core import features

    keys = info.supervised_keys or ("image", "label")
    x, y = (
        info.features[k] if isinstance(k, str) and k in info.features else None for k in keys[:2]
    )
    if not isinstance(y, features.ClassLabel):
        raise DataError(f"tfds:{name} is not a classification set: it has no class label.")
    is_array = isinstance(x, features.Image | features.Tensor)
    if not is_array or np.dtype(info.features[keys[0]].np_dtype).kind in "OSU":
        raise DataError(f"The input of tfds:{name} is not one image or array of numbers.")
    uses = Counter(y.names)
    classes = (label if uses[label] == 1 else f"{label} ({i})" for i, label in enumerate(y.names))
    return keys[0], keys[1], tuple(classes)


def _prepare(builder: Any, data_dir: Path | None, progress: bool) -> None:
    from tensorflow_datasets.core.download import DownloadConfig

    from .download import downloading

    # A folder for each set: MNIST and its imitators give their files the same names.
    manual_dir = data_dir / builder.name if data_dir else None
    config = DownloadConfig(manual_dir=manual_dir, try_download_gcs=False)
    with downloading(progress, offline=bool(data_dir)):
        builder.download_and_prepare(download_config=config)


def _read(
    builder: Any, split: str, x_key: str, y_key: str, name: str, progress: bool
) -> tuple[np.ndarray, np.ndarray]:
    from tqdm import tqdm

    rows = builder.info.splits[split].num_examples
    first = np.asarray(next(_examples(builder, split))[x_key])
    require_memory(rows * (first.nbytes + 4 * first.size), f"tfds:{name}")
    x, y = np.empty((rows, *first.shape), first.dtype), np.empty(rows, np.int64)
    examples = tqdm(_examples(builder, split), name, rows, False, disable=not progress or None)
    for row, example in zip(range(rows), examples, strict=True):
        if np.shape(example[x_key]) != first.shape:
            raise DataError(
                f"The examples of tfds:{name} differ in size ({first.shape}, "
                f"{np.shape(example[x_key])}), and a dense net needs one."
            )
        x[row], y[row] = example[x_key], example[y_key]
    return x, y


def _examples(builder: Any, split: str) -> Iterator[Any]:
    if builder.info.file_format and builder.info.file_format.value != "tfrecord":
        yield from builder.as_data_source(split)
        return
    # The library reads its default format only through TensorFlow. A record is its length and
    # its bytes, each followed by a checksum.
    for path in builder.info.splits[split].filepaths:
        with path.open("rb") as file:
            while start := file.read(12):
                length, _ = struct.unpack("<QI", start)
                yield builder.info.features.deserialize_example_np(file.read(length + 4)[:-4])
