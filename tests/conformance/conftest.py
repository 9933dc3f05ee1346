import sys

import pytest

from fta_conformance._cli import main


@pytest.fixture
def conform(capsys, monkeypatch, tmp_path):
    """Run `fta-conform` in an empty folder, and return its exit status and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run
