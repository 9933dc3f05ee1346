"""Every default learner of the core against the table of known answers. The streaming learners have their own tests."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import fta
import fta_optax
from fta_conformance._reference.known_answers import LOSSES, PROBLEMS

STEPS = 4000
RATES = np.float32([0.03, 1, 1000])


def of(*losses):
    return pytest.mark.parametrize("title", [title for title, problem in PROBLEMS.items() if problem.loss in losses])


def estimates(problem, make, rates):
    """One run for each rate."""

    def run(rate):
        optimizer = optax.with_extra_args_support(make(rate))

        def step(learner, batch):
            w, state = learner
            if problem.loss == "td":
                error = batch[0][0] + problem.discount * w - w
                change, state = optimizer.update(jnp.ones(()), state, error=error, decay=0.5 * problem.discount)
            else:
                loss, gradient = problem.loss_and_gradient(w, *batch, jnp)
                change, state = optimizer.update(gradient, state, value=loss)
            return (w + change, state), w

        return jax.lax.scan(step, (jnp.zeros(()), optimizer.init(jnp.zeros(()))), problem.examples(STEPS))[1]

    return problem.estimates(jax.jit(jax.vmap(run))(rates))


@of(*LOSSES)
def test_the_answer_is_where_the_mean_gradient_is_zero(title):
    problem, grid = PROBLEMS[title], np.linspace(-4, 4, 8001)
    targets, importances = (each.ravel() for each in problem.examples(1000))
    kinds, first, counts = np.unique(targets, return_index=True, return_counts=True)
    gradients = LOSSES[problem.loss].gradient(np, grid[:, None], kinds) @ (counts * importances[first])
    assert problem.estimates(grid[np.argmax(gradients >= 0)]) == pytest.approx(problem.answer, rel=0.01)


@of(*LOSSES)
def test_the_optimizer_finds_it_at_every_rate(title):
    problem = PROBLEMS[title]
    for each in estimates(problem, fta_optax.sliding, RATES):
        assert problem.learned(each) == pytest.approx(problem.answer, abs=problem.tolerance)


@pytest.mark.parametrize("title", ["a weighted mean", "a probability", "a rare class with a weight"])
def test_adam_finds_it_and_steps_that_are_sized_by_their_own_batch_do_not(title):
    problem = PROBLEMS[title]
    assert problem.is_solved_by(estimates(problem, optax.adam, RATES[:1])[0])
    exact = estimates(problem, lambda rate: fta_optax.sliding(rate, kind="log", adaptive=False), RATES[-1:])
    assert not problem.is_solved_by(exact[0])


def bootstrapped_values(problem, make, rates):
    """For each rate, the bias of a linear value function, which is its mean value, after each step."""
    states = np.random.default_rng(0).standard_normal((4096, 256), np.float32)
    states = jnp.column_stack([np.ones(len(states)), states - states.mean(axis=0)])
    visits = np.random.default_rng(1).integers(len(states), size=(STEPS, 2, problem.batch))

    def run(rate):
        optimizer, start = optax.with_extra_args_support(make(rate)), jnp.zeros(states.shape[1])

        def step(learner, batch):
            (w, copy, state), (rewards, (now, then)) = learner, batch
            targets = rewards + problem.discount * states[then] @ copy
            loss, gradient = jax.value_and_grad(lambda w: jnp.mean((states[now] @ w - targets) ** 2))(w)
            change, state = optimizer.update(gradient, state, value=loss)
            return (w + change, optax.incremental_update(w, copy, problem.tau), state), w[0]

        return jax.lax.scan(step, (start, start, optimizer.init(start)), (problem.examples(STEPS)[0], visits))[1]

    return np.asarray(jax.jit(jax.vmap(run))(np.float32(rates)))


@of("bootstrapped")
def test_the_optimizer_follows_a_moving_target_as_adam_does(title, monkeypatch):
    problem, rates = PROBLEMS[title], [0.003, 1000]
    assert problem.answer == pytest.approx(np.mean(problem.examples(1000)[0]) / (1 - problem.discount))
    for each in (
        *bootstrapped_values(problem, optax.adam, rates[:1]),
        *bootstrapped_values(problem, fta_optax.sliding, rates),
    ):
        assert problem.learned(each) == pytest.approx(problem.answer, abs=problem.tolerance)
    monkeypatch.setattr("fta._optimizer.step.DEFAULT_RATE", 0.0)  # All of the error that stays is then taken for noise.
    assert not any(map(problem.is_solved_by, bootstrapped_values(problem, fta_optax.sliding, rates)))


@of("td")
def test_the_td_optimizer_finds_it(title):
    problem = PROBLEMS[title]
    for each in estimates(problem, fta_optax.sliding_td, np.float32([0.01, 0.1, 1000])):
        assert problem.learned(each) == pytest.approx(problem.answer, abs=problem.tolerance)


def test_the_lower_bound_recovers_from_one_wild_loss():
    problem, optimizer = PROBLEMS["a Poisson rate"], fta_optax.sliding(1.0)

    def step(learner, batch):
        loss, gradient = problem.loss_and_gradient(learner[0], *batch[:2], jnp)
        change, state = optimizer.update(gradient, learner[1], value=loss + batch[2])
        return (learner[0] + change, state), learner[0]

    wild = np.where(np.arange(3 * STEPS) == 500, -1e4, 0)
    start = jnp.zeros(()), optimizer.init(jnp.zeros(()))
    found = problem.estimates(jax.lax.scan(step, start, (*problem.examples(3 * STEPS), wild))[1])
    assert found[-STEPS:].std() < 5  # The counts' own deviation.


@of("squared", "logistic", "td")
def test_the_linear_updates_find_it_with_small_steps(title):
    # They are the thesis's exact steps, in which a weight counts in full only while alpha * importance is small.
    problem = PROBLEMS[title]._replace(batch=1)
    alpha = 0.003 if problem.importances else 0.03
    x, logistic = jnp.ones(1), problem.loss == "logistic"

    def step(learner, example):
        (w, traced, trace), (y, importance) = learner, (each[0] for each in example)
        if problem.loss == "td":
            w = fta.td_update(w, x, y, problem.discount, x, alpha=alpha)
            traced, trace = fta.td_lambda_update(traced, trace, x, y, problem.discount, x, alpha=alpha, lam=0.8)
        else:
            y = 2 * y - 1 if logistic else y
            w = traced = fta.sgd_update(w, x, y, alpha=alpha, importance=importance, loss=problem.loss)
        return (w, traced, trace), (w[0], traced[0])

    for path in jax.lax.scan(step, (0 * x, 0 * x, fta.Trace.start(x)), problem.examples(5 * STEPS))[1]:
        assert problem.learned(problem.estimates(path)) == pytest.approx(problem.answer, abs=problem.tolerance)
