"""The Fuzzy Tiling Activation and sliding-step updates, on NumPy, PyTorch, TensorFlow, JAX and MLX arrays."""

from fta import _stored, step_rules
from fta._arrays import Sparse
from fta._auto_scale.rescale import rescale
from fta._linear.losses import quantile
from fta._linear.schedule import decayed_alpha
from fta._linear.sgd import sgd_step, sgd_update
from fta._linear.sparse_traces import SparseTrace, td_lambda_step
from fta._linear.td import (
    follow_on,
    residual_gradient_step,
    residual_gradient_update,
    tabular_td_step,
    tabular_td_update,
    td_error,
    td_step,
    td_update,
)
from fta._linear.tile_coder import TileCoder
from fta._linear.traces import Trace, td_lambda_update
from fta._linear.tuning import TunedRates, tune_rates
from fta._linear.weights import add_step, predict
from fta._tiles.activation import activate, derivative
from fta._tiles.active import active_tiles
from fta._tiles.diagnosis import Diagnosis, diagnose
from fta._tiles.linear import linear
from fta._tiles.measures import Interference, gradient_interference, instance_sparsity, overlap_sparsity
from fta._tiles.penalty import out_of_bounds_penalty
from fta._tiles.radial import rbf
from fta._tiles.tiling import Tiling
from fta._tiles.watch import watch

__version__ = "0.3.0"

__all__ = [
    "Diagnosis",
    "Interference",
    "Sparse",
    "SparseTrace",
    "TileCoder",
    "Tiling",
    "Trace",
    "TunedRates",
    "activate",
    "active_tiles",
    "add_step",
    "decayed_alpha",
    "derivative",
    "diagnose",
    "follow_on",
    "gradient_interference",
    "instance_sparsity",
    "linear",
    "out_of_bounds_penalty",
    "overlap_sparsity",
    "predict",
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
    "td_lambda_step",
    "td_lambda_update",
    "td_step",
    "td_update",
    "tune_rates",
    "watch",
]

_stored.keep_former_modules()
