import importlib
import importlib.metadata
import inspect
from pathlib import Path

import pytest

import fta

PUBLIC = {
    "fta": """Diagnosis Interference Sparse SparseTrace Tiling
        activate active_tiles decayed_alpha derivative diagnose follow_on gradient_interference
        instance_sparsity linear out_of_bounds_penalty overlap_sparsity quantile rbf rescale residual_gradient_step
        residual_gradient_update sgd_step sgd_update step_rules tabular_td_step tabular_td_update td_error td_step
        td_update watch Trace TunedRates TileCoder add_step predict td_lambda_step td_lambda_update
        tune_rates""",
    "fta.step_rules": "capped implicit normalized plain sliding substeps",
    "fta_conformance": "Report cases check compare copy_weights",
    "fta_torch": "AutoFTA FTA FTALinear Sliding SlidingTD",
    "fta_keras": "AutoFTA FTA FTALinear Sliding SlidingModel",
    "fta_flax": "AutoFTA FTA FTALinear linen",
    "fta_flax.linen": "AutoFTA FTA FTALinear",
    "fta_optax": "SlidingState accumulate sliding sliding_td",
    "fta_streaming": "AutoClassifier AutoRegressor Regressor TDPredictor",
    "fta_streaming.river": "AutoClassifier AutoRegressor FTAFeatures FTARegressor",
    "fta_streaming.sklearn": "AutoClassifier AutoRegressor FTAFeatures",
    "fta_tf1": "AdamState FTA NumpyNetwork load load_adam original read_variables restore",
    "fta_experiments": "Network Problem chicken five_state learn random_walk two_state",
}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_public_names(name):
    module = importlib.import_module(name)
    assert sorted(module.__all__) == sorted(PUBLIC[name].split())
    assert all(hasattr(module, public) for public in module.__all__)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_source_of_each_public_class_and_function_is_found(name):
    for public in PUBLIC[name].split():
        found = getattr(importlib.import_module(name), public)
        if inspect.isclass(found) or inspect.isfunction(found):
            assert f"{'class' if inspect.isclass(found) else 'def'} {public}" in inspect.getsource(found)


def test_the_version_is_the_installed_one_and_the_cited_one():
    cited = (Path(__file__).parents[2] / "CITATION.cff").read_text(encoding="utf-8").splitlines()
    assert fta.__version__ == importlib.metadata.version("fuzzy-tiling")
    assert f"version: {fta.__version__}" in cited


def test_no_framework_is_loaded_unasked(python):
    source = """
        import sys, fta, fta_conformance
        fta.activate([0.5], fta.Tiling(0, 1, 4)), fta.sgd_update([0.0], [1.0], 1.0, alpha=0.1)
        print(sorted({"torch", "jax", "tensorflow", "keras", "matplotlib"} & set(sys.modules)))
    """
    assert python(source).strip() == "[]"


@pytest.mark.parametrize("tensorflow_first", [True, False])
def test_tensorflow_and_torch_compile_in_either_order(python, tensorflow_first):
    source = """
        import sys, fta
        tiling = fta.Tiling(0, 1, 4)  # Before any framework is there.

        def in_tensorflow():
            import tensorflow as tf
            print(tf.function(fta.activate)(tf.constant([0.375]), tiling).numpy().tolist())

        def in_torch():
            import torch
            print(torch.compile(lambda z: fta.activate(z, tiling), fullgraph=True)(torch.tensor([0.375])).tolist())

        for run in (in_tensorflow, in_torch)[:: int(sys.argv[1])]:
            run()
    """
    assert python(source, 1 if tensorflow_first else -1).splitlines() == ["[0.875, 1.0, 0.875, 0.0]"] * 2


def test_a_tiling_older_than_the_import_of_torch_exports(python):
    source = """
        import fta
        tiling = fta.Tiling(0, 1, 4)
        import torch

        class Model(torch.nn.Module):
            def forward(self, z):
                return fta.activate(z, tiling)

        for strict in (False, True):
            program = torch.export.export(Model(), (torch.zeros(1),), strict=strict)
            print(program.module()(torch.tensor([0.375])).tolist())
    """
    assert python(source).splitlines() == ["[0.875, 1.0, 0.875, 0.0]"] * 2
