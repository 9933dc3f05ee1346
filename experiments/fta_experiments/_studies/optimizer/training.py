"""Train one task's network with one optimizer, at many learning rates."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

import fta_optax
from fta_experiments._compile import jit_network
from fta_experiments._studies.optimizer.tasks import Examples, Problem, Task

STRETCHES, _TESTED = 20, 4


class Optimizer(NamedTuple):
    """`make` takes the learning rate and the kind of loss."""

    title: str
    make: Callable[[Any, str], Any]


def _sliding(rate: Any, kind: str, *, adaptive: bool = True) -> Any:
    return fta_optax.sliding(rate, kind=kind, adaptive=adaptive)


OPTIMIZERS = {
    "sliding": Optimizer("sliding", _sliding),
    "adam": Optimizer("Adam", lambda rate, kind: optax.adam(rate)),
    "sgd": Optimizer("SGD", lambda rate, kind: optax.sgd(rate, momentum=0.9)),
    "polyak": Optimizer("Polyak", lambda rate, kind: optax.polyak_sgd(rate)),
    "momo": Optimizer("MoMo", lambda rate, kind: optax.contrib.momo(rate)),
    "momo-adam": Optimizer("MoMo-Adam", lambda rate, kind: optax.contrib.momo_adam(rate)),
    "sliding-sgd": Optimizer("sliding, not adaptive", partial(_sliding, adaptive=False)),
}


def _losses(task: Task, outputs: Any, y: Any) -> Any:
    if task.kind == "log":
        return optax.softmax_cross_entropy_with_integer_labels(outputs, y)
    return optax.l2_loss(outputs[:, 0], y)


def _test_error(task: Task, layers: Any, test: Examples) -> Any:
    outputs = task.network(layers, test.x)
    wrong = outputs.argmax(axis=1) != test.y if task.kind == "log" else 2 * _losses(task, outputs, test.y)
    return jnp.where(jnp.isfinite(outputs).all(), wrong.mean(), jnp.inf)


def _one_run(task: Task, name: str, problem: Problem, rate: Any) -> Any:
    optimizer = optax.with_extra_args_support(OPTIMIZERS[name].make(rate, task.kind))

    def step(learner: Any, batch: Examples) -> tuple[Any, None]:
        layers, state = learner
        # The sliding optimizer takes the mean weight apart from the loss. The others have only the loss to hold it.
        importance = batch.weight.mean() if name.startswith("sliding") else 1.0
        loss, gradients = jax.value_and_grad(
            lambda layers: jnp.mean(batch.weight / importance * _losses(task, task.network(layers, batch.x), batch.y))
        )(layers)
        change, state = optimizer.update(gradients, state, layers, value=loss, importance=importance)
        return (optax.apply_updates(layers, change), state), None

    def stretch(learner: Any, batches: Examples) -> tuple[Any, Any]:
        learner, _ = jax.lax.scan(step, learner, batches)
        return learner, learner[0]

    stretches = jax.tree.map(lambda each: each.reshape(STRETCHES, -1, *each.shape[1:]), problem.training)
    _, checkpoints = jax.lax.scan(stretch, (problem.layers, optimizer.init(problem.layers)), stretches)
    last = jax.tree.map(lambda each: each[-_TESTED:], checkpoints)
    return jax.lax.map(lambda layers: _test_error(task, layers, problem.test), last).mean()


@partial(jit_network, static_argnums=(0, 1))
def errors(task: Task, name: str, problem: Problem, rates: Any) -> Any:
    """For each rate, the mean test error at four points in the last fifth of training. It is inf after divergence."""
    return jax.lax.map(partial(_one_run, task, name, problem), rates)
