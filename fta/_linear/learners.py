"""Arithmetic between the weights of many learners and dense or sparse features."""

from typing import Any

from fta._arrays import Array
from fta._arrays.arguments import per_vector, same_rank
from fta._arrays.sparse import Sparse, merge_repeats
from fta._linear.direction import Direction, direction_of
from fta._linear.reader import Reader, in_range


class Learners(Reader):
    """The weights in one call of an update. The methods take arguments that `Reader`'s methods have returned."""

    def for_each(self, x: Array) -> Array:
        """Broadcast (..., m) to every learner."""
        return x if len(self.shape) == 1 else self.xp.broadcast_rows(x, self.w)

    def _whole(self, x: Array) -> Array:
        """Broadcast (..., n) to the weights' shape."""
        return x if self.xp.static_shape(x) == self.shape and None not in self.shape else self.for_each(x)

    def entries(self, table: Array, indices: Array) -> Array:
        """Each learner's entries of a `per_weight` table."""
        xp = self.xp
        if xp.static_shape(table)[-1:] in ((), (1,)):
            return table
        return self._gather(xp.broadcast_to(table, (*xp.shape(table)[:-1], self.sizes[-1])), indices)

    def _gather(self, table: Array, indices: Array) -> Array:
        if len(table.shape) > 1:
            table, indices = self._whole(table), self.for_each(indices)
        elif len(indices.shape) > 1:
            return self.xp.take_rows(table, indices)
        return self.xp.take_along_axis(table, indices, axis=-1)

    def dot(self, table: Array, x: Array | Sparse) -> Array:
        """table · x for each learner, where `table` has the weights' shape."""
        if isinstance(x, Sparse):
            return self.xp.dot(self._gather(table, x.indices), x.values)
        return self.xp.dot(table, x)

    def predict(self, x: Array | Sparse) -> Array:
        return self.dot(self.w, x)

    def _unless_terminal(self, x_next: Array | Sparse, discount: Array) -> Array | Sparse:
        """`x_next`, or zeros where the discount is 0. Multiplying by 0 would leave a NaN in values and gradients."""
        if self.xp.known_to_hold(discount != 0):
            return x_next
        if isinstance(x_next, Sparse):
            return Sparse(x_next.indices, self._unless_terminal(x_next.values, discount))
        if len(discount.shape):
            discount, x_next = same_rank(self.xp, discount[..., None], x_next)
        return self.xp.where(discount == 0, 0.0, x_next)

    def predict_next(self, x_next: Array | Sparse, discount: Array) -> Array:
        """The next state's value. It is 0 where the discount is, even if a table has NaN for that state."""
        xp = self.xp
        if xp.known_to_hold(discount != 0):
            return self.predict(x_next)
        # One vector for all the learners stays one, since a matrix-vector product is quicker.
        x_next = self._unless_terminal(x_next, xp.sum(discount) if self.is_shared(x_next) else discount)
        return xp.where(discount == 0, 0.0, self.predict(x_next))

    def is_shared(self, x: Array | Sparse) -> bool:
        """Whether `x` is one dense example for several learners."""
        return len(self.shape) > 1 and not isinstance(x, Sparse) and len(x.shape) == 1

    def direction(self, x: Array | Sparse, rates: Any) -> Direction:
        """The direction for these features, and the caller's `rates`."""
        if isinstance(x, Sparse):
            x = merge_repeats(self.xp, x)
        if rates is None:
            return direction_of(self.xp, x, None)
        used = self.per_weight("rates", rates)
        if isinstance(x, Sparse):
            used = self.entries(used, x.indices)
        return direction_of(self.xp, x, in_range(self.xp, "rates", rates, used))

    def dense(self, x: Array | Sparse) -> Array:
        return self._add(self.xp.zeros_like(self.w), x) if isinstance(x, Sparse) else x

    def difference(self, x: Array | Sparse, discount: Array, x_next: Array | Sparse) -> Array | Sparse:
        """x - discount * x_next, which is sparse if both are."""
        xp, x_next = self.xp, self._unless_terminal(x_next, discount)
        if isinstance(x, Sparse) and isinstance(x_next, Sparse):
            parts = (x.indices, x_next.indices), (x.values, per_vector(xp, -discount, x_next.values))
            return Sparse(*[xp.concat([self.for_each(each) for each in pair], axis=-1) for pair in parts])
        x, discounted = same_rank(xp, self.dense(x), per_vector(xp, discount, self.dense(x_next)))
        return x - discounted

    def _add(self, base: Array, change: Array | Sparse) -> Array:
        if isinstance(change, Sparse):
            return self.xp.scatter_add(base, self.for_each(change.indices), self.for_each(change.values))
        return base + self.xp.with_rank(change, len(self.shape))

    def updated(self, change: Array | Sparse) -> Array:
        """The new weights, in the caller's dtype."""
        return self.xp.cast(self._add(self.w, change), self.dtype)

    def step(self, change: Array | Sparse) -> Array | Sparse:
        """Every learner's change, in the caller's dtype."""
        xp = self.xp
        if not isinstance(change, Sparse):
            return xp.cast(self._whole(change), self.dtype)
        indices = change.indices + 0  # A copy, since the caller may refill its array before it adds the step.
        return Sparse(self.for_each(indices), xp.cast(self.for_each(change.values), self.dtype))
