"""The weights in one call of an update, and the arguments that go with them."""

from typing import Any

from fta._arrays import Array, shared_namespace
from fta._arrays.arguments import fits
from fta._arrays.sparse import Sparse, merge_repeats
from fta._updates.rule_base import largest
from fta_plumbing.arguments import NUMBERS, check_range


class Learners:
    """Weights of shape (..., n), whose leading axes are independent learners.

    Its methods bring another argument to the weights' framework and dtype, and check that it fits their shape.
    """

    def __init__(self, **arguments: Any) -> None:
        self.name = name = next(iter(arguments))  # The weights come first.
        self.xp = shared_namespace(arguments)
        self.w, self.dtype = self.xp.widen(arguments[name], name)
        self.shape = self.xp.static_shape(self.w)
        if not self.shape:
            raise ValueError(f"{name} must have shape (..., n), but it has shape ().")

    def _check_learners(self, name: str, shape: tuple[Any, ...], learners: tuple[Any, ...]) -> None:
        if learners and not fits(learners, self.shape[:-1]):
            raise ValueError(
                f"{name} has shape {shape}, but {self.name} has shape {self.shape}. An update takes one example per "
                f"learner, and the learners are the leading axes of {self.name}: loop over a minibatch, or give "
                f"{self.name} a row for each learner."
            )

    def _for_each(self, x: Array) -> Array:
        """Broadcast (..., m) to every learner."""
        xp = self.xp
        if xp.static_shape(x)[:-1] == self.shape[:-1] and None not in self.shape:
            return x
        return xp.broadcast_to(x, (*xp.shape(self.w)[:-1], xp.shape(x)[-1]))

    def number(self, name: str, value: Any) -> Array:
        """One number for each learner, or for all."""
        if value is None:
            raise TypeError(f"{name} must be a number or an array, but got {name}=None.")
        array = self.xp.like(value, self.w)
        if type(value) is not float:
            shape = self.xp.static_shape(array)
            self._check_learners(name, shape, shape)
        return array

    def weighted_alpha(self, alpha: Any, importance: Any) -> Array:
        check_range("alpha", alpha)
        check_range("importance", importance)
        xp = self.xp
        if isinstance(alpha, NUMBERS) and isinstance(importance, NUMBERS):
            a = xp.like(float(alpha) * float(importance), self.w)
        else:
            a = self.number("alpha", alpha) * self.number("importance", importance)
        return a if xp.known_to_hold(a < 1e38) else xp.minimum(a, largest(xp, a))

    def indices(self, name: str, value: Any) -> Array:
        xp = self.xp
        array = xp.as_array(value) if xp.owns(value) else xp.from_host(value, self.w)
        if xp.kind(array.dtype) != "integer" and 0 not in xp.static_shape(array):
            raise TypeError(f"{name} must hold integers, but it has dtype {array.dtype}.")
        return xp.as_index(array)

    def features(self, name: str, x: Any) -> Array | Sparse:
        """A feature vector for each learner, or for all."""
        xp = self.xp
        if not isinstance(x, Sparse):
            x = xp.like(x, self.w)
            shape = xp.static_shape(x)
            if shape == self.shape:
                return x
            if not shape or (None not in (shape[-1], self.shape[-1]) and shape[-1] != self.shape[-1]):
                raise ValueError(
                    f"{name} has shape {shape}, but {self.name} has shape {self.shape}. Their last axes must agree."
                )
            self._check_learners(name, shape, shape[:-1])
            return x
        x = Sparse(self.indices(f"{name}.indices", x.indices), xp.like(x.values, self.w))
        shape, other = xp.static_shape(x.indices), xp.static_shape(x.values)
        if not shape or shape != other:
            raise ValueError(
                f"{name}.indices has shape {shape}, but {name}.values has shape {other}. Both must be (..., m)."
            )
        self._check_learners(name, shape, shape[:-1])
        return x

    def one_hot(self, name: str, state: Any) -> Sparse:
        """The features of a table's state."""
        size = self.shape[-1]
        if isinstance(state, NUMBERS) and size is not None and not 0 <= state < size:
            raise IndexError(f"{name}={state} is out of range: {self.name} has shape {self.shape}.")
        index = self.indices(name, state)
        shape = self.xp.static_shape(index)
        self._check_learners(name, shape, shape)
        index = index[..., None]
        return Sparse(index, self.xp.astype(index == index, self.w.dtype))

    def pick(self, table: Array, indices: Array) -> Array:
        """Each learner's entries of a table that broadcasts to the weights' shape."""
        if len(table.shape) == 1:
            return self.xp.take_unchecked(table, indices)
        return self.xp.take_along_axis(self._for_each(table), self._for_each(indices), axis=-1)

    def share(self, x: Array | Sparse) -> bool:
        """Whether `x` is one dense example for several learners."""
        return len(self.shape) > 1 and not isinstance(x, Sparse) and len(x.shape) == 1

    def predict(self, x: Array | Sparse) -> Array:
        if isinstance(x, Sparse):
            return self.xp.dot(self.pick(self.w, x.indices), x.values)
        return self.xp.dot(self.w, x)

    def merged(self, x: Array | Sparse) -> Array | Sparse:
        return merge_repeats(self.xp, x) if isinstance(x, Sparse) else x

    def difference(self, x: Array | Sparse, discount: Array, x_next: Array | Sparse) -> Array | Sparse:
        """x - discount * x_next, which is sparse if both are."""
        xp, factor = self.xp, -discount[..., None]
        if isinstance(x, Sparse) and isinstance(x_next, Sparse):
            parts = (x.indices, x_next.indices), (x.values, factor * x_next.values)
            return Sparse(*[xp.concat([self._for_each(each) for each in pair], axis=-1) for pair in parts])
        x, x_next = [self._add(xp.zeros_like(self.w), v) if isinstance(v, Sparse) else v for v in (x, x_next)]
        return x + factor * x_next

    def _add(self, base: Array, change: Array | Sparse) -> Array:
        if isinstance(change, Sparse):
            return self.xp.scatter_add(base, self._for_each(change.indices), self._for_each(change.values))
        return base + change

    def updated(self, change: Array | Sparse) -> Array:
        """The new weights, in the caller's dtype."""
        return self.xp.cast(self._add(self.w, change), self.dtype)

    def step(self, change: Array | Sparse) -> Array | Sparse:
        """Every learner's change, in the caller's dtype."""
        if isinstance(change, Sparse):
            return Sparse(self._for_each(change.indices), self.step(change.values))
        return self.xp.cast(self._for_each(change), self.dtype)
