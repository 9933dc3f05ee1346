"""The error that names the extra which a missing package belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtra(ModuleNotFoundError):
    """A package of one of the project's extras is not installed."""


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """A block of imports that `extra` makes possible."""
    try:
        yield
    except ModuleNotFoundError as error:
        module, advice = str(error.name).partition(".")[0], ""
        if extra == "keras" and module in ("tensorflow", "jax", "torch"):
            extra, advice = module, " Or set KERAS_BACKEND to a framework that is installed."
        raise MissingExtra(
            f"{purpose} needs {module}, from the extra '{extra}'. "
            f"In the project's folder, run `pip install '.[{extra}]'`.{advice}",
            name=module,
        ) from error
