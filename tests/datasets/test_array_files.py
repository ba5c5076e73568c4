"""MATLAB, HDF5 and .npz files, in the layouts that people use and their neighbours."""

import pickle
import re
import struct
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array
from toys import bench, cell

from imvc.datasets import InputError, hide, load_dataset, make_mask

RNG = np.random.RandomState(0)
A, B = RNG.randint(1, 9, (12, 4)), RNG.randint(1, 9, (12, 30))
Y = np.arange(12) % 3
MASK = make_mask(12, 2, rate=0.5)
NAMES = np.array(["ant", "bee", "cicada"])[Y]
EMPTY = np.zeros((0, 0))

MAT = {
    "cell": {"X": cell([A, B]), "Y": Y[:, None] + 1},
    "upright cell, samples in columns": {"fea": cell([A.T, B.T]).T, "gnd": Y},
    "mixed orientations": {"X": cell([A.T, B]), "Y": Y},
    "labels per view": {"data": cell([A.T, B.T]), "truelabel": cell([Y[None], Y[None]])},
    "labels in columns": {"data": cell([A, B]), "Y": np.c_[Y, Y]},
    "sparse": {"X": cell([csc_array(A * 1.0), csc_array(B * 1.0)]), "y": Y * 1.0},
    "numbered": {"X10": B, "X2": A, "gt": Y},
    "named, with odd labels": {"bbc": A, "text": B, "whatever": Y * 7 - 3},
    "one-hot": {"v1": A, "v2": B, "label": np.eye(3)[Y]},
    "one-hot in columns": {"v1": A.T, "v2": B.T, "L": np.eye(3)[Y].T},
    "char labels": {"X": cell([A, B]), "Y": NAMES},
    "cell of strings": {"X": cell([A, B]), "Y": NAMES.astype(object)},
    "struct": {"d": {"X": cell([A, B]), "Y": Y}},
    "extras": {
        "X": cell([A, EMPTY, B]),
        "Y": Y,
        "k": 3,
        "nothing": EMPTY,
        "title": "toy",
        "meaning": cell(["a", "b"]),
        "train_idx": np.arange(8),
        "test_idx": np.arange(8, 12),
        "W": np.eye(12),
    },
    "loose extras": {
        "a": A,
        "b": B,
        "Y": Y,
        "centres": np.ones((3, 4)) / 3,
        "order": np.arange(12),
    },
    "train and test": {
        "X_test": cell([A[7:], B[7:]]),
        "Y_test": Y[7:],
        "X_train": cell([A[:7], B[:7]]),
        "Y_train": Y[:7],
    },
    "tr and te": {
        "x1_tr": A[:7],
        "x2_tr": B[:7],
        "ytr": Y[:7],
        "x1_te": A[7:],
        "x2_te": B[7:],
        "yte": Y[7:],
    },
    "as Noisy MNIST": {
        **{"X1": A[:2], "X2": B[:2], "XV1": A[2:7], "XV2": B[2:7], "XTe1": A[7:], "XTe2": B[7:]},
        **{"trainLabel": Y[:2], "tuneLabel": Y[2:7], "testLabel": Y[7:]},
    },
}


def assert_is_toy(dataset, views=(A, B)):
    np.testing.assert_equal(dataset.views, tuple(views))
    np.testing.assert_array_equal(dataset.labels, Y)


def load(variables, /, **options):
    savemat("data.mat", variables, do_compression=True)
    return load_dataset("data.mat", **options)


@pytest.mark.parametrize("layout", MAT)
def test_mat_layouts(layout):
    assert_is_toy(load(MAT[layout]))


def test_matlab_v73():
    with h5py.File("data.mat", "w", userblock_size=512) as file:
        sparse, group = csc_array(B * 1.0), file.create_group("#refs#/b")
        group.attrs["MATLAB_sparse"] = 12
        group["data"], group["ir"], group["jc"] = sparse.data, sparse.indices, sparse.indptr
        file["#refs#/a"] = A.T
        file.create_dataset("X", data=[[file["#refs#/a"].ref], [group.ref]], dtype=h5py.ref_dtype)
        file["Y"] = Y[None] + 1.0
        file.create_dataset("nothing", data=[0, 0]).attrs["MATLAB_empty"] = 1
    with Path("data.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert_is_toy(load_dataset("data.mat"))


def test_hdf5_and_npz_go_by_their_content_and_not_their_name():
    with h5py.File("data.bin", "w") as file:
        file["views/0"], file["views/1"], file["meta/kind"] = A, B, NAMES.astype("S")
    assert_is_toy(load_dataset("data.bin"))
    np.savez("data", view_0=A.reshape(12, 2, 2), view_1=B, labels=NAMES, n_views=2)
    assert_is_toy(load_dataset(Path("data.npz").rename("landuse_21.mat")))


def test_constant_columns_and_one_column_views_work():
    views = [np.ones((12, 3)), A[:, :1], B]
    assert_is_toy(load({"X1": views[0], "X2": views[1], "X3": B, "Y": Y}), views)
    bench(
        "run --datasets data.mat --methods graph,kmeans,hsacc --rates 0.3 --seeds 0 --set epochs=1"
    )


def test_numbered_variables_of_one_column_are_views_and_not_labels():
    views = [A, A[:, :1] + 1, np.arange(12)[:, None] * 5 % 12]
    assert_is_toy(load({"X1": views[0], "X2": views[1], "X3": views[2], "kind": Y}), views)


def test_unreadable_labels_do_not_become_a_view():
    dataset = load({"a": A, "b": B, "Y": Y + 0.5})
    assert dataset.view_dims == (4, 30) and dataset.labels is None


def test_a_matrix_beside_numbered_views_is_not_dropped_silently():
    with pytest.raises(InputError, match="--variables hog1,hog2 or --variables hog1,hog2,gist"):
        load({"hog1": A, "hog2": A, "gist": B, "W": np.eye(12) / 2, "Y": Y})


def test_a_square_view_follows_the_others():
    square = RNG.rand(12, 12).astype(np.float32)
    assert_is_toy(load({"X": cell([square.T, B.T]), "Y": Y}), [square, B])


@pytest.mark.parametrize(
    ("variables", "both", "option"),
    [
        (
            {"X": cell([A, B]), "Z": cell([B, A]), "Y": Y},
            "--variables X or --variables Z",
            {"variables": "X"},
        ),
        (
            {"X": cell([A, B]), "Y1": Y, "Y2": Y % 2},
            r"Y1 \(3 classes\) or --labels Y2",
            {"labels": "y1"},
        ),
    ],
)
def test_two_readings_are_named_and_an_option_settles_them(variables, both, option):
    with pytest.raises(InputError, match=both):
        load(variables).classes  # noqa: B018
    assert_is_toy(load(variables, **option))


def test_views_of_one_shape_without_labels_need_their_orientation():
    with pytest.raises(InputError, match="12 rows or the 4 columns.*--samples-in"):
        load({"X1": A, "X2": A})
    assert load({"X1": A, "X2": A}, samples_in="columns").view_dims == (12, 12)


ZEROED = [A * MASK[:, :1], B * MASK[:, 1:]]


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"X": cell(hide([A, B], MASK)), "MissingStatus": 1 - np.roll(MASK, 1, 0)}, {}),
        ({"a": ZEROED[0], "b": ZEROED[1], "w": MASK}, {}),
        ({"X": cell(ZEROED), "missing": ~MASK.T}, {}),
        ({"X": cell(ZEROED)}, {"zeros_missing": True}),
        ({"X": cell([A, B]), "mask": MASK}, {}),
    ],
)
def test_gaps(variables, options):
    dataset = load(variables | {"Y": Y}, **options)
    np.testing.assert_array_equal(dataset.masked("given", 0, 0), MASK)
    np.testing.assert_equal(hide(dataset.views, MASK), hide([A, B], MASK))


def changed(view, row, column, value):
    view = view.astype(float)
    view[row, column] = value
    return view


def test_single_nans_are_counted_and_filled():
    variables = {"X1": changed(A, 4, 2, np.nan), "X2": B, "Y": Y}
    assert "X1 lacks 1 of its single values" in " ".join(load(variables).notes)
    assert load(variables).views[0][4, 2] == pytest.approx(np.median(np.delete(A[:, 2], 4)))
    assert load(variables, fill="mean").views[0][4, 2] == pytest.approx(
        np.delete(A[:, 2], 4).mean()
    )


def refusal(path, *options):
    message = bench("data info", path, *options, code=2).stderr
    assert message.count("\n") == 1
    return message


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"X": cell([A, B[1:]]), "Y": Y}, "lengths are unequal"),
        ({"bbc": A, "cnn": B, "reuters": B[1:], "Y": Y}, "lengths are unequal"),
        ({"X": cell([A, B]), "Y": Y[1:]}, "lengths are unequal"),
        ({"X1": changed(A, 0, 1, np.inf), "X2": B}, "infinite"),
        ({"X1": changed(A, 0, 1, 1e300), "X2": B}, "above 3e38"),
        ({"X": cell([changed(x, 3, slice(None), np.nan) for x in (A, B)])}, "sample 4 has no view"),
        ({"KH": np.ones((12, 12, 2)), "Y": Y}, "kernels"),
        ({"X1": np.ones((40, 3)), "X2": np.ones((70, 3)), "Y": Y}, "(row, column, value)"),
        ({"Y": Y}, "no matrix of features"),
        ({"X1": csc_array((10**9, 50)), "X2": csc_array((10**9, 60))}, "--max-gb"),
    ],
)
def test_faulty_contents_get_one_sentence(variables, message):
    savemat("data.mat", variables)
    assert message in refusal("data.mat")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:60], "cut short"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (lambda data: b"\n\n<!DOCTYPE html><title>GitHub</title>", "web page"),
    ],
)
@pytest.mark.parametrize("name", ["data.mat", "data.npz", "data.h5"])
def test_damaged_files_get_one_sentence(name, damage, message):
    savemat("data.mat", MAT["cell"])
    np.savez("data.npz", a=A, b=B)
    with h5py.File("data.h5", "w") as file:
        file["a"] = B
    Path(name).write_bytes(damage(Path(name).read_bytes()))
    assert message in refusal(name)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_nothing_is_unpickled():
    np.savez("data.npz", X=np.array([Trap(), Trap()]), Y=Y)
    Path("data.mat").write_bytes(pickle.dumps(Trap()))
    assert "nothing is ever unpickled" in refusal("data.npz") and "no MATLAB" in refusal("data.mat")
    assert not Path("unpickled").exists()


def test_a_file_that_declares_too_much_is_refused_unread():
    with h5py.File("data.h5", "w") as file:
        file.create_dataset("X", (10**7, 10**4), "f4", chunks=(10, 10))
    with zipfile.ZipFile("data.npz", "w") as archive, archive.open("X.npy", "w") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**7, 10**4)}
        np.lib.format.write_array_header_1_0(file, header)
    savemat("data.mat", {})
    packed = zlib.compress(struct.pack("<II", 14, 4 * 10**9))
    with Path("data.mat").open("ab") as file:
        file.write((struct.pack("<II", 15, len(packed)) + packed) * 100)
    for name in ("data.h5", "data.npz", "data.mat"):
        assert "declares 400 GB" in refusal(name)
    savemat("small.mat", MAT["cell"])
    assert "--max-gb" in refusal("small.mat", "--max-gb", 1e-9)


REAL = {
    "BBCSport.mat": (544, 5, 544, [3183, 3203]),
    "3-sources.mat": (169, 6, 169, [3560, 3631, 3068]),
    "CiteSeer.mat": (3312, 6, 3312, [3312, 3703]),
    "Wikipedia.mat": (2866, 10, 2866, [128, 10]),
    "my_UCI.mat": (2000, 10, 2000, [240, 76, 6]),
    "MNIST_USPS.mat": (5000, 10, 5000, [784, 784]),
    "Handwritten_fea.mat": (2000, 10, 2000, [216, 76, 64, 6, 240, 47]),
    "Data_3Sources.mat": (416, 6, 169, [3560, 3631, 3068]),
    "NGs_Per0.5.mat": (500, 5, 250, [2000] * 3),
    "bbcsport4vbigRnSp.mat": (116, 5, 116, [1991, 2063, 2113, 2158]),
    "blobs_overlap.npz": (3000, 3, 3000, [2, 2]),
    "ACM3025.mat": (3025, 3, 3025, [3025] * 4 + [1870]),
}


@pytest.fixture
def layouts(real_data):
    if not (real_data / "layouts").is_dir():
        pytest.skip("BENCH_DATA_DIR has no layouts/ folder")
    return real_data / "layouts"


@pytest.mark.parametrize("name", REAL)
def test_real_layouts(layouts, name):
    data = load_dataset(layouts / name)
    complete = data.present.all(axis=1).sum()
    assert (data.n_samples, data.n_classes, complete, list(data.view_dims)) == REAL[name]


def test_real_files_that_need_a_question_or_a_refusal(layouts):
    assert "(row, column, value)" in refusal(layouts / "cornellRnSp.mat")
    assert "kernels" in refusal(layouts / "washington_Kmatrix.mat")
    question = bench("run --methods graph --datasets", layouts / "nutrimouse", code=2).stderr
    assert "--labels genotype (2 classes) or --labels diet (5 classes)" in question
    assert load_dataset(layouts / "nutrimouse", labels="diet").view_dims == (120, 21)
    masks = layouts / "bbcsport4vbigRnSp_55percent_all_missing.mat"
    assert len(load_dataset(layouts / "bbcsport4vbigRnSp.mat", mask_file=masks).masks) == 10


CELLS = [f"cell{index}" for index in range(12)]
GENES = [f"gene{index % 29}" for index in range(30)]  # one name stands twice


@pytest.mark.parametrize("options", [{}, {"id_column": "cells"}])
def test_lists_of_names_give_the_ids_and_the_features(options):
    variables = {"X1": A, "X2": B, "cells": np.array(CELLS, "S"), "genes": np.array(GENES, "S")}
    with h5py.File("data.h5", "w") as file:
        file.update(variables)
    dataset = load_dataset("data.h5", **options)
    np.testing.assert_equal(dataset.views, (A, B))
    assert dataset.ids == tuple(CELLS) and dataset.features["X2"] == GENES
    assert dataset.features["X1"][0] == "column 1"
    assert load_dataset("data.h5", id_column="none").ids is None
    Path("card.toml").write_text('path = "data.h5"\ntables.X2.leave_out = ["gene1", "column 3"]')
    assert load_dataset("card.toml").features["X2"] == GENES[:1] + GENES[3:]


def test_ids_in_an_array_file_are_not_guessed_among_several_and_the_option_is_checked():
    variables = {"X": cell([A, B]), "Y": Y, "a": CELLS, "b": CELLS[::-1], "n": np.arange(12.0) * 7}
    dataset = load(variables)
    assert dataset.ids is None and "--id-column a or --id-column b" in " ".join(dataset.notes)
    assert load(variables, id_column="b").ids[0] == "cell11"
    assert load(variables, id_column="n").ids[:2] == ("0", "7")
    assert "nothing" in refusal("data.mat", "--id-column", "nothing")
    assert "12 samples" in refusal("data.mat", "--id-column", "Y")


@pytest.mark.parametrize(
    ("views", "once"),
    [
        ([A, B, np.c_[A, B]], "0,1"),
        ([csc_array(np.c_[B, A] * 1.0), A, B], "1,2"),
        ([A, B, A], "0,1"),
        ([A, B[:, 3:9], B], "0,2"),
        ([*hide([A, B], np.c_[np.arange(12) > 1, np.ones(12)] > 0), np.c_[A, B]], "0,1"),
    ],
)
def test_a_view_that_only_repeats_others_draws_a_question(views, once):
    savemat("data.mat", {"X": cell(views), "Y": Y})
    assert re.findall(r"--views ([\d,]+\d)", refusal("data.mat")) == [once, "0,1,2"]
    assert load_dataset("data.mat", views=list(map(int, once.split(",")))).view_dims == (4, 30)
    assert load_dataset("data.mat", views=[0, 1, 2]).n_views == 3


def test_views_that_share_some_columns_or_their_first_rows_are_no_repeats():
    assert load({"X1": A, "X2": np.c_[A[:, 1:], B], "Y": Y}).view_dims == (4, 33)
    long = np.random.default_rng(0).random((300, 3))
    assert load({"X1": long, "X2": changed(long, 299, 1, 7), "Y": np.arange(300) % 2}).n_views == 2
