"""`tensorflow.examples.tutorials.mnist.input_data`, for files that are already on the disk."""

import gzip
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_FILES = [f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")]


class DataSet:
    """Shuffles with NumPy's global generator, as the old one did."""

    def __init__(self, images: NDArray[Any], labels: NDArray[Any]) -> None:
        self.images, self.labels, self.num_examples = images, labels, len(images)
        self.epochs_completed = self._used = 0

    def next_batch(self, batch_size: int, *, shuffle: bool = True) -> tuple[NDArray[Any], NDArray[Any]]:
        if shuffle and self.epochs_completed == self._used == 0:
            self._shuffle()
        rows = slice(self._used, self._used + batch_size)
        images, labels = self.images[rows], self.labels[rows]
        self._used += batch_size
        if self._used <= self.num_examples:
            return images, labels
        self.epochs_completed += 1
        self._used -= self.num_examples
        if shuffle:
            self._shuffle()
        return np.concatenate([images, self.images[: self._used]]), np.concatenate([labels, self.labels[: self._used]])

    def _shuffle(self) -> None:
        order = np.random.permutation(self.num_examples)  # noqa: NPY002
        self.images, self.labels = self.images[order], self.labels[order]


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def read_data_sets(
    train_dir: str,
    *,
    one_hot: bool = False,
    dtype: Any = np.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    source_url: str | None = None,
) -> Datasets:
    files = [Path(train_dir, name) for name in _FILES]
    if missing := [file.name for file in files if not file.is_file()]:
        source = source_url or "a copy of MNIST"
        raise FileNotFoundError(
            f"fta-run-tf1 downloads nothing. Put {', '.join(missing)} from {source} in {train_dir}."
        )

    def data_set(images: NDArray[Any], labels: NDArray[Any]) -> DataSet:
        images = images.reshape(len(images), images.shape[1] * images.shape[2]) if reshape else images[..., None]
        if np.dtype(getattr(dtype, "as_numpy_dtype", dtype)) != np.uint8:
            images = images.astype(np.float32) * (1 / 255)
        return DataSet(images, np.eye(10)[labels] if one_hot else labels)

    images, labels, *test = map(_read_idx, files)
    if not 0 <= validation_size <= len(images):
        raise ValueError(f"validation_size must be from 0 to {len(images)}, but got {validation_size}.")
    import tensorflow as tf

    if (seed := tf.compat.v1.get_default_graph().seed) is not None:  # So `tf.set_random_seed` fixes the batches too.
        np.random.seed(seed)  # noqa: NPY002
    held, rest = slice(validation_size), slice(validation_size, None)
    return Datasets(data_set(images[rest], labels[rest]), data_set(images[held], labels[held]), data_set(*test))


def _read_idx(file: Path) -> NDArray[np.uint8]:
    """The fourth byte counts the axes. Their sizes follow, and then the values."""
    content = gzip.decompress(file.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)
