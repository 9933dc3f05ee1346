"""Finding a TensorFlow 1 checkpoint and reading its variables."""

import importlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fta._plumbing.extras import needing

_PART = re.compile(r"(\.index|\.meta|\.data-\d+-of-\d+|-\d{5}-of-\d{5})$")
"""What follows the prefix. In the oldest format the weights are in the prefix itself, or in numbered shards of it."""
_TABLE_END = bytes.fromhex("57fb808b247547db")
"""The last bytes of a TensorFlow table, which an index is, and so is a file of the oldest format."""


def read_variables(path: str | os.PathLike[str]) -> dict[str, NDArray[Any]]:
    """Every variable of a checkpoint by name, for an architecture that `load` does not know. It needs TensorFlow.

    Parameters
    ----------
    path : str or path
        The checkpoint's folder, its prefix, or any one of its files. The oldest format, without an index, is read too.

    Returns
    -------
    dict of NumPy arrays
        Sorted by name, with target networks and the optimizer's slots. A dense kernel is (inputs, outputs).

    Examples
    --------
    >>> import fta_tf1
    >>> fta_tf1.read_variables("tests/tf1/data/acrobot")["NoTargetTCDQN/dense_2/kernel"].shape
    (1280, 3)
    """
    prefix = find_prefix(path)
    index = Path(f"{prefix}.index")
    data = [file for file in files_of(prefix) if file != index and file.name != f"{prefix.name}.meta"]
    if not data:
        raise FileNotFoundError(
            f"The checkpoint's data file, {prefix}.data-00000-of-00001, is missing. It holds the weights: "
            "copy it next to the .index file."
        )
    tf = tensorflow()
    errors = (tf.errors.OpError, RuntimeError, ValueError, IndexError)
    with _plainly_named(prefix) as readable:
        try:
            shards = "" if index.is_file() or prefix.is_file() else "-?????-of-?????"
            reader = tf.train.load_checkpoint(f"{readable}{shards}")
            names = sorted(reader.get_variable_to_shape_map())
        except errors as error:
            raise ValueError(
                f"{index if index.is_file() else prefix} is damaged, or is no checkpoint. TensorFlow says: {error}"
            ) from error
        try:
            return {name: np.asarray(reader.get_tensor(name)) for name in names}
        except errors as error:
            sizes = ", ".join(f"{file} ({file.stat().st_size:,} bytes)" for file in data)
            raise ValueError(
                f"The checkpoint's data is truncated, damaged or partly missing: {sizes}. Copy it again. "
                f"TensorFlow says: {error}"
            ) from error


@contextmanager
def _plainly_named(prefix: Path) -> Iterator[Path]:
    """The prefix, or that of a copy where TensorFlow would take it for a pattern or a folder. It has no escape."""
    if not re.search(r"[][*?\\]", prefix.as_posix()) and not prefix.is_dir():
        yield prefix
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in files_of(prefix):
            shutil.copyfile(file, Path(folder, "model" + file.name.removeprefix(prefix.name)))
        yield Path(folder, "model")


def find_prefix(path: str | os.PathLike[str]) -> Path:
    """The path that a checkpoint's files share."""
    given = Path(path).expanduser()
    if Path(f"{given}.index").is_file():
        return given
    if given.is_dir():
        return _latest_in(given)
    if given.name == "checkpoint" and given.is_file():
        return _latest_in(given.parent)
    prefix = Path(_PART.sub("", str(given)))
    if not (Path(f"{prefix}.index").is_file() or (prefix.parent.is_dir() and any(map(_is_table, files_of(prefix))))):
        raise FileNotFoundError(
            f"There is no checkpoint at {given}: {prefix}.index is missing, and no whole file of the oldest format has "
            "that name. Give the checkpoint's folder, its prefix, or its .index or .data file."
        )
    return prefix


def files_of(prefix: Path) -> list[Path]:
    return sorted(
        file for file in prefix.parent.iterdir() if _PART.sub("", file.name) == prefix.name and file.is_file()
    )


def _is_table(file: Path) -> bool:
    if not (file.is_file() and os.access(file, os.R_OK)):
        return False
    with file.open("rb") as opened:
        opened.seek(max(file.stat().st_size - len(_TABLE_END), 0))
        return opened.read() == _TABLE_END


def _latest_in(folder: Path) -> Path:
    files = [file for file in folder.iterdir() if not file.name.startswith("._")]  # macOS adds those.
    names = sorted({_PART.sub("", file.name) for file in files if file.suffix == ".index" or _is_table(file)})
    if not names:
        raise FileNotFoundError(
            f"There is no checkpoint in {folder}: it has no .index file, and none of the oldest format."
        )
    if len(names) == 1:
        return folder / names[0]
    state = tensorflow().train.get_checkpoint_state(str(folder))
    # The state file records where the checkpoint was saved, perhaps on another system. Only the name still holds.
    latest = PureWindowsPath(state.model_checkpoint_path).name.partition("-?????-of-")[0] if state else None
    if latest not in names:
        raise ValueError(f"{folder} holds several checkpoints: {', '.join(names)}. Add one of these to the path.")
    return folder / str(latest)


def tensorflow() -> Any:
    with needing("tensorflow", "Reading a TensorFlow checkpoint"):
        return importlib.import_module("tensorflow")
