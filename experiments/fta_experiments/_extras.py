"""Errors that name the extra which a missing package belongs to."""

from importlib.util import find_spec

from fta_plumbing.extras import missing_extra

_MODULES = {
    "experiments": ("jax", "optax", "matplotlib", "pandas", "tqdm"),
    "cluster": ("distributed",),
    "control": ("gymnasium", "safetensors"),
    "box2d": ("Box2D", "pygame"),
    "mujoco": ("mujoco", "imageio"),
    "highway": ("highway_env",),
    "traces": ("gymnasium", "swifttd", "pmdarima", "vega_datasets"),
    "streaming": ("river", "sklearn", "statsmodels", "vowpalwabbit"),
}


def require(extra: str) -> None:
    for module in _MODULES[extra]:
        if find_spec(module) is None:
            raise missing_extra("This", module, extra)
