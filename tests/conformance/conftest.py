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


@pytest.fixture
def compile_quickly():
    """For tests whose JAX programs run once, where optimizing them would take most of the time."""
    import jax

    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
