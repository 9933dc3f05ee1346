"""Labelled images from a folder of IDX files, as MNIST and Fashion-MNIST are published."""

import gzip
import math
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_GZIP = b"\x1f\x8b"
_UNSIGNED_BYTES = b"\0\0\x08"


class Images(NamedTuple):
    """`pixels` has shape (images, rows, columns), from 0 to 255."""

    pixels: Any
    labels: Any

    def take(self, which: Any) -> "Images":
        return Images(self.pixels[which], self.labels[which])


def _find(folder: Path, stem: str, rank: int) -> Path:
    # The name inside MNIST's archives has a dot, and some programs unpack to that.
    for name in (f"{stem}{mark}idx{rank}-ubyte{end}" for mark in "-." for end in ("", ".gz")):
        if (folder / name).is_file():
            return folder / name
    raise FileNotFoundError(f"{folder} has no file {stem}-idx{rank}-ubyte, with or without .gz.")


def _read(path: Path, rank: int) -> Any:
    content = path.read_bytes()
    try:
        # Not by the name: a browser may unpack a download and keep its .gz.
        content = gzip.decompress(content) if content.startswith(_GZIP) else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is damaged or cut short: {error}") from error
    start = 4 + 4 * rank
    if len(content) < start or not content.startswith(_UNSIGNED_BYTES + bytes([rank])):
        raise ValueError(f"{path} is no IDX file of bytes in {rank} dimensions: it starts with {content[:16]!r}.")
    shape = np.frombuffer(content, ">u4", rank, offset=4).tolist()
    if len(content) - start != math.prod(shape):
        raise ValueError(f"{path} declares the shape {tuple(shape)}, but holds {len(content) - start} values.")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)


def _part(folder: Path, prefix: str) -> Images:
    pixels, labels = (_read(_find(folder, f"{prefix}-{kind}", n), n) for kind, n in (("images", 3), ("labels", 1)))
    if len(pixels) != len(labels) or not len(labels):
        raise ValueError(f"The {prefix} files in {folder} hold {len(pixels)} images and {len(labels)} labels.")
    return Images(pixels, labels)


def read_folder(name: str | Path, advice: str = "") -> tuple[Images, Images]:
    """The training images and the test images. `advice` says what to do if there is no such folder."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        raise ValueError(f"{folder} is no folder. {advice}")
    training, test = _part(folder, "train"), _part(folder, "t10k")
    if training.pixels.shape[1:] != test.pixels.shape[1:]:
        sizes = f"{training.pixels.shape[1:]}, but test images of {test.pixels.shape[1:]}"
        raise ValueError(f"{folder} holds training images of shape {sizes}.")
    return training, test
