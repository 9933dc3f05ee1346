"""What is logged about a representation (sections A.5.1 and A.5.6)."""

from typing import Any

import jax
import jax.numpy as jnp

import fta
from fta_experiments._control.layers import Layers
from fta_experiments._control.learner import flat

SAMPLES = 64


def sparsity(features: Any) -> dict[str, Any]:
    """From the features of two batches, one after the other."""
    one, other = jnp.split(features, 2)
    return {"instance": fta.instance_sparsity(one).mean(), "overlap": fta.overlap_sparsity(one, other).mean()}


def interference(gradients: Layers) -> dict[str, Any]:
    """m1, m2 and m3 from each sample's gradient: of all weights, and of the second layer's."""
    return {
        f"m{number}{suffix}": value
        for suffix, part in (("", gradients), ("_layer2", gradients[1]))
        for number, value in enumerate(fta.gradient_interference(jax.vmap(flat)(part)), 1)
    }
