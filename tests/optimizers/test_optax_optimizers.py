import pickle

import equinox
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from flax.training.train_state import TrainState
from numpy.testing import assert_allclose, assert_array_equal

import fta
from fta_optax import accumulate, sliding, sliding_td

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
    jax.tree.map(assert_array_equal, (later[:3], later.history[1:]), (state[:3], state.history[1:]))
    assert (later.dropped, optax.tree_utils.tree_get(later, "count")) == (1, 1)


def test_state_is_adams_and_nine_numbers():
    sizes = [sum(map(np.size, jax.tree.leaves(each.init(X)))) for each in (sliding(0.1), optax.adam(0.1))]
    assert sizes[0] == sizes[1] + 9


def test_a_huge_rate_settles_near_the_optimum_despite_noise():
    # The mean of 32 numbers with variance 1. Aimed at a loss of 0, steps would keep its squared error near 1.
    optimizer, batches = sliding(1e6), np.random.default_rng(0).standard_normal((3000, 32), np.float32)

    def step(learner, batch):
        loss, gradient = jax.value_and_grad(lambda w: jnp.mean((w - batch) ** 2))(learner[0])
        updates, state = optimizer.update(gradient, learner[1], value=loss)
        return (learner[0] + updates, state), learner[0]

    path = jax.lax.scan(step, (jnp.float32(10), optimizer.init(jnp.float32(0))), batches)[1]
    assert np.mean(np.square(path[-1000:])) < 0.25


def one_step(optimizer, params, *targets, **extra):
    """The parameters after a call for each target, on (their sum - the target)²."""
    state, update = optimizer.init(params), jax.jit(optimizer.update)
    for target in targets:
        error = sum(jax.tree.leaves(params)) - np.float32(target)
        gradients = jax.tree.map(lambda _, error=error: 2 * error.mean(), params)
        given = {name: gradients if value is None else value for name, value in extra.items()}
        updates, state = update(gradients, state, params, value=(error**2).mean(), **given)
        params = optax.apply_updates(params, updates)
    return params


def test_accumulation_gives_the_steps_of_large_batches_and_outlives_a_nan():
    optimizer = sliding(1000.0)
    expected = one_step(optimizer, np.float32(0), [5.9, 0.1], [0.1, 5.9])
    assert_allclose(one_step(accumulate(optimizer, 2), np.float32(0), 5.9, 0.1, np.nan, 1, 0.1, 5.9), expected, 1e-6)


def test_accumulation_weighs_each_batch_by_its_importance():
    optimizer, w = accumulate(sliding(0.1, **LINEAR), 2), np.float32(0)
    state, update = optimizer.init(w), jax.jit(optimizer.update)
    for importance, y in ((3, 2.0), (1, 2.0)):
        updates, state = update(w - y, state, value=(w - y) ** 2 / 2, importance=importance)
    assert updates == pytest.approx(2 * (1 - np.exp(-0.1 * 2)))


def test_parts_have_their_own_rates_and_decay_under_one_brake():
    params = {"a": [np.float32(0)] * 2, "b": np.float32(0)}
    rates = {"a": 1000.0, "b": optax.constant_schedule(4000.0)}
    assert_allclose(jax.tree.leaves(one_step(sliding(rates, momentum=0.0), params, 3)), [0.5, 0.5, 2], 1e-6)
    # Each of two weights moves by 1, which is the braked rate.
    optimizer = sliding(1000.0, momentum=0.0, weight_decay=[0.01, 0.0])
    assert_allclose(one_step(optimizer, [np.float32(1)] * 2, 4), [1.99, 2], 1e-6)


def test_settings_in_the_form_of_a_callable_model_and_a_schedule_that_is_a_pytree():
    model = equinox.nn.MLP(1, 1, 1, 1, key=jax.random.key(0))
    params = jax.tree.map(jnp.ones_like, equinox.filter(model, equinox.is_array))
    rates, decays = (
        jax.tree.unflatten(jax.tree.structure(params), each) for each in ([1e-3, 0, 2e-3, 0], [0, 0, 1, 0])
    )
    for rate, expected in ((rates, [1, 0, 4, 0]), (jax.tree_util.Partial(lambda a, _: a, 1e-3), [1, 1, 2, 1])):
        optimizer = sliding(rate, momentum=0.0, weight_decay=decays)
        updates, _ = jax.jit(optimizer.update)(params, optimizer.init(params), params, value=1e6)
        assert_allclose([-1000 * each.item() for each in jax.tree.leaves(updates)], expected, 1e-4)


@pytest.mark.parametrize("dtypes", [(jnp.bfloat16, jnp.float32), (jnp.float32, jnp.bfloat16)])
def test_accumulation_with_gradients_of_another_dtype(dtypes):
    optimizer, w = accumulate(sliding(1000.0, momentum=0.0), 2), jnp.zeros((), dtypes[1])
    state, steps = optimizer.init(w), []
    for _ in range(2):
        updates, state = optimizer.update(jnp.array(-6, dtypes[0]), state, value=9.0)
        steps.append(float(updates))
    assert (steps, updates.dtype) == (pytest.approx([0, 3], rel=0.01), w.dtype)


def test_the_defaults_eps_and_the_rate():
    for eps in (None, 0.5):
        ours, adam = sliding(momentum=0.0, eps=eps), optax.adam(0.003, 0.0, eps=eps or 1e-8)
        updates, state = ours.update(X, ours.init(X), value=1e6)
        assert_allclose(updates, adam.update(X, adam.init(X))[0], 1e-4)
        assert (ours.init(X).rate, state.rate) == pytest.approx((0, 0.003))
    assert not hasattr(sliding_td().init(X), "rate")


def test_a_schedule_that_falls_to_zero_stops_the_weights():
    optimizer = sliding(optax.piecewise_constant_schedule(0.03, {2: 0.0}))
    step, path = stepper(optimizer), [(0 * X, optimizer.init(X))]
    for _ in range(4):
        path.append(step(*path[-1]))
    assert_array_equal(path[4][0], path[2][0])
    assert np.all(path[2][0] != path[1][0])


def test_the_gradient_from_before_a_clip_keeps_the_brake_on():
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), sliding(1000.0, momentum=0.0))
    assert one_step(optimizer, np.float32(0), 3, grad=None) == pytest.approx(3)


def test_a_gradient_whose_square_overflows_is_dropped():
    updates, state = jax.jit(sliding(0.1).update)(1e30 * X, sliding(0.1).init(X), value=1.0)
    assert (updates.tolist(), state.squares.tolist(), state.dropped) == ([0, 0, 0], [0, 0, 0], 1)


def test_linens_train_state_gets_a_recipe_that_works():
    state = TrainState.create(apply_fn=None, params={"w": np.float32(0)}, tx=sliding(1000.0, momentum=0.0))
    gradients = {"w": np.float32(-6)}
    with pytest.raises(ValueError, match=r"state\.tx\.update\(gradients, state.opt_state, state.params, value=loss"):
        state.apply_gradients(grads=gradients)
    updates, opt_state = jax.jit(state.tx.update)(gradients, state.opt_state, state.params, value=9.0)
    state = state.replace(step=state.step + 1, params=optax.apply_updates(state.params, updates), opt_state=opt_state)
    assert state.params["w"] == pytest.approx(3)


def test_what_is_missing_is_named():
    with pytest.raises(ValueError, match="value=loss"):
        sliding(0.1).update(X, sliding(0.1).init(X))
    with pytest.raises(ValueError, match="decay=gamma"):
        sliding_td().update(X, sliding_td().init(X), error=1.0)
    with pytest.raises(ValueError, match="learning_rate=-1"):
        sliding(-1)
    with pytest.raises(ValueError, match="needs the parameters"):
        sliding(0.1, weight_decay=0.1).update(X, sliding(0.1).init(X), value=1.0)
    with pytest.raises(ValueError, match="prefix of the parameters"):
        sliding({"a": 0.1}).update(X, sliding(0.1).init(X), value=1.0)
