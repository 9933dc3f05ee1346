"""Reading the arguments of one call of an update."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fta._arrays import NUMPY, Array, Namespace, shared_namespace
from fta._arrays.arguments import broadcasts, equal_sizes
from fta._arrays.sparse import Sparse, from_scipy, is_ready_for, is_scipy_sparse
from fta._plumbing.arguments import NUMBERS, check_range
from fta._rules import at_most_largest, product

ORDINARY_A = 1e38  # Below this, a is finite in float32 too.


def in_range(xp: Namespace, name: str, given: Any, array: Array, high: float = math.inf) -> Array:
    """`array`, once the caller's `given` is known to be from 0 to `high`, or cannot be read."""
    if isinstance(given, NUMBERS):
        check_range(name, given, 0, high)
    elif xp.values_are_readable and array.size:
        check_range(name, array.item(array.argmin()), 0, high)  # On a few numbers, this is quicker than `min`.
        if high < math.inf:
            check_range(name, array.item(array.argmax()), 0, high)
    return array


def read_indices(xp: Namespace, name: str, given: Any, like: Array, size: int | None, why: Callable[[], str]) -> Array:
    """Integers as indices on the device of `like`. Where their values can be read, they must be below `size`."""
    given = xp.from_host(given, like) if xp.is_compiling() and not xp.owns(given) else given
    on_host = xp.values_are_readable or not xp.owns(given)
    library, array = (NUMPY, np.asarray(given)) if on_host else (xp, xp.as_array(given))
    if (library.kind(array.dtype) != "integer" or library.is_boolean(array.dtype)) and 0 not in array.shape:
        raise TypeError(f"{name} must hold integers, but it has dtype {array.dtype}.")
    if not on_host:
        return xp.as_index(array)
    if array.size:
        lowest, highest = array.item(array.argmin()), array.item(array.argmax())
        if lowest < 0 or (size is not None and highest >= size):
            raise IndexError(f"{name}={lowest if lowest < 0 else highest} is out of range: {why()}.")
    return xp.from_host(array.astype(np.intp, copy=False), like)


def nan_if_out_of_range(xp: Namespace, x: Sparse, size: Any) -> Sparse:
    """Where nothing can raise an error, a bad index would read or move some other weight. It gets a NaN instead."""
    if xp.values_are_readable or xp.refuses_bad_indices(x.indices):
        return x
    inside, one = (x.indices >= 0) & (x.indices < size), xp.like(1.0, x.values)
    # The root of -1 makes a NaN only where one is needed. jax_debug_nans would object to a constant NaN.
    factor = xp.sqrt(xp.where(inside, one, -one))
    return Sparse(xp.where(inside, x.indices, xp.zeros_like(x.indices)), x.values * factor)


class Reader:
    """Brings a call's other arguments to the framework and dtype of its weights, and checks their shapes.

    The weights have shape (..., n), and their leading axes are independent learners. What a method returns has either
    all of those axes or none, since JAX can be set to refuse anything between.
    """

    def __init__(self, arguments: dict[str, Any]) -> None:
        self.name = name = next(iter(arguments))  # The weights come first.
        self.xp = shared_namespace(arguments)
        self.w, self.dtype = self.xp.widen(arguments[name], name)
        self.shape = self.xp.static_shape(self.w)
        if not self.shape:
            raise ValueError(f"{name} must have shape (..., n), but it has shape ().")
        self.sizes = self.xp.shape(self.w) if None in self.shape else self.shape

    def _only_if(self, fits: Any, name: str, x: Array, advice: str) -> Array:
        if fits is True:
            return x
        shape = self.xp.static_shape(x)
        return self.xp.only_if(
            fits, x, lambda: f"{name} has shape {shape}, but {self.name} has shape {self.shape}. {advice}"
        )

    def _one_per_learner(self, name: str, x: Array, own_axes: int) -> Array:
        """`x`, whose axes before its `own_axes` last ones must broadcast to the learners."""
        if len(x.shape) == own_axes:
            return x
        advice = (
            f"An update takes one example per learner, and the learners are the leading axes of {self.name}: loop "
            f"over a minibatch, or give {self.name} a row for each learner."
        )
        leading = self.xp.shape(x)[: len(x.shape) - own_axes]
        x = self._only_if(broadcasts(leading, self.sizes[:-1]), name, x, advice)
        return self.xp.with_rank(x, len(self.shape) - 1 + own_axes)

    def _array(self, name: str, value: Any) -> Array:
        if value is None:
            raise TypeError(f"{name} must be a number or an array, but got {name}=None.")
        return self.xp.like(value, self.w)

    def number(self, name: str, value: Any) -> Array:
        """One number for each learner, or for all."""
        if type(value) is float:
            return self.xp.like(value, self.w)
        return self._one_per_learner(name, self._array(name, value), 0)

    def bounded(self, name: str, value: Any, high: float = math.inf) -> Array:
        """A `number` from 0 to `high`."""
        if type(value) is float and 0 <= value <= high:
            return self.xp.like(value, self.w)
        return in_range(self.xp, name, value, self.number(name, value), high)

    def weighted_alpha(self, alpha: Any, importance: Any) -> Array:
        """The rule's a = alpha * importance. It is finite, and 0 if either is."""
        xp = self.xp
        if isinstance(alpha, NUMBERS) and isinstance(importance, NUMBERS):
            if not (alpha >= 0 and importance >= 0):
                check_range("alpha", alpha)
                check_range("importance", importance)
            a = xp.like(float(alpha) * float(importance) if alpha and importance else 0.0, self.w)
        else:
            a = product(xp, self.bounded("alpha", alpha), self.bounded("importance", importance))
        return a if xp.known_to_hold(a < ORDINARY_A) else at_most_largest(xp, a)

    def per_weight(self, name: str, value: Any, unit: str = "weight") -> Array:
        """One number for each weight, or any shape that broadcasts to that."""
        array = self._array(name, value)
        array = self._only_if(broadcasts(self.xp.shape(array), self.sizes), name, array, f"Pass one per {unit}.")
        return self._one_per_learner(name, array, 1) if len(array.shape) else array

    def carried(self, name: str, value: Any, *, per_weight: bool = True) -> Array:
        """A piece of state from the last call, with one number for each weight or for each learner."""
        array = self._array(name, value)
        fits = equal_sizes(self.xp.shape(array), self.sizes if per_weight else self.sizes[:-1])
        return self._only_if(fits, name, array, "Pass the state that the last call returned, or start a new one.")

    def _indices(self, name: str, given: Any) -> Array:
        return read_indices(self.xp, name, given, self.w, self.shape[-1], lambda: f"{self.name} has shape {self.shape}")

    def _nan_if_out_of_range(self, x: Sparse) -> Sparse:
        size = self.sizes[-1]
        return nan_if_out_of_range(self.xp, x, self.xp.as_index(size) if self.shape[-1] is None else size)

    def _sparse(self, name: str, x: Sparse) -> Sparse:
        xp = self.xp
        indices, values = self._indices(f"{name}.indices", x.indices), xp.like(x.values, self.w)
        shape, other = xp.static_shape(indices), xp.static_shape(values)
        if shape != other or not shape or None in shape:
            values = xp.only_if(
                bool(shape) and equal_sizes(xp.shape(indices), xp.shape(values)),
                values,
                lambda: (
                    f"{name}.indices has shape {shape}, but {name}.values has shape {other}. Both must be (..., m)."
                ),
            )
        if len(shape) > 1:
            indices, values = self._one_per_learner(name, indices, 1), self._one_per_learner(name, values, 1)
        return self._nan_if_out_of_range(Sparse(indices, values))

    def features(self, name: str, x: Any) -> Array | Sparse:
        """A feature vector for each learner, or for all."""
        if isinstance(x, Sparse):
            return x if is_ready_for(self.w, x) else self._sparse(name, x)
        if type(x) is type(self.w) is np.ndarray and x.shape == self.shape and x.dtype == self.w.dtype:
            return x
        from_matrix = type(x) is not np.ndarray and is_scipy_sparse(x)
        if not from_matrix:
            x = self._array(name, x)
        shape = self.xp.static_shape(x)
        if shape == self.shape and None not in shape and not from_matrix:
            return x
        x = self._only_if(equal_sizes(self.xp.shape(x)[-1:], self.sizes[-1:]), name, x, "Their last axes must agree.")
        return self._sparse(name, from_scipy(x)) if from_matrix else self._one_per_learner(name, x, 1)

    def one_hot(self, name: str, state: Any) -> Sparse:
        """The features of a table's state."""
        index = self._one_per_learner(name, self._indices(name, state), 0)[..., None]
        return self._nan_if_out_of_range(Sparse(index, self.xp.astype(index == index, self.w.dtype)))
