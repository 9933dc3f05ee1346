"""Errors that name the extra which a missing package belongs to."""

from importlib.util import find_spec

_MODULES = {
    "experiments": ("jax", "optax", "matplotlib", "pandas", "tqdm"),
    "cluster": ("distributed",),
    "control": ("gymnasium", "safetensors"),
    "box2d": ("Box2D", "pygame"),
    "mujoco": ("mujoco", "imageio"),
    "highway": ("highway_env",),
    "streaming": ("river", "sklearn", "vowpalwabbit"),
}


class MissingExtra(ModuleNotFoundError):
    """A package of one of the project's extras is not installed."""


def require(extra: str) -> None:
    for module in _MODULES[extra]:
        if find_spec(module) is None:
            raise MissingExtra(
                f"This needs {module}, from the extra '{extra}'. In the project's folder, run: pip install '.[{extra}]'"
            )
