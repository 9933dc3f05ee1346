"""The folder of results, the pool of processes, and the console."""

import io
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from fta_conformance._cli import main as conform
from fta_experiments._reproduce import main as reproduce
from fta_experiments._runner.execute import process_count
from fta_experiments._runner.store import Store
from fta_experiments._sweep import main as sweep


def test_a_job_with_one_bit_flipped_is_whole_or_called_damaged(tmp_path):
    store, columns = Store(tmp_path, "any", {}), {"score": np.arange(9.0), "diverged": False}
    store.save(0, columns, {})
    path, messages = tmp_path / "jobs" / "00000.npz", set()
    whole = int.from_bytes(content := path.read_bytes())
    for bit in range(0, 8 * len(content), 3):
        path.write_bytes((whole ^ 1 << bit).to_bytes(len(content)))
        try:
            np.testing.assert_equal(store.load(0), (columns, {}))
        except ValueError as error:
            messages.add(str(error).partition(". ")[0])
    assert messages == {f"{path} is damaged"}


def test_a_folder_continues_under_either_spelling_of_a_number(tmp_path):
    spellings = [{"block": {"gamma": [value]}} for value in (1, 1.0, 1)]
    for index, settings in enumerate(spellings):
        store = Store(tmp_path, "any", settings)
        store.save(index, {"seed": index}, {})
        assert [store.load(each)[0]["seed"] for each in sorted(store.finished())] == list(range(index + 1))


def test_windows_gets_no_larger_pool_than_it_allows(monkeypatch):
    assert process_count(128, 1000) == (61 if os.name == "nt" else 128)
    monkeypatch.setattr(sys, "platform", "win32")
    assert (process_count(128, 1000), process_count(128, 3)) == (61, 3)
    with pytest.raises(ValueError, match="<= 61"):
        ProcessPoolExecutor(62)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
@pytest.mark.parametrize(
    ("main", "arguments", "expected"),
    [
        (reproduce, "five-state --list", r"\u03c4 of the decay"),
        (sweep, "sweep.json --list", r"0 \u03b7 DQN"),
        (conform, "--candidate η.py:rule --kind sliding --backends numpy", r"\u03b7.py:rule"),
    ],
    ids=["reproduce", "sweep", "conform"],
)
@pytest.mark.usefixtures("reproduce")
def test_commands_print_to_a_console_that_is_not_utf_8(tmp_path, monkeypatch, encoding, main, arguments, expected):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    Path("η.py").write_text("def rule(a, q): return a")
    Path("sweep.json").write_text(
        json.dumps({"environment_names": ["η"], "agent_names": ["DQN"], "DQN": {"sweeps": {}}})
    )
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), encoding))
    assert main(arguments.split()) < 2
    console.flush()
    assert expected in console.buffer.getvalue().decode(encoding)
