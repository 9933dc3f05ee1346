import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

import fta
from fta_optax import sliding, sliding_td

X, Y = np.float32([1.0, -2.0, 0.5]), 3.0
LINEAR = {"momentum": 0.0, "adaptive": False}


def loss_of(w):
    return (w @ X - Y) ** 2 / 2


def stepper(optimizer):
    @jax.jit
    def step(w, state):
        loss, gradient = jax.value_and_grad(loss_of)(w)
        updates, state = optimizer.update(gradient, state, w, value=loss, importance=2.0)
        return optax.apply_updates(w, updates), state

    return step


def sgd_updates(w, *alphas, **options):
    for alpha in alphas:
        w = fta.sgd_update(np.float64(w), X, Y, alpha=alpha, importance=2.0, **options)
    return w


def test_a_schedule_in_a_chain():
    optimizer = optax.chain(optax.scale(1.0), sliding(optax.exponential_decay(0.1, 1, 0.5), **LINEAR))
    step, w = stepper(optimizer), np.zeros(3, np.float32)
    assert_allclose(step(*step(w, optimizer.init(w)))[0], sgd_updates(w, 0.1, 0.05), rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"rule": fta.step_rules.implicit}])
def test_injected_rates_and_seeds_under_vmap(options):
    optimizer = optax.inject_hyperparams(sliding, static_args=tuple(options))(1.0, **LINEAR, **options)
    weights, rates = np.random.default_rng(0).random((2, 3), np.float32), np.float32([0.01, 100.0])
    states = jax.vmap(optimizer.init)(weights)
    states.hyperparams["learning_rate"] = rates
    expected = [sgd_updates(w, rate, **options) for w, rate in zip(weights, rates, strict=True)]
    assert_allclose(jax.vmap(stepper(optimizer))(weights, states)[0], expected, rtol=1e-5)


def test_flax_nnx():
    model = nnx.Linear(3, 1, use_bias=False, kernel_init=nnx.initializers.zeros, rngs=nnx.Rngs(0))

    @nnx.jit
    def step(model, optimizer):
        loss, gradients = nnx.value_and_grad(lambda model: loss_of(model.kernel[:, 0]))(model)
        optimizer.update(model, gradients, value=loss)

    step(model, nnx.Optimizer(model, sliding(1000.0, momentum=0.0), wrt=nnx.Param))
    assert model(X)[0] == pytest.approx(Y, rel=1e-6)


@pytest.mark.parametrize(
    ("optimizer", "name", "others"), [(sliding(0.1), "value", {}), (sliding_td(), "error", {"decay": 0.5})]
)
def test_state_keeps_its_types_and_a_bad_step_keeps_the_state(optimizer, name, others):
    params = {"a": np.ones((2, 2), jnp.bfloat16), "b": (np.ones((), np.float32), None)}
    start = optimizer.init(params)
    update = jax.jit(lambda state, number: optimizer.update(params, state, **{name: number}, **others))
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        updates, state = update(start, 1.0)
        refused, later = update(pickle.loads(pickle.dumps(state)), np.nan)
    assert jax.tree.map(jax.typeof, (updates, state)) == jax.tree.map(jax.typeof, (params, start))
    assert all(np.all(np.float32(each) != 0) for each in jax.tree.leaves(updates))
    assert all(np.all(np.float32(each) == 0) for each in jax.tree.leaves(refused))
    jax.tree.map(assert_array_equal, later, state)


def test_state_is_adams_and_four_numbers():
    sizes = [optax.tree.size(each.init(X)) for each in (sliding(0.1), optax.adam(0.1))]
    assert sizes[0] == sizes[1] + 4


def test_a_huge_rate_settles_near_the_floor_of_noise():
    # The mean of 32 numbers with variance 1. Aimed at a loss of 0, steps would keep its squared error near 1.
    optimizer, batches = sliding(1e6), np.random.default_rng(0).standard_normal((3000, 32), np.float32)

    def step(learner, batch):
        loss, gradient = jax.value_and_grad(lambda w: jnp.mean((w - batch) ** 2))(learner[0])
        updates, state = optimizer.update(gradient, learner[1], value=loss)
        return (learner[0] + updates, state), learner[0]

    path = jax.lax.scan(step, (jnp.float32(10), optimizer.init(jnp.float32(0))), batches)[1]
    assert np.mean(np.square(path[-1000:])) < 0.25


def test_what_is_missing_is_named():
    with pytest.raises(ValueError, match="value=loss"):
        sliding(0.1).update(X, sliding(0.1).init(X))
    with pytest.raises(ValueError, match="decay=gamma"):
        sliding_td().update(X, sliding_td().init(X), error=1.0)
    with pytest.raises(ValueError, match="learning_rate=-1"):
        sliding(-1)
