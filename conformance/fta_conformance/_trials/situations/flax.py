"""The Flax layers. NNX and Linen models both become one pure function, so that they share their situations."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen, nnx
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import fta_flax
from fta_conformance._reference.floats import BFLOAT16
from fta_conformance._trials.situations import LATER, OUTPUTS, TILING, UNITS, Observed, Situation, X, observed, weight


class _Model(NamedTuple):
    apply: Callable[..., Any]
    """(weights, state, x, mask=None) gives the output and the next state."""
    weights: Any
    state: Any


class _Nnx(nnx.Module):
    def __init__(self, ours: bool, dtype: Any, **auto: Any) -> None:
        options: dict[str, Any] = {"dtype": dtype, "rngs": nnx.Rngs(0)}
        dense: Any = partial(nnx.Linear, out_features=OUTPUTS, **options)
        if ours:
            self.first = nnx.Sequential(fta_flax.FTA.from_tiling(TILING), dense(TILING.out_features(UNITS)))
            self.second: Any = fta_flax.FTALinear(UNITS, OUTPUTS, TILING, **options)
            self.scale: Any = fta_flax.AutoFTA(ramp="continuous", **auto)
        else:
            self.first, self.second = (nnx.Sequential(nnx.relu, dense(UNITS)) for _ in range(2))
            self.scale = nnx.BatchNorm(UNITS, **auto, **options)
        self.third = dense(self.scale.tiling.out_features(UNITS) if ours else UNITS)

    def __call__(self, x: Any, mask: Any) -> Any:
        return jnp.concatenate([self.first(x), self.second(x), self.third(self.scale(x, mask=mask))], axis=-1)


class _Linen(linen.Module):
    ours: bool
    dtype: Any
    use_running_average: bool
    axis_name: str | None

    @linen.compact
    def __call__(self, x: Any, mask: Any) -> Any:
        dense = partial(linen.Dense, OUTPUTS, dtype=self.dtype)
        auto: dict[str, Any] = {"use_running_average": self.use_running_average, "axis_name": self.axis_name}
        if self.ours:
            first = dense()(fta_flax.linen.FTA.from_tiling(TILING)(x))
            second = fta_flax.linen.FTALinear(OUTPUTS, TILING, dtype=self.dtype)(x)
            scale: Any = fta_flax.linen.AutoFTA(ramp="continuous", **auto)
        else:
            first, second, scale = dense()(linen.relu(x)), dense()(linen.relu(x)), linen.BatchNorm(**auto)
        return jnp.concatenate([first, second, dense()(scale(x, mask=mask))], axis=-1)


def _filled(apply: Callable[..., Any], weights: Any, state: Any) -> _Model:
    """A model from the shapes of its variables. Running the initializers would compile each one."""
    weights = jax.tree.map(lambda each: weight(*each.shape), weights)
    return _Model(apply, weights, jax.tree.map(lambda each: jnp.ones(each.shape), state))


def _nnx(ours: bool, dtype: Any = None, frozen: bool = False, axis_name: str | None = None) -> _Model:
    shapes = nnx.eval_shape(lambda: _Nnx(ours, dtype, use_running_average=frozen, axis_name=axis_name))
    parts: Any = nnx.split(shapes, nnx.Param, nnx.BatchStat)
    graph, weights, state = parts

    def apply(weights: Any, state: Any, x: Any, mask: Any = None) -> Any:
        model = nnx.merge(graph, weights, state, copy=True)
        return model(x, mask), nnx.state(model, nnx.BatchStat)

    return _filled(apply, weights, state)


def _linen(ours: bool, dtype: Any = None, frozen: bool = False, axis_name: str | None = None) -> _Model:
    module = _Linen(ours, dtype, frozen, axis_name)
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), X, None))

    def apply(weights: Any, state: Any, x: Any, mask: Any = None) -> Any:
        out, changed = module.apply({"params": weights, "batch_stats": state}, x, mask, mutable="batch_stats")
        return out, changed["batch_stats"]

    return _filled(apply, shapes["params"], shapes["batch_stats"])


def _trained(make: Any, ours: bool, use: Any = lambda apply: apply, x: Any = X, **options: Any) -> Observed:
    """One training call of `use(apply)` under jit, and its gradients."""
    model = make(ours, **options)

    def loss(weights: Any, x: Any) -> Any:
        out, state = use(model.apply)(weights, model.state, x)
        return jnp.sum(out.astype(jnp.float32) ** 2), (out, state)

    (of_weights, of_x), (out, state) = jax.jit(jax.grad(loss, (0, 1), has_aux=True))(model.weights, x)
    return observed(out, jax.tree.leaves(state), input=[of_x], weights=jax.tree.leaves(of_weights))


def _padded(apply: Any) -> Any:
    def padded(weights: Any, state: Any, x: Any) -> Any:
        mask = np.arange(2 * len(x)) < len(x)
        out, state = apply(weights, state, jnp.concatenate([x, LATER]), mask[:, None, None])
        return out[: len(x)], state

    return padded


def _in_replicas(apply: Any) -> Any:
    """A replica for each row. Under vmap, a collective operation means what it does under pmap."""

    def mapped(weights: Any, state: Any, x: Any) -> Any:
        out, states = jax.vmap(apply, (None, None, 0), axis_name="replicas")(weights, state, x)
        return out, jax.tree.map(lambda each: each[-1], states)

    return mapped


def _sharded(make: Any, ours: bool) -> Observed:
    """A batch that is sharded over two devices if there are two. A mesh of one has the same rules for types."""
    devices = jax.local_devices()[:2]
    mesh = jax.make_mesh((len(devices),), ("batch",), (AxisType.Explicit,), devices=devices)
    with jax.set_mesh(mesh):
        return _trained(make, ours, x=jax.device_put(X, NamedSharding(mesh, PartitionSpec("batch"))))  # type: ignore[no-untyped-call]


def _evaluated(make: Any, ours: bool, use: Any = jax.jit) -> Observed:
    model = make(ours, frozen=True)
    return observed(use(lambda x: model.apply(model.weights, model.state, x)[0])(X))


def _exported(function: Any) -> Any:
    inputs = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("batch"), *X.shape[1:]), X.dtype)  # type: ignore[no-untyped-call]
    return jax.export.export(jax.jit(function))(inputs).call


def _situations(library: str, make: Any, slow: bool) -> Iterator[Situation]:
    train, evaluate = partial(_trained, make), partial(_evaluated, make)
    plain = cache(train)
    for name, run in {
        "checkpointing": partial(train, use=jax.checkpoint),
        "a mask": partial(train, use=_padded),
        "vmap with axis_name": partial(train, use=_in_replicas, axis_name="replicas"),
        "explicit sharding": partial(_sharded, make),
    }.items():
        yield Situation(f"{name} in {library}", run, plain, slow)
    yield Situation(f"bfloat16 in {library}", partial(train, dtype=jnp.bfloat16), plain, slow, BFLOAT16)
    yield Situation(f"jax.export in {library}", partial(evaluate, use=_exported), evaluate, slow=True)


SITUATIONS = (*_situations("NNX", _nnx, slow=False), *_situations("Linen", _linen, slow=True))
