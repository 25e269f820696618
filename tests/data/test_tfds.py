import numpy as np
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


def test_a_set_is_prepared_and_read(capsys, monkeypatch, tmp_path):
    data = load("tfds:voptim_shades", scale=False, progress=False)
    assert capsys.readouterr() == ("", "")
    assert data.class_names == ("dark", "dim", "bright")
    assert data.x_train.shape == (15, 24) and len(data.x_test) == 6
    assert (data.x_train == 100 * data.y_train[:, None]).all()

    # Once prepared, a set needs none of its builder's code, and --data-dir may hold it.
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
