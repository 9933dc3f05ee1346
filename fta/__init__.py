"""The Fuzzy Tiling Activation and sliding-step updates, on NumPy, PyTorch, TensorFlow and JAX arrays."""

from fta import step_rules
from fta._activation import activate, derivative
from fta._diagnosis import diagnose
from fta._gather import active_tiles, linear
from fta._losses import quantile
from fta._measures import gradient_interference, instance_sparsity, overlap_sparsity
from fta._penalty import out_of_bounds_penalty
from fta._radial import rbf
from fta._rescale import rescale
from fta._schedule import decayed_alpha
from fta._sgd import sgd_step, sgd_update
from fta._sparse import Sparse
from fta._td import (
    follow_on,
    residual_gradient_step,
    residual_gradient_update,
    tabular_td_step,
    tabular_td_update,
    td_error,
    td_step,
    td_update,
)
from fta._tiling import Tiling

__all__ = [
    "Sparse",
    "Tiling",
    "activate",
    "active_tiles",
    "decayed_alpha",
    "derivative",
    "diagnose",
    "follow_on",
    "gradient_interference",
    "instance_sparsity",
    "linear",
    "out_of_bounds_penalty",
    "overlap_sparsity",
    "quantile",
    "rbf",
    "rescale",
    "residual_gradient_step",
    "residual_gradient_update",
    "sgd_step",
    "sgd_update",
    "step_rules",
    "tabular_td_step",
    "tabular_td_update",
    "td_error",
    "td_step",
    "td_update",
]

# Pickles name the public path, which stays.
Sparse.__module__ = Tiling.__module__ = __name__
