"""Types by which an editor sees that a public function gives back the caller's type of array."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar


class _Array(Protocol):
    @property
    def shape(self) -> Any: ...

    @property
    def dtype(self) -> Any: ...


if TYPE_CHECKING:
    import typing_extensions

    # The default is for a list or a number, whose result may belong to the framework of another argument.
    ArrayT = typing_extensions.TypeVar("ArrayT", bound=_Array, default=Any)
else:
    ArrayT = TypeVar("ArrayT")

ArrayLike: TypeAlias = ArrayT | Sequence[Any] | float
