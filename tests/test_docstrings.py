"""Every public function and class has an example, and it runs with no names but those that it imports."""

import doctest
import importlib

import pytest

from tests.released.samples import PACKAGES


@pytest.mark.parametrize("package", PACKAGES)
def test_examples_in_docstrings(package, readers_folder):
    module, runner, without_example = importlib.import_module(package), doctest.DocTestRunner(), []
    for name in module.__all__:
        item = getattr(module, name)
        if not hasattr(item, "__qualname__"):
            continue
        found = doctest.DocTestFinder().find(item, module=False, globs={})
        found = [each for each in found if each.examples and not each.name.rpartition(".")[2].startswith("_")]
        if not found:
            without_example.append(name)
        for each in found:
            runner.run(each)
    assert (runner.failures, without_example) == (0, [])
