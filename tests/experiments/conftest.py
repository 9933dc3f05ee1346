import os

import jax
import pytest

from fta_experiments._reproduce import main


@pytest.fixture
def reproduce(capsys):
    """Run `fta-reproduce` in this process. It returns the exit status, and what was printed to stdout and stderr."""
    # The command tunes JAX through the environment. Once JAX has run, that cannot reach the tests that follow.
    jax.jit(lambda: 0)()
    environment = dict(os.environ)
    asynchronous = jax.config.read("jax_cpu_enable_async_dispatch")

    def run(*arguments, **settings):
        assignments = [f"--set={name}={value}" for name, value in settings.items()]
        return main([*map(str, arguments), *assignments]), *capsys.readouterr()

    yield run
    os.environ.clear()
    os.environ.update(environment)
    jax.config.update("jax_cpu_enable_async_dispatch", asynchronous)
