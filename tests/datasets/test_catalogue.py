from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from sklearn.datasets import load_digits
from toys import write_like

from imvc.datasets import InputError, load_dataset
from imvc.datasets.catalogue import CATALOGUE
from imvc.datasets.locating import Locator
from imvc.datasets.synthetic import noisy_views


@pytest.mark.parametrize("name", CATALOGUE)
@pytest.mark.slow
def test_real_files_agree_with_the_catalogue(name, real_data):
    entry = CATALOGUE[name]
    if not Locator.create(real_data).has(entry):
        pytest.skip(f"{name} is not in BENCH_DATA_DIR")
    dataset = load_dataset(name, data_dir=real_data)
    assert dataset.view_dims == tuple(entry.widths[view] for view in entry.views)
    assert (dataset.n_samples, dataset.n_classes) == (entry.n_samples, entry.n_classes)


@pytest.mark.parametrize("file", ["LandUse-21.mat", "LandUse_21.mat", "landuse21.MAT"])
@pytest.mark.parametrize("columns", [False, True])
def test_any_spelling_and_either_layout_give_the_same_data(file, columns):
    written = write_like(CATALOGUE["landuse_21"], Path("data", file), columns)
    assert load_dataset("LandUse-21").content_hash == written.select([1, 2]).content_hash


def test_caltech_takes_hog_and_gist():
    written = write_like(CATALOGUE["caltech101_20"], Path("data/Caltech101-20.mat"))
    dataset = load_dataset("caltech101_20")
    assert dataset.view_dims == (1984, 512)
    np.testing.assert_array_equal(dataset.views[1], written.views[4])


def test_noisy_mnist_is_the_tune_rows_then_the_test_rows(monkeypatch):
    entry = replace(CATALOGUE["noisy_mnist"], n_samples=4, n_classes=2, widths=[3, 3])
    monkeypatch.setitem(CATALOGUE, "noisy_mnist", entry)
    parts = {"X1": 9, "X2": 9, "XV1": 1, "XV2": 2, "XTe1": 3, "XTe2": 4}
    labels = {"trainLabel": [[1], [1]], "tuneLabel": [[1], [2]], "testLabel": [[2], [2]]}
    savemat("NoisyMNIST.mat", {name: np.full((2, 3), x) for name, x in parts.items()} | labels)
    dataset = load_dataset("noisy_mnist", data_dir=".")
    assert [list(view[:, 0]) for view in dataset.views] == [[1, 1, 3, 3], [2, 2, 4, 4]]
    assert list(dataset.labels) == [0, 1, 1, 1]


def test_the_right_name_with_the_wrong_shapes_is_refused():
    write_like(CATALOGUE["scene_15"], Path("data/LandUse-21.mat"))
    with pytest.raises(InputError, match="4485×20.*should hold.*2100×20"):
        load_dataset("landuse_21")


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>" * 20, b"MATLAB 5.0 MAT-file"])
def test_a_damaged_file_is_named(content):
    Path("Mfeat.mat").write_bytes(content)
    with pytest.raises(InputError, match="Mfeat.mat.*bench data fetch mfeat"):
        load_dataset("mfeat", data_dir=".")


def test_offline_error_says_where_from_where_to_and_what_else(tmp_path):
    with pytest.raises(InputError) as error:
        load_dataset("hdigit")
    for part in (
        CATALOGUE["hdigit"].files[0].url,
        str(tmp_path / "data"),
        "noisy_digits needs no file",
    ):
        assert part in str(error.value)


def test_the_embedded_dataset_is_scikit_learns_digits_by_the_recipe():
    digits, dataset = load_digits(), load_dataset("noisy_digits")
    np.testing.assert_array_equal(dataset.labels, digits.target)
    np.testing.assert_allclose(dataset.views, noisy_views(digits.images / 16, digits.target), 1e-6)


def test_the_recipe_pairs_within_a_class_and_rotates_up_to_45_degrees():
    labels = np.arange(400) % 2
    images = np.zeros((400, 21, 21))
    images[labels == 0, 10, 18] = images[labels == 1, 10, 2] = 1
    rotated, noisy = (view.reshape(images.shape) for view in noisy_views(images, labels))
    assert ((noisy == 1) == (images == 1)).all()
    assert noisy.mean() == pytest.approx(0.5, abs=0.01)
    y, x = np.unravel_index(rotated[labels == 0].reshape(200, -1).argmax(axis=1), (21, 21))
    angles = np.degrees(np.arctan2(y - 10, x - 10))
    assert -50 < angles.min() < -38 and 38 < angles.max() < 50
