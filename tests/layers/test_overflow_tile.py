"""The manual's recipe for the overflow tile, against values recorded from fuzzy-tiling-activation 0.1.2.

Each case of data/overflow_tile.npz has 40 random rows that reach past both bounds, and then rows on the breakpoints if
those are exact in binary. It holds that package's features in PyTorch and JAX, the state dict and outputs of its layer
followed by `nn.Linear`, and for the random rows the gradient of those outputs' sum.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

import fta
from tests.test_docs import ROOT, blocks

# Each comment has the package's bound, spillover_base, spillover_mode, tile_width and num_tiles.
TILINGS = {
    "derive_from_bound": fta.Tiling(-4, 4, 8, 4 / 2**2),  # 4, 2, "derive_from_bound", None, 8
    "derive_from_tile_width": fta.Tiling(-1, 1, 10, 0.2 * 1.5),  # 1, 1, "derive_from_tile_width", None, 10
    "raw": fta.Tiling(-20, 20, 20, 2),  # 20, 2, "raw", None, 20
    "tile_width": fta.Tiling(-1, -1 + 3 * 0.75, 3, 0.25),  # 1, 0.25, "raw", 0.75, None
}


@pytest.fixture(scope="module")
def recipe():
    names = {"fta": fta, "jax": jax, "jnp": jnp, "nn": nn, "torch": torch}
    for _, source in blocks(ROOT / "docs/layer-recipes.md"):
        if "overflow" in source.lower():
            exec(source, names)
    return names


@pytest.fixture(params=TILINGS)
def case(request):
    with np.load(Path(__file__).parent / "data/overflow_tile.npz") as file:
        recorded = {key.partition("/")[2]: file[key] for key in file if key.startswith(f"{request.param}/")}
    return TILINGS[request.param], recorded


def test_pytorch_loads_the_weights_and_has_the_outputs_and_gradients(recipe, case):
    tiling, recorded = case
    model = nn.Sequential(recipe["OverflowFTA"](tiling), nn.Linear(3 * (tiling.tiles + 1), 2))
    model.load_state_dict({name: torch.tensor(recorded[f"state/{name}"]) for name in ("1.weight", "1.bias")})
    z = torch.tensor(recorded["z"], requires_grad=True)
    model(z).sum().backward()
    assert_allclose(model[0](z).detach(), recorded["torch/features"], atol=4e-6)
    assert_allclose(model(z).detach(), recorded["torch/output"], atol=4e-6)
    assert_allclose(z.grad[:40], recorded["torch/gradient"], atol=1e-6)


def test_jax_has_the_outputs_and_gradients(recipe, case):
    tiling, recorded = case

    def total(z):
        features = recipe["overflow_fta"](z, tiling)
        return (features @ recorded["state/1.weight"].T).sum(), features

    gradient, features = jax.jit(jax.grad(total, has_aux=True))(recorded["z"])
    assert_allclose(features, recorded["jax/features"], atol=4e-6)
    assert_allclose(gradient[:40], recorded["jax/gradient"], atol=1e-6)
