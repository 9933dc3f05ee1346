"""Finding a TensorFlow 1 checkpoint and reading its variables."""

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

from fta_tf1._extras import import_from_extra

_PART = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")


def read_variables(path: str | os.PathLike[str]) -> dict[str, NDArray[Any]]:
    """Every variable of a checkpoint by name, for an architecture that `load` does not know. It needs TensorFlow.

    Parameters
    ----------
    path : str or path
        The checkpoint's folder, its prefix, or any one of its files.

    Returns
    -------
    dict of NumPy arrays
        Sorted by name, with target networks and the optimizer's slots. A dense kernel is (inputs, outputs).

    Examples
    --------
    >>> read_variables("tests/tf1/data/acrobot")["NoTargetTCDQN/dense_2/kernel"].shape
    (1280, 3)
    """
    prefix = find_prefix(path)
    data = [file for file in files_of(prefix) if file.suffix.startswith(".data-")]
    if not data:
        raise FileNotFoundError(
            f"The checkpoint's data file, {prefix}.data-00000-of-00001, is missing. It holds the weights: "
            "copy it next to the .index file."
        )
    tf = _tensorflow()
    errors = (tf.errors.OpError, RuntimeError, ValueError, IndexError)
    with _plainly_named(prefix) as readable:
        try:
            reader = tf.train.load_checkpoint(str(readable))
            names = sorted(reader.get_variable_to_shape_map())
        except errors as error:
            raise ValueError(f"{prefix}.index is damaged, or is no index. TensorFlow says: {error}") from error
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
            shutil.copyfile(file, Path(folder, f"model{file.suffix}"))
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
    if not Path(f"{prefix}.index").is_file():
        raise FileNotFoundError(
            f"There is no checkpoint at {given}: {prefix}.index is missing. "
            "Give the checkpoint's folder, its prefix, or its .index or .data file."
        )
    return prefix


def files_of(prefix: Path) -> list[Path]:
    return sorted(file for file in prefix.parent.iterdir() if _PART.search(file.name) and file.stem == prefix.name)


def _latest_in(folder: Path) -> Path:
    names = sorted(file.stem for file in folder.glob("*.index") if not file.name.startswith("._"))  # macOS adds those.
    if not names:
        raise FileNotFoundError(f"There is no checkpoint in {folder}: it has no .index file.")
    if len(names) == 1:
        return folder / names[0]
    state = _tensorflow().train.get_checkpoint_state(str(folder))
    # The state file records where the checkpoint was saved, perhaps on another system. Only the name still holds.
    latest = PureWindowsPath(state.model_checkpoint_path).name if state else None
    if latest not in names:
        raise ValueError(f"{folder} holds several checkpoints: {', '.join(names)}. Add one of these to the path.")
    return folder / str(latest)


def _tensorflow() -> Any:
    return import_from_extra("tensorflow", "tensorflow", "Reading a TensorFlow checkpoint")
