"""Writing all of a file or none of it, and reading all of an archive or none of it."""

import io
import os
import uuid
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np


def write_whole(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Give `path` this content, or leave it as it was. Without `replace`, a file that exists is a FileExistsError.

    The temporary file goes in a hidden folder named after the file, so the next write finds what a kill left there.
    """
    path = path.resolve()  # A link keeps pointing at the file.
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no folder {path.parent}.")
    folder = path.with_name(f".saving-{zlib.crc32(os.fsencode(path.name)):08x}")
    with suppress(OSError):
        for leftover in list(folder.iterdir()):
            leftover.unlink()
    temporary = folder / uuid.uuid4().hex
    try:
        while True:
            with suppress(FileExistsError):  # `exist_ok` would raise if another writer removed the folder just then.
                folder.mkdir()
            try:
                _write_to_disk(temporary, content)
                if not replace:
                    path.touch(exist_ok=False)
                    replace = True  # The file is reserved now, so a retry may replace it.
                elif path.is_file():
                    temporary.chmod(path.stat().st_mode)
                temporary.replace(path)
                return
            except FileNotFoundError:  # Another process that writes this file has removed the temporary files.
                if not path.parent.is_dir() or folder.is_symlink():  # No further try would mend these.
                    raise
    finally:
        with suppress(OSError):
            temporary.unlink(missing_ok=True)
            folder.rmdir()


def _write_to_disk(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def read_arrays(content: bytes) -> dict[str, Any]:
    """The arrays of an .npz archive. Damage raises an error, which can be of any kind."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        # NumPy may stop reading before a member's checksum, and a damaged directory may hide the last members.
        end = content.rindex(b"PK\x05\x06")
        declared = int.from_bytes(content[end + 10 : end + 12], "little")
        if archive.testzip() or len(archive.namelist()) != declared:
            raise zipfile.BadZipFile("a checksum or the list of members is wrong")
    return dict(np.load(io.BytesIO(content), allow_pickle=False))
