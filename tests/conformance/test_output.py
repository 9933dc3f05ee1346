"""What `fta-conform` prints beside its results."""

import re
import subprocess
import sys

from fta_conformance._cases import Result
from fta_conformance._findings import Finding
from fta_conformance._reporting.report import Report


def test_a_skipped_note_names_exactly_its_cells():
    skipped = {"a": {"numpy eager", "jax eager", "jax jit"}, "b": {"jax jit"}, "c": {"jax jit"}, "d": set()}
    results = [
        Result(check, *column.split(), *(("skip", (Finding("Too slow."),)) if column in columns else ("pass",)))
        for column in ("numpy eager", "jax eager", "jax jit")
        for check, columns in skipped.items()
    ]
    report = Report("subject", "exact", "cpu", False, tuple(results))
    note = "Skipped: a on numpy, jax; b, c on jax jit. Too slow."
    assert note in str(report).splitlines()
    assert f"<p>{note}</p>" in report.to_html()


def standard_error(folder, *arguments):
    command = [sys.executable, "-m", "fta_conformance", "--checks", "step-rules", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr.splitlines()


def test_a_frameworks_logging_stays_out_of_a_run_that_passes(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_LOGGING_LEVEL", "DEBUG")
    lines = standard_error(tmp_path, "--backends", "jax")
    assert [re.sub(r"^\[.* s\] ", "", line) for line in lines[:3]] == ["jax eager: ok", "jax jit: ok", "jax vmap: ok"]
    assert "Logged during the run:" not in lines


def test_what_a_candidate_logs_follows_the_progress(tmp_path):
    (tmp_path / "mine.py").write_text("import os\ndef rule(a, q):\n    os.write(2, b'called\\n')\n    return a")
    lines = standard_error(tmp_path, "--candidate", "mine:rule", "--kind", "capped", "--backends", "numpy")
    assert lines[0].endswith("numpy eager: FAILED")
    assert lines[1:4] == ["", "Logged during the run:", "called"]
