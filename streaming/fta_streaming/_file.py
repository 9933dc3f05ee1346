"""A saved learner: a NumPy .npz archive of plain arrays, one of them a JSON header."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fta._plumbing.files import read_arrays, write_whole

FORMAT = 2


def write(path: Path, kind: str, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Replace the file with a whole new one, or leave it as it was."""
    content, text = io.BytesIO(), json.dumps({"format": FORMAT, "kind": kind, **header})
    np.savez(content, allow_pickle=False, header=np.bytes_(text.encode()), **arrays)
    write_whole(path, content.getvalue())


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report any failure as the file's. One wrong byte can raise nearly anything from zipfile, NumPy or json."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{path} is damaged, or is not a saved learner: {error!r}") from error


def fill(own: dict[str, Any], stored: dict[str, Any]) -> None:
    """Copy stored arrays into a learner's own. The compiled loops rely on their shapes."""
    for name, array in own.items():
        if stored[name].shape != array.shape or not np.isfinite(stored[name]).all():
            raise ValueError(f"{name} must be finite, with shape {array.shape}")
        array[...] = stored[name]


def _one(kind: Any) -> str:
    return f"an {kind}" if str(kind).startswith("A") else f"a {kind}"


def read(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header and the arrays."""
    content = path.read_bytes()
    with blaming(path):
        arrays = read_arrays(content)
        header = json.loads(arrays.pop("header").item())
        newer = header["format"] > FORMAT
    if newer:
        raise ValueError(
            f"{path} has format {header['format']}, and this release reads up to {FORMAT}. Upgrade fuzzy-tiling."
        )
    with blaming(path):
        found = header["kind"]
    if found != kind:
        raise ValueError(f"{path} holds {_one(found)}, not {_one(kind)}. Load it with {found}.load.")
    return header, arrays


def parse_key(key: Any) -> Any:
    """JSON gives a tuple back as a list."""
    return tuple(map(parse_key, key)) if isinstance(key, list) else key
