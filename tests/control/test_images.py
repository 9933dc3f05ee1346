"""Reading IDX folders, and the classifier of section A.6."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
import torch

from fta_experiments._data.idx import Images, read_folder
from fta_experiments._studies.images import classifier
from fta_experiments._studies.images import study as images

DEBIAN = Path(images.Classification().fashion_mnist)


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def bars(count, side=16):
    """Noisy images, whose label says whether the left or the right half is bright."""
    rng = np.random.default_rng(count)
    labels = rng.integers(2, size=count)
    bright = (np.arange(side) >= side // 2) == labels[:, None, None]
    return Images(rng.integers(100, size=(count, side, side)) + 150 * bright, labels)


def write(folder, pack=bytes, name="{}-idx{}-ubyte"):
    for part, data in (("train", bars(320)), ("t10k", bars(260))):
        for kind, array in zip(("images", "labels"), data, strict=True):
            (folder / name.format(f"{part}-{kind}", array.ndim)).write_bytes(pack(idx(array)))
    return folder


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["{}-idx{}-ubyte", "{}-idx{}-ubyte.gz", "{}.idx{}-ubyte"])
def test_files_are_read_however_they_were_unpacked(tmp_path, pack, name):
    np.testing.assert_equal(read_folder(write(tmp_path, pack, name)), (bars(320), bars(260)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "has no file train-images-idx3-ubyte"),
        (b"", "is no IDX file"),
        (b"<!DOCTYPE html><title>Not found</title>", "it starts with b'<!DOCTYPE html>"),
        (idx(bars(320).labels), "is no IDX file of bytes in 3 dimensions"),
        (idx(bars(320).pixels)[:-1], "declares the shape (320, 16, 16), but holds 81919 values"),
        (gzip.compress(idx(bars(320).pixels))[:-9], "is damaged or cut short"),
        (idx(bars(319).pixels), "319 images and 320 labels"),
        (idx(bars(320, 20).pixels), "shape (20, 20), but test images of (16, 16)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, refusal, content, message):
    path = write(tmp_path) / "train-images-idx3-ubyte"
    path.unlink() if content is None else path.write_bytes(content)
    assert message in refusal("images", mnist=tmp_path, fashion_mnist="")


def test_missing_data_is_refused_with_the_setting_to_change(tmp_path, refusal):
    assert "--set fashion_mnist=DIR" in refusal("images", fashion_mnist=tmp_path / "absent")
    assert "There are no images" in refusal("images", fashion_mnist="")
    assert "10 or more images" in refusal("images", fashion_mnist=write(tmp_path), images=9)


def test_the_network_equals_pytorchs_layers():
    data, design = bars(8, side=28), images.Classification().designs()["relu"]
    trained = next(classifier.epochs(design, data, 10, 0.01, 8, 0))
    assert [layer.weight.shape for layer in trained.filters] == [(5, 5, 1, 6), (5, 5, 6, 16)]
    assert [layer.weight.shape for layer in trained.layers] == [(256, 32), (32, 32), (32, 10)]
    x = torch.tensor(data.pixels[:, None] / 255, dtype=torch.float32)
    for layer in trained.filters:
        weight, bias = (torch.tensor(np.array(array)) for array in layer)
        x = torch.max_pool2d(torch.conv2d(x, weight.permute(3, 2, 0, 1), bias).relu(), 2)
    x = x.permute(0, 2, 3, 1).flatten(1).numpy()
    for weight, bias in trained.layers:
        x = np.maximum(x, 0) @ np.array(weight) + np.array(bias)
    np.testing.assert_allclose(classifier.scores(design, trained, data.pixels), x, atol=1e-6)


def test_cross_validation_picks_the_step_size_that_learns(tmp_path, reproduce):
    settings = {"learning_rates": "1e-9,0.003", "folds": 2, "seeds": 1, "epochs": 6, "batch": 32}
    results = reproduce("images", mnist=write(tmp_path), fashion_mnist="", **settings)
    assert results.runs.groupby("scored_on").size().to_dict() == {"validation": 8, "test": 4}
    assert results.runs[results.runs["learning_rate"] < 1e-6]["error"].mean() > 10
    for name in ("FTA", "ReLU"):
        assert results.claims[f"MNIST: test error of {name} in %, to 1 point"]["measured"].startswith("0 ")
        assert results.claims[f"Fashion-MNIST: test error of {name} in %, to 1 point"]["measured"] == "not run"


@pytest.mark.skipif(not DEBIAN.is_dir(), reason="Debian's dataset-fashion-mnist is not installed")
def test_the_published_fashion_mnist():
    training, test = read_folder(DEBIAN)
    assert (training.pixels.shape, test.pixels.shape) == ((60_000, 28, 28), (10_000, 28, 28))
    assert list(np.bincount(training.labels)) == [6000] * 10


def test_two_orders_of_the_pixels_are_both_learned(reproduce, tmp_path):
    sizes = {"permutations": 2, "image_steps": 40, "units": 16, "tuning_seeds": 1, "seeds": 1, "rates": 0.003}
    results = reproduce("where-fta-helps", parts="images", networks="norm-relu", fashion_mnist=write(tmp_path), **sizes)
    assert results.runs["score"].min() > 90
