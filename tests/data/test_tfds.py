import http.server
import json
import signal
import struct
import threading

import numpy as np
import pyarrow.parquet
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from voptim.data import DataError, load
from voptim.data.named import cache


class VoptimShades(tfds.core.GeneratorBasedBuilder):
    """Flat images, whose shade is 100 times their label."""

    VERSION = tfds.core.Version("1.0.0")
    label = tfds.features.ClassLabel(names=["dark", "dim", "bright"])
    secret_test = False

    def _info(self):
        features = {"image": tfds.features.Image(shape=(None, 4, 3)), "label": self.label}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        return {
            "train": self._generate_examples(15, False),
            "test": self._generate_examples(6, self.secret_test),
        }

    def _generate_examples(self, count, secret):
        for i in range(count):
            image = Image.new("RGB", self.size(i), (i % 3 * 100,) * 3)
            yield i, {"image": image, "label": -1 if secret else i % 3}

    def size(self, index):
        return 4, 2


class VoptimSecret(VoptimShades):
    secret_test = True


class VoptimRagged(VoptimShades):
    def size(self, index):
        return 4, 2 + index


class VoptimUnlabelled(VoptimShades):
    label = np.float32


class VoptimNeedsTensorflow(VoptimShades):
    def _split_generators(self, dl_manager):
        raise RuntimeError("Error while extracting: No module named 'tensorflow'")


class VoptimRemote(VoptimShades):
    url = None

    def _split_generators(self, dl_manager):
        assert dl_manager.download(self.url).read_bytes() == b"archive"
        return super()._split_generators(dl_manager)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(200)
        self.send_header("Content-Length", "7")
        self.end_headers()
        if self.server.interrupts:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            self.server.finished.wait(10)
        else:
            self.wfile.write(b"archive")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.interrupts, server.finished = 0, False, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(VoptimRemote, "url", f"http://127.0.0.1:{server.server_port}/a.zip")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.finished.set()
        server.shutdown()


def test_a_data_dir_keeps_a_set_off_the_network(server, tmp_path):
    with pytest.raises(DataError, match=r"(?s)a\.zip is not in `data_dir`.*DIR/voptim_remote"):
        load("tfds:voptim_remote", data_dir=tmp_path)
    assert server.requests == 0
    assert len(load("tfds:voptim_remote").x_train) == 15 and server.requests == 1


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_leaves_no_download_running(server):
    server.interrupts, before = True, set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        load("tfds:voptim_remote")
    assert not [thread for thread in set(threading.enumerate()) - before if not thread.daemon]


def test_a_set_prepared_as_tfrecord(tmp_path):
    expected = load("tfds:voptim_shades")
    (cache.cache_folder() / "tfds").rename(tmp_path / "prepared")
    (info,) = tmp_path.glob("prepared/*/*/dataset_info.json")
    info.write_text(json.dumps(json.loads(info.read_text()) | {"fileFormat": "tfrecord"}))
    for shard in list(info.parent.glob("*.parquet-*")):
        with shard.open("rb") as file:  # Windows cannot delete it until it is closed.
            records = pyarrow.parquet.read_table(file).column(0).to_pylist()
        content = b"".join(struct.pack("<QI", len(r), 0) + r + bytes(4) for r in records)
        shard.unlink()
        (path := shard.with_name(shard.name.replace("parquet", "tfrecord"))).write_bytes(content)
    data = load("tfds:voptim_shades", data_dir=tmp_path / "prepared")
    assert data.fingerprint == expected.fingerprint
    path.write_bytes(b"")
    with pytest.raises(DataError, match="could not be loaded") as caught:
        load("tfds:voptim_shades", data_dir=tmp_path / "prepared")
    assert "delete" not in str(caught.value).lower()


def test_a_set_is_prepared_and_read(capsys, monkeypatch, tmp_path):
    data = load("tfds:voptim_shades", scale=False, progress=False)
    assert capsys.readouterr() == ("", "")
    assert data.class_names == ("dark", "dim", "bright")
    assert data.x_train.shape == (15, 24) and len(data.x_test) == 6
    assert (data.x_train == 100 * data.y_train[:, None]).all()

    # Once prepared, a set needs none of its builder's code, and data_dir may hold it.
    monkeypatch.setattr(VoptimShades, "_split_generators", None)
    (cache.cache_folder() / "tfds").rename(tmp_path / "prepared")
    again = load("tfds:voptim_shades:1.0.0", scale=False, data_dir=tmp_path / "prepared")
    assert again.fingerprint == data.fingerprint


def test_secret_test_labels_are_not_used():
    data = load("tfds:voptim_secret")
    assert len(data.x_train) == 12 and sorted(data.y_test) == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("voptim_ragged", "differ in size"),
        ("voptim_unlabelled", "not a classification set"),
        ("voptim_needs_tensorflow", r"voptim\[tensorflow\]"),
        ("voptim_absent", "no data set 'voptim_absent'"),
        ("community:voptim", "not of the form"),
    ],
)
def test_refusals(name, message):
    with pytest.raises(DataError, match=message):
        load(f"tfds:{name}")
