import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voptim.data import DataError, Preprocessing, from_arrays, load

RNG = np.random.default_rng(0)
X = RNG.normal(5, 3, (60, 4))
LABELS = np.tile([1, 2, 7], 20)
IMAGES = RNG.integers(0, 256, (60, 4, 5, 3), np.uint8)


def test_import_is_light():
    code = (
        "import sys, numpy.random; before = set(sys.modules); import voptim.data\n"
        "print({name.split('.')[0] for name in set(sys.modules) - before}"
        " - sys.stdlib_module_names - {'voptim', 'numpy'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "labels", [[1, 2, 7], ["cat", "dog", "Dog"], [True, False], [-1, 2**60 + 1]]
)
def test_labels_are_mapped_and_come_back(labels):
    y = np.tile(labels, 60 // len(labels))
    data = from_arrays(X, y, X[:6], y[:6])
    assert data.task == "classification" and data.outputs == len(labels)
    assert data.class_names == tuple(map(str, sorted(labels)))
    assert data.y_train.dtype == np.int64 and set(data.y_train) == set(range(len(labels)))
    assert data.preprocessing.decode(np.eye(data.outputs)[data.y_test]).tolist() == y[:6].tolist()


def test_a_test_set_with_fewer_classes_keeps_the_mapping():
    assert from_arrays(X, LABELS, X[:2], [7, 2]).y_test.tolist() == [2, 1]


def test_a_new_class_in_the_test_set_is_reported():
    with pytest.raises(DataError, match=r"lacks: 9 \(first: row 2\)"):
        from_arrays(X, LABELS, X[:2], [7, 9])


@pytest.mark.parametrize(
    ("y", "task", "outputs"),
    [
        (X[:, 0], "regression", 1),
        (X[:, :2], "regression", 2),
        (LABELS[:, None], "classification", 3),
        (LABELS.astype(float), "classification", 3),
        (np.eye(3)[LABELS % 3], "classification", 2),
        (np.arange(60) % 30, "classification", 30),
        (np.arange(60) % 30 * 7, "regression", 1),
    ],
)
def test_the_task_is_chosen_and_shown(y, task, outputs):
    data = from_arrays(X, y)
    assert (data.task, data.outputs) == (task, outputs)
    assert f"The task is {task}" in data.notes[0]


def test_the_task_can_be_overridden():
    assert from_arrays(X, LABELS, task="regression").y_train.shape == (48, 1)
    assert from_arrays(X, LABELS / 2, task="classification").class_names == ("0.5", "1", "3.5")


def test_scales_come_from_the_training_rows_alone():
    y = X.sum(axis=1)
    options = {"validation": 0.25, "dtype": np.float64}
    raw, data = (from_arrays(X, y, scale=scale, **options) for scale in (False, True))
    assert [len(x) for x in (data.x_train, data.x_validation, data.x_test)] == [36, 12, 12]
    assert sorted(np.concatenate([raw.y_train, raw.y_validation, raw.y_test])[:, 0]) == sorted(y)
    for axis in "xy":
        train = getattr(raw, f"{axis}_train")
        for name in (f"{axis}_train", f"{axis}_validation", f"{axis}_test"):
            expected = (getattr(raw, name) - train.mean(axis=0)) / train.std(axis=0)
            np.testing.assert_allclose(getattr(data, name), expected, atol=1e-12)
    np.testing.assert_allclose(data.preprocessing.decode(data.y_test), raw.y_test[:, 0])


def test_scales_of_a_long_sorted_array_with_gaps():
    x = np.sort(np.random.default_rng(1).normal(1e9, 1, (200_000, 4)), axis=0)
    x[:100_000, 1] = np.nan
    x[:, 2] = 0.1
    x[:90_000, 2] = np.nan
    data = from_arrays(x, np.arange(len(x)) % 2, test_fraction=0)
    x -= x[-1]
    expected = np.nan_to_num(x - np.nanmean(x, axis=0)) / np.fmax(np.nanstd(x, axis=0), 1e-9)
    np.testing.assert_allclose(data.x_train, expected, atol=1e-5)
    assert "190,000 NaN values filled with the training mean." in data.notes


def test_a_column_with_no_spread_gives_finite_features():
    data = from_arrays(np.full((60, 1), 0.1), LABELS, [[0.6]], [1])
    assert not data.x_train.any() and data.x_test[0, 0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    "dose", [np.array([0.3, 0.1 + 0.2]), np.float32([0.3, 0.30000003]), np.array([3e8, 3e8])]
)
def test_rounding_noise_is_no_spread(dose):
    x = np.tile(dose, 30)[:, None]
    assert 0 < from_arrays(x, LABELS, x[:1] * 1.03, [1]).x_test[0, 0] < 0.031


def test_a_value_far_from_the_training_rows_is_reported():
    x = np.tile([0, 0.1 + 0.2 - 0.3], 30)[:, None]
    with pytest.warns(UserWarning, match="Data row 2 holds a value far beyond"):
        from_arrays(x, LABELS).preprocessing.transform([[0], [0.01]])


def test_images_lose_the_mean_of_each_pixel():
    data = from_arrays(IMAGES[:51], LABELS[:51], IMAGES[51:], LABELS[51:])
    pixels = IMAGES.reshape(60, -1) / 255
    np.testing.assert_allclose(data.x_test, pixels[51:] - pixels[:51].mean(axis=0), atol=1e-6)
    assert data.x_train.flags.c_contiguous and data.x_train.dtype == np.float32
    with pytest.raises(DataError, match=r"shape \(4, 5, 3\)"):
        data.preprocessing.transform(IMAGES.transpose(0, 3, 1, 2))


def test_the_callers_arrays_are_untouched():
    x, y = np.asfortranarray(X), X[:, 0].copy()
    data = from_arrays(x, y, test_fraction=0)
    assert np.array_equal(x, X) and np.array_equal(y, X[:, 0])
    assert data.x_train.flags.c_contiguous and data.x_test.shape == (0, 4)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, ""])
def test_rows_without_a_target_are_counted(gap):
    y = ["a", "b"] * 30
    y[4] = gap
    data = from_arrays(X, pd.Series(y, dtype=object), test_fraction=0)
    assert len(data.x_train) == 59 and "Left out 1 row with no 'y' (first: row 5)." in data.notes


def test_a_list_of_words_and_nan_has_no_class_called_nan():
    assert from_arrays(X, ["a", "b", np.nan] * 20).class_names == ("a", "b")


def test_a_data_frame_goes_by_name():
    frame = pd.DataFrame({"size": X[:, 0], "colour": ["red", "blue"] * 30}, index=range(100, 160))
    data = from_arrays(frame, LABELS, frame[["colour", "size"]], LABELS, scale=False)
    assert np.array_equal(data.x_train, data.x_test)
    assert data.preprocessing.transform([[2.0, "RED"]]).tolist() == [[2, 0, 1]]
    assert data.preprocessing.transform({"Colour": ["blue"], "Size": [3]}).tolist() == [[3, 1, 0]]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, LABELS[1:]), {}, "60 examples but 59"),
        ((X, LABELS, X), {}, "both x_test and y_test"),
        ((X, LABELS, X[:, 1:], LABELS), {}, "shape"),
        ((X, np.ones(60)), {"task": "classification"}, "nothing to learn"),
        ((X, np.arange(60)), {}, "like an ID"),
        ((X, np.arange(60).astype(str)), {}, "like an ID"),
        ((X, LABELS.astype(str)), {"task": "regression"}, "needs numbers"),
        ((X, np.full(60, np.nan)), {}, "empty in every row"),
        ((X, X), {"task": "classification"}, "one label per row"),
        ((X, X, X, X[:, :2]), {}, "different numbers of values"),
        ((X, np.full(60, np.inf)), {}, "infinite in row 1"),
        ((X * np.inf, LABELS), {}, "Row 1, feature 1 is infinite"),
        ((X * 1e200, LABELS), {}, "too large to standardise"),
        ((X, LABELS, X * 1e60, LABELS), {}, "too large for float32"),
        ((X * 1j, LABELS), {}, "real numbers"),
        (([[1], [1, 2]], [0, 1]), {}, "same shape"),
        ((X[:0], LABELS[:0]), {}, "no rows"),
        ((X[:, :0], LABELS), {}, "no column"),
        ((X, LABELS), {"task": "ranking"}, "`task` must be"),
        ((X, LABELS), {"validation": 1}, "`validation` must be"),
        ((X, LABELS), {"seed": -1}, "`seed` must be"),
        ((X, LABELS), {"dtype": np.float16}, "float32 or float64"),
    ],
)
def test_bad_arrays(arguments, options, message):
    with pytest.raises(DataError, match=message):
        from_arrays(*arguments, **options)


def test_the_fingerprint_follows_the_content():
    data, changed = from_arrays(X, LABELS), X.copy()
    changed[30, 2] += 1e-3
    assert from_arrays(X.copy(), LABELS, name="other").fingerprint == data.fingerprint
    assert pickle.loads(pickle.dumps(data)).fingerprint == data.fingerprint
    others = [from_arrays(changed, LABELS), from_arrays(X, LABELS + 1)]
    others += [from_arrays(X, LABELS, **option) for option in ({"seed": 1}, {"validation": 0.1})]
    assert len({other.fingerprint for other in [data, *others]}) == 5


@pytest.mark.parametrize("name", ["x_train", "y_train", "x_test", "y_validation"])
def test_the_fingerprint_notices_a_change_in_place(name):
    data = from_arrays(X, LABELS, validation=0.2)
    before, array = data.fingerprint, getattr(data, name)
    original = array.copy()
    array[0] += 1
    assert data.fingerprint != before
    array[:] = original
    assert data.fingerprint == before


@given(st.sampled_from(["numbers", "images", "table"]), st.booleans(), st.booleans())
def test_state_survives_json(kind, regression, scale):
    table = pd.DataFrame({"a": X[:, 0], "b": ["x", "y", "z"] * 20})
    x = {"numbers": X, "images": IMAGES, "table": table}[kind]
    y = X[:, 1] if regression else LABELS
    data = from_arrays(x, y, x, y, scale=scale)
    text = json.dumps(data.preprocessing.state_dict(), default=np.ndarray.tolist, allow_nan=False)
    restored = Preprocessing.from_state_dict(json.loads(text))
    assert np.array_equal(restored.transform(x), data.x_test)
    outputs = data.y_test if regression else np.eye(3)[data.y_test]
    np.testing.assert_allclose(restored.decode(outputs), y, atol=1e-5)


@pytest.mark.parametrize("change", [{"format": 3}, {"shape": [5]}, {"classes": []}, {"scaler": {}}])
def test_a_damaged_state_is_refused(change):
    with pytest.raises(DataError, match="saved preprocessing"):
        Preprocessing.from_state_dict(from_arrays(X, LABELS).preprocessing.state_dict() | change)


def test_npz_with_keras_names(tmp_path, write):
    np.savez(tmp_path / "all.npz", x_train=X, y_train=LABELS, x_test=X[:3], y_test=LABELS[:3])
    np.savez(tmp_path / "train.npz", X=X, y=LABELS, weights=LABELS)
    np.savez(tmp_path / "test.npz", x=X[:3], y=LABELS[:3])
    expected = from_arrays(X, LABELS, X[:3], LABELS[:3])
    data = load(tmp_path / "train.npz", test_file=tmp_path / "test.npz")
    assert data.fingerprint == load(tmp_path / "all.npz").fingerprint == expected.fingerprint
    assert "These arrays are not used: 'weights'." in data.notes
    with pytest.warns(UserWarning, match="'x_test'"):
        assert np.array_equal(data.preprocessing.read(tmp_path / "all.npz"), data.x_test)
    rows = write(pd.DataFrame(X[:3]).to_csv(index=False))
    np.testing.assert_allclose(data.preprocessing.read(rows), data.x_test, atol=1e-6)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": X, "labels": LABELS}, "x_train and y_train.*'images', 'labels'"),
        ({"x_train": X, "y_train": LABELS, "x_test": X}, "x_test and y_test"),
        ({"x": X, "y": LABELS.astype(object)}, "Object arrays cannot be loaded"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(DataError, match=message):
        load(tmp_path / "bad.npz")


@given(st.data())
def test_a_damaged_npz_is_refused_or_harmless(tmp_path_factory, choices):
    np.savez(buffer := io.BytesIO(), x=X, y=LABELS)
    content = bytearray(buffer.getvalue())
    place = choices.draw(st.integers(0, len(content) - 1))
    content[place] ^= choices.draw(st.integers(1, 255))
    path = tmp_path_factory.mktemp("npz") / "damaged.npz"
    path.write_bytes(content[:place] if choices.draw(st.booleans()) else content)
    try:
        data = load(path)
    except DataError:
        return
    assert data.fingerprint == from_arrays(X, LABELS).fingerprint
