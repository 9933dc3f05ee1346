"""A saved learner: a NumPy .npz archive of plain arrays, one of them a JSON header."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fta_plumbing.files import write_whole

NEWEST_FORMAT = 2


def write(path: Path, kind: str, version: int, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Replace the file with a whole new one, or leave it as it was."""
    content, text = io.BytesIO(), json.dumps({"format": version, "kind": kind, **header})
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
    content = io.BytesIO(path.read_bytes())
    with blaming(path), zipfile.ZipFile(content) as archive:
        # Reading a whole member checks its CRC, which np.load skips if a damaged shape makes it stop early.
        members = {name.removesuffix(".npy"): io.BytesIO(archive.read(name)) for name in archive.namelist()}
        header = json.loads(np.load(members.pop("header"), allow_pickle=False).item())
        newer = header["format"] > NEWEST_FORMAT
    if newer:
        raise ValueError(
            f"{path} has format {header['format']}, and this release reads up to {NEWEST_FORMAT}. Upgrade fuzzy-tiling."
        )
    with blaming(path):
        found, arrays = header["kind"], {name: np.load(each, allow_pickle=False) for name, each in members.items()}
    if found != kind:
        raise ValueError(f"{path} holds {_one(found)}, not {_one(kind)}. Load it with {found}.load.")
    return header, arrays
