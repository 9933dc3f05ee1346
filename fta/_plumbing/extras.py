"""The error that names the extra which a missing package belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtra(ModuleNotFoundError):
    """A package of one of the project's extras is not installed."""


def missing_extra(purpose: str, module: str, extra: str, advice: str = "") -> MissingExtra:
    command = f"pip install '.[{extra}]'"
    message = f"{purpose} needs {module}, from the extra '{extra}'. In the project's folder, run `{command}`."
    return MissingExtra(f"{message} {advice}".strip(), name=module)


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """A block of imports that `extra` makes possible."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise missing_extra(purpose, str(error.name).partition(".")[0], extra) from error
