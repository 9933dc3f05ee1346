"""The packages of each extra that a study needs, so that it can refuse before any job starts."""

from importlib.util import find_spec

from fta._plumbing.extras import needing

_MODULES = {
    "experiments": ("jax", "optax", "matplotlib", "pandas", "tqdm"),
    "cluster": ("distributed",),
    "control": ("gymnasium", "safetensors"),
    "box2d": ("Box2D", "pygame"),
    "mujoco": ("mujoco", "imageio"),
    "highway": ("highway_env",),
    "minatar": ("minatar",),
    "traces": ("gymnasium", "swifttd", "pmdarima", "vega_datasets"),
    "streaming": ("river", "sklearn", "statsmodels", "pmdarima", "vega_datasets", "vowpalwabbit"),
}


def require(extra: str) -> None:
    with needing(extra, "This"):
        for module in _MODULES[extra]:
            if find_spec(module) is None:
                raise ModuleNotFoundError(name=module)
