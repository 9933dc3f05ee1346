"""The optimizers of PyTorch, Optax and Keras, each held to one reference, and to problems with known answers."""

import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fta_conformance._findings import Finding, Mismatch, Skip
from fta_conformance._reference.floats import FLOAT32, FLOAT64, Format
from fta_conformance._reference.known_answers import PROBLEMS, Problem
from fta_conformance._reference.optimizers import sliding_path, td_path
from fta_conformance._trials.networks import keras_runs_on
from fta_conformance._trials.trial import Trial

_STEPS, _WEIGHTS = 80, 7
# Adam's 1 - 0.999 ** t loses ten bits in the first steps, and the square root gives one back.
_ADAPTIVE_ULPS, _ULPS = 512, 32
_QUICK_PROBLEMS = {"a weighted mean in batches": 500, "a Poisson rate": 500, "a rare large reward": 2000}  # And steps.

Step = Callable[[list[Any], Any, Any], list[Any]]
"""Takes the gradients and two numbers, the loss and importance or the error and decay, and returns the weights."""


def _torch(trial: Trial, weights: list[Any], rate: float, settings: dict[str, Any]) -> Step:
    import fta_torch

    optimizer: Any = (fta_torch.Sliding if "kind" in settings else fta_torch.SlidingTD)(weights, rate, **settings)

    def step(gradients: list[Any], first: Any, second: Any) -> list[Any]:
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        optimizer.step(**_named(settings, "loss", first, second))
        return weights

    return step


def _optax(trial: Trial, weights: list[Any], rate: float, settings: dict[str, Any]) -> Step:
    import jax
    import optax

    import fta_optax

    optimizer = (fta_optax.sliding if "kind" in settings else fta_optax.sliding_td)(rate, **settings)
    state, update = (
        optimizer.init(weights),
        optimizer.update if trial.mode.name == "eager" else jax.jit(optimizer.update),
    )

    def step(gradients: list[Any], first: Any, second: Any) -> list[Any]:
        nonlocal weights, state
        updates, state = update(gradients, state, **_named(settings, "value", first, second))
        weights = optax.apply_updates(weights, updates)
        return weights

    return step


def _keras(trial: Trial, weights: list[Any], rate: float, settings: dict[str, Any]) -> Step:
    import keras

    import fta_keras

    variables = [keras.Variable(each, dtype=trial.mode.dtype_name(each)) for each in weights]
    optimizer = fta_keras.Sliding(rate, **settings)

    optimizer.build(variables)

    def step(gradients: list[Any], loss: Any, importance: Any) -> list[Any]:
        optimizer.apply(gradients, variables, loss=loss, importance=importance)
        return [keras.ops.stop_gradient(each.value) for each in variables]

    # It is compiled, as it is in `model.fit`.
    if trial.mode.backend == "tensorflow":
        import tensorflow as tf

        return tf.function(step, autograph=False)  # type: ignore[no-any-return]
    return _stateless(step, [*variables, *optimizer.variables]) if trial.mode.backend == "jax" else step


def _stateless(step: Step, variables: list[Any]) -> Step:
    import jax
    import keras

    values = [each.value for each in variables]

    @jax.jit
    def pure(values: list[Any], *arguments: Any) -> list[Any]:
        with keras.StatelessScope(list(zip(variables, values, strict=True))) as scope:
            step(*arguments)
        return [scope.get_current_value(each) for each in variables]

    def compiled(gradients: list[Any], *numbers: Any) -> list[Any]:
        values[:] = pure(values, gradients, *numbers)
        return values[: len(gradients)]

    return compiled


def _named(settings: dict[str, Any], loss_name: str, first: Any, second: Any) -> dict[str, Any]:
    return {loss_name: first, "importance": second} if "kind" in settings else {"error": first, "decay": second}


def _libraries(trial: Trial) -> dict[str, Callable[..., Step]]:
    mode, found = trial.mode, {}
    if mode.backend == "jax" and importlib.util.find_spec("optax"):
        found["Optax"] = _optax
    if mode.backend == "torch" and not mode.cost:
        found["PyTorch"] = _torch
    if (mode.backend == "jax" or not mode.cost) and keras_runs_on(mode.backend):
        found["Keras"] = _keras
    return found


def _cases(dtype: Format) -> Iterator[tuple[str, float, dict[str, Any], Any, list[Any], Any]]:
    """A title, a rate, settings, the first weights, a stream of steps, and the weights after each of them.

    The rates are powers of 2, since Keras keeps its rate in float32.
    """
    rng = np.random.default_rng(0)

    def rounded(values: Any) -> Any:
        return np.asarray(values).astype(dtype.name).astype(float)

    w, x, importances = rounded(rng.normal(size=_WEIGHTS)), rng.normal(size=(_STEPS, _WEIGHTS)), rng.random(_STEPS) * 3
    # One example on a linear model, with the loss error² / 2, against the formula of `fta.sgd_update`.
    errors, q = rng.normal(size=10), np.sum(x[:10] ** 2, axis=1)
    changes = (-np.expm1(-0.25 * importances[:10] * q) / q * errors)[:, None] * x[:10]
    stream = list(zip(-errors[:, None] * x[:10], errors**2 / 2, importances, strict=False))
    settings = {"kind": "squared", "momentum": 0.0, "adaptive": False}
    yield "a linear model", 0.25, settings, w, stream, w + np.cumsum(changes, axis=0)

    # Losses that stop falling, among which are steps to drop, a loss of 0, and later two negative ones.
    gradients, losses = rounded(x), rounded(0.5 + rng.random(_STEPS))
    losses[[0, 6, 7, 60, 70]] = np.nan, np.inf, 0, -1, -0.25
    gradients[0], gradients[7], gradients[9, 0], importances[8] = np.nan, 0, np.inf, 0
    stream = list(zip(gradients, losses, rounded(importances), strict=True))
    for title, rate, adaptive in (("Adam's scale", 2.0**-4, True), ("the log loss", 2.0**10, False)):
        settings = {"kind": "log", "momentum": 0.9, "adaptive": adaptive}
        yield title, rate, settings, w, stream, sliding_path(w, stream, rate, "log", 0.9, adaptive)

    # Small losses that vary little, on which the allowance for noise ends at the default rate.
    stream, settings = list(zip(gradients, losses / 16, np.ones(_STEPS), strict=True)), settings | {"adaptive": True}
    yield "steady losses", 2.0**-4, settings, w, stream, sliding_path(w, stream, 2.0**-4, "log", 0.9, True)

    errors = np.where(np.isfinite(losses), rounded(rng.normal(size=_STEPS)), losses)
    stream = list(zip(gradients, errors, rng.choice([0, 0.75, 1.25], _STEPS), strict=True))
    yield "TD", 0.125, {"adaptive": True}, w, stream, td_path(w, stream, 0.125, True)


def _path(trial: Trial, start: Callable[..., Step], dtype: Format, w: Any, stream: list[Any], *settings: Any) -> Any:
    mode = trial.mode

    def parts(vector: Any) -> list[Any]:
        return [mode.put(each, dtype) for each in (vector[:4].reshape(2, 2), vector[4:6], vector[6:].reshape(()))]

    path = []
    with mode.scope(dtype):
        step = start(trial, parts(w), *settings)
        for gradient, *numbers in stream:
            weights = step(parts(gradient), *(mode.put(np.asarray(each), dtype) for each in numbers))
            path.append(np.concatenate([np.ravel(mode.get(each)) for each in weights]))
    return np.array(path)


def _estimates(trial: Trial, start: Callable[..., Step], problem: Problem, steps: int) -> Any:
    """Those of an optimizer with its defaults, and for a loss with a rate of 1,000."""
    mode, w, path = trial.mode, 0.0, []
    with mode.scope(FLOAT32):
        settings = (0.1, {}) if problem.loss == "td" else (1000.0, {"kind": "squared"})
        step, zero, one = start(trial, [mode.put(w, FLOAT32)], *settings), mode.put(0, FLOAT32), mode.put(1, FLOAT32)
        for targets, importances in zip(*problem.examples(steps), strict=True):
            if problem.loss == "td":
                weights = step([one], mode.put(targets[0] + problem.discount * w - w, FLOAT32), zero)
            else:
                loss, gradient = problem.loss_and_gradient(w, targets, importances)
                weights = step([mode.put(gradient, FLOAT32)], mode.put(loss, FLOAT32), one)
            path.append(w := float(mode.get(weights[0])))
    return problem.estimates(path)


def _known_answers(trial: Trial, library: str, start: Callable[..., Step]) -> None:
    for title, steps in _QUICK_PROBLEMS.items():
        problem = PROBLEMS[title]
        if library != "Keras" or problem.loss != "td":
            estimates = _estimates(trial, start, problem, steps)
            trial.compared += 1
            if not problem.is_solved_by(estimates):
                answers = f"{problem.answer:g} ± {problem.tolerance:g}", f"{problem.learned(estimates):.3g}"
                raise Mismatch(Finding(f"{library}'s optimizer learns the wrong answer.", None, title, *answers))


def optimizers(trial: Trial) -> None:
    libraries = _libraries(trial)
    if not libraries:
        raise Skip("No optimizer runs in this mode, or its library is not installed.")
    for library, start in libraries.items():
        _known_answers(trial, library, start)
    for dtype in trial.formats((FLOAT32, FLOAT64), 1, 1):
        for title, rate, settings, w, stream, expected in _cases(dtype):
            bound = _ADAPTIVE_ULPS if settings["adaptive"] else _ULPS, np.abs(expected).max(), dtype
            for library, start in libraries.items():
                if library != "Keras" or "kind" in settings:
                    actual = _path(trial, start, dtype, w, stream, rate, settings)
                    trial.within(
                        f"{library}'s optimizer on {title}", {"step": np.arange(len(stream))}, expected, actual, bound
                    )
