"""A type checker sees that the public functions give back the caller's type of array."""

from pathlib import Path

import pytest

import fta

PROGRAM = """
from typing import Any, assert_type

import numpy as np

import fta


class Tensor:
    shape: tuple[int, ...]
    dtype: object


def use(z: Tensor, host: np.ndarray, tiling: fta.Tiling) -> None:
    assert_type(fta.activate(z, tiling), Tensor)
    assert_type(fta.activate(host, tiling), np.ndarray)
    assert_type(fta.activate([0.5], tiling), Any)
    assert_type(fta.linear(z, tiling, host), Tensor)
    assert_type(fta.sgd_update(z, z, 1.0, alpha=0.1), Tensor)
    assert_type(fta.td_update(host, host, 1.0, 0.9, host, alpha=0.1), np.ndarray)
    assert_type(fta.td_lambda_update(z, None, z, 1.0, 0.9, z, alpha=0.1, lam=0.5), tuple[Tensor, fta.Trace])
    assert_type(fta.predict(z, z), Tensor)
"""


def test_the_type_of_array_comes_back(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", str(Path(fta.__file__).parent.parent))
    # Reading the frameworks' own types would take a minute.
    skipped = "torch.*,jax.*,tensorflow.*,mlx.*,numba.*,matplotlib.*"
    Path("mypy.ini").write_text(f"[mypy]\nfollow_imports = silent\n[mypy-{skipped}]\nfollow_imports = skip\n")
    report, errors, status = api.run(["-c", PROGRAM])
    assert status == 0, report + errors
