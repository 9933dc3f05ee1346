"""Every public function and class has an example, and it runs."""

import doctest
import importlib
import sys

import pytest

MODULES = ["fta", "fta.step_rules", "fta_torch", "fta_keras", "fta_flax", "fta_flax.linen", "fta_conformance"]
MODULES += ["fta_optax", "fta_streaming", "fta_streaming.river", "fta_streaming.sklearn"]


@pytest.mark.parametrize("name", MODULES)
def test_examples_in_docstrings(name):
    module = importlib.import_module(name)
    runner = doctest.DocTestRunner()
    for public in module.__all__:
        item = getattr(module, public)
        if not hasattr(item, "__qualname__"):
            continue
        home = getattr(item, "__globals__", None) or defining_globals(item)
        examples = doctest.DocTestFinder().find(item, module=False, globs=dict(home) | {public: item})
        examples = [each for each in examples if not each.name.rpartition(".")[2].startswith("_")]
        assert any(example.examples for example in examples), f"{name}.{public} has no example"
        for example in examples:
            runner.run(example)
    assert runner.failures == 0


def defining_globals(cls):
    homes = [module for key, module in list(sys.modules.items()) if key.startswith("fta")]
    return max(
        (vars(home) for home in homes if vars(home).get(cls.__name__) is cls),
        key=lambda names: "np" in names or "__path__" not in names,
    )
