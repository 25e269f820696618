"""The data sets that have a name: the shipped sample, and three that are fetched once."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..building import Examples, Settings, build
from ..columns import Column
from ..dataset import Dataset
from ..errors import DataError
from ..files import read_npz
from .archives import CIFAR_FILE, IDX_FILES, Arrays, read_cifar_set, read_idx_set
from .cache import cache_path, read_cache, write_cache

_MNIST_SHA256 = {
    "t10k-images-idx3-ubyte.gz": (
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"
    ),
    "t10k-labels-idx1-ubyte.gz": (
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"
    ),
    "train-images-idx3-ubyte.gz": (
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"
    ),
    "train-labels-idx1-ubyte.gz": (
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"
    ),
}
_FASHION_SHA256 = {
    "t10k-images-idx3-ubyte.gz": (
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"
    ),
    "t10k-labels-idx1-ubyte.gz": (
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"
    ),
    "train-images-idx3-ubyte.gz": (
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"
    ),
    "train-labels-idx1-ubyte.gz": (
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"
    ),
}
_CIFAR_SHA256 = {
    "data_batch_1.bin": "cee916563c9f80d84e3cc88e17fdc0941787f1244f00a67874d45b261883ada5",
    "data_batch_2.bin": "a591ca11fa1708a91ee40f54b3da4784ccd871ecf2137de63f51ada8b3fa57ed",
    "data_batch_3.bin": "bbe8596564c0f86427f876058170b84dac6670ddf06d79402899d93ceea26f67",
    "data_batch_4.bin": "014e562d6e23c72197cc727519169a60359f5eccd8945ad5a09d710285ff4e48",
    "data_batch_5.bin": "755304fc0b379caeae8c14f0dac912fbc7d6cd469eb67a1029a08a39453a9add",
    "test_batch.bin": "8e2eb146ae340b09e24670f29cabc6326dba54da8789dab6768acf480273f65b",
}


@dataclass(frozen=True)
class Source:
    site: str
    files: Sequence[str]
    read: Callable[[Path, Mapping[str, str]], Arrays]
    sha256: Mapping[str, str]
    class_names: Sequence[str]

    @property
    def urls(self) -> list[str]:
        return [self.site + name for name in self.files]


SOURCES = {
    "mnist": Source(
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        list(IDX_FILES.values()),
        read_idx_set,
        _MNIST_SHA256,
        "0123456789",
    ),
    "fashion_mnist": Source(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        list(IDX_FILES.values()),
        read_idx_set,
        _FASHION_SHA256,
        (
            *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
            *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
        ),
    ),
    "cifar10": Source(
        "https://www.cs.toronto.edu/~kriz/",
        [CIFAR_FILE],
        read_cifar_set,
        _CIFAR_SHA256,
        ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
    ),
}
SAMPLE = "mnist-sample"
SAMPLE_PATH = Path(__file__).with_name("mnist_sample.npz")
NAMES = (SAMPLE, *SOURCES)


def load_named(name: str, data_dir: Path | None, progress: bool, settings: Settings) -> Dataset:
    notes: list[str] = []
    if name == SAMPLE:
        arrays, classes = read_npz(SAMPLE_PATH), SOURCES["mnist"].class_names
    else:
        arrays, classes = _arrays(name, data_dir, progress, notes), SOURCES[name].class_names

    def examples(part: str) -> Examples:
        labels = Column("label", "exact", arrays[f"y_{part}"].astype(np.int64), tuple(classes))
        return Examples(arrays.pop(f"x_{part}"), labels)

    return build(name, examples("train"), examples("test"), settings, notes)


def _arrays(name: str, data_dir: Path | None, progress: bool, notes: list[str]) -> Arrays:
    if cache_path(name).is_file():
        try:
            return read_cache(name)
        except DataError:
            notes.append(f"The cached copy of {name} was damaged, so it was made again.")
    arrays = _from_folder(name, data_dir) if data_dir else _from_network(name, progress)
    try:
        write_cache(name, arrays)
    except OSError as error:
        notes.append(f"{name} could not be cached ({error}). Set VOPTIM_CACHE_DIR to mend that.")
    return arrays


def _from_folder(name: str, data_dir: Path) -> Arrays:
    source, folder = SOURCES[name], data_dir / name
    try:
        if missing := [file for file in source.files if not (folder / file).is_file()]:
            raise DataError(f"{folder / missing[0]} is not found.")
        return source.read(folder, source.sha256)
    except (DataError, OSError) as error:
        raise DataError(f"{error}\nPut these files in {folder}:{_url_lines(source)}") from error


def _from_network(name: str, progress: bool) -> Arrays:
    from .download import download

    source = SOURCES[name]
    try:
        with tempfile.TemporaryDirectory(prefix="voptim-") as folder:
            download(source.urls, Path(folder), progress=progress)
            return source.read(Path(folder), source.sha256)
    except (DataError, OSError) as error:
        raise DataError(
            f"{name} could not be downloaded: {error}\nTry again, or put these files in "
            f"DIR/{name} and pass --data-dir DIR (or set VOPTIM_DATA_DIR):{_url_lines(source)}"
        ) from error


def _url_lines(source: Source) -> str:
    return "".join(f"\n  {url}" for url in source.urls)
