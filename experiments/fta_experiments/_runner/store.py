"""A folder of results, which a kill at any moment leaves fit to continue."""

import hashlib
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fta._plumbing.files import read_arrays, write_whole

FORMAT = 1
REPORT_FILES = "results.csv", "curves.csv", "claims.json", "versions.json"
_NO_CONFIG = ValueError, KeyError, TypeError, RecursionError  # What reading some other config.json may raise.


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content)


def write_json(path: Path, value: Any) -> None:
    write_file(path, (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())


def _digest(config: Any) -> str:
    return hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()


class Store:
    """The finished jobs of one experiment with one set of settings. It refuses a folder that holds any other."""

    def __init__(self, folder: Path, experiment: str, settings: Mapping[str, Any]) -> None:
        self.folder = folder
        config = json.loads(json.dumps({"format": FORMAT, "experiment": experiment, "settings": settings}))
        stored = config
        path = folder / "config.json"
        if path.exists():
            stored = self._check(path, config)
        elif foreign := [name for name in REPORT_FILES if (folder / name).exists()]:
            raise ValueError(f"{folder} holds a {foreign[0]} but no config.json. Choose another folder with --out.")
        else:
            write_json(path, config)
        # Equal settings may be spelled in two ways, as 1 and 1.0. Jobs are saved under the folder's spelling.
        self._digests = _digest(stored), _digest(config)

    def _check(self, path: Path, config: dict[str, Any]) -> Any:
        """The folder's own config, if it equals this one."""

        def flat(whole: dict[str, Any]) -> dict[str, Any]:
            return {"format": whole["format"], "experiment": whole["experiment"], **whole["settings"]}

        try:
            stored = json.loads(path.read_bytes())
            old, new = flat(stored), flat(config)
        except _NO_CONFIG as error:
            raise ValueError(f"{path} was not written by this program. Choose another folder with --out.") from error
        if changed := [name for name in new | old if old.get(name) != new.get(name)]:
            changes = "; ".join(f"{name} was {old.get(name)} and is now {new.get(name)}" for name in changed[:3])
            raise ValueError(
                f"{self.folder} holds results of other settings: {changes}. Choose another folder with --out."
            )
        return stored

    def _path(self, index: int) -> Path:
        return self.folder / "jobs" / f"{index:05}.npz"

    def finished(self) -> set[int]:
        return {
            int(path.stem)
            for path in self.folder.glob("jobs/*.npz")
            if path.stem.isdecimal() and path == self._path(int(path.stem))
        }

    def save(self, index: int, columns: Mapping[str, Any], about: Mapping[str, Any]) -> None:
        """Store a job's result. Bytes are the contents of a file, whose path in the folder is their name."""
        files = {name: value for name, value in columns.items() if isinstance(value, bytes)}
        for name, value in files.items():
            write_file(self.folder / name, value)
        content, arrays = io.BytesIO(), {name: value for name, value in columns.items() if name not in files}
        np.savez_compressed(content, about=json.dumps({"config": self._digests[0], **about}), **arrays)
        write_file(self._path(index), content.getvalue())

    def load(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """A job's columns, and where and how long it ran."""
        path = self._path(index)
        content = path.read_bytes()
        try:
            columns = read_arrays(content)
            about = json.loads(columns.pop("about").item())
        except Exception as error:  # One changed bit can raise a dozen kinds, from zipfile, zlib and NumPy.
            raise ValueError(f"{path} is damaged. Delete it, and the same command will run that job again.") from error
        # Two commands can start in an empty folder at once, and files can be copied in.
        if about.pop("config") not in self._digests:
            raise ValueError(f"{path} was run with other settings than {self.folder / 'config.json'}. Move it away.")
        return columns, about
