"""`fta.linear`, and the same Dense, FTA, Dense network from every framework's layers."""

from functools import cache
from typing import Any

import numpy as np

import fta
from fta_conformance._candidates.subjects import library_tiling
from fta_conformance._checks.matmul import at_both_precisions
from fta_conformance._modes.base import Function
from fta_conformance._reference.activation import Setting, activation
from fta_conformance._reference.floats import FLOAT32
from fta_conformance._trials import networks
from fta_conformance._trials.probes import HARD, PLAIN, generator, inputs
from fta_conformance._trials.trial import Trial

_ULPS = 16  # Of the sum of the terms' sizes. float64 stands in for exact arithmetic: it is 2 ** 29 times as fine.

Answers = dict[str, tuple[Any, Any]]
"""By name, the exact value and the sum of its terms' sizes. The output comes first, then each argument's gradient."""


def _product(a: Any, b: Any, a_size: Any = None, b_size: Any = None) -> tuple[Any, Any]:
    a, b = a.astype(float), b.astype(float)
    return a @ b, (np.abs(a) if a_size is None else a_size) @ (np.abs(b) if b_size is None else b_size)


def _linear_answers(z: Any, setting: Setting, weight: Any, bias: Any, cotangent: Any) -> Answers:
    values, slopes = activation(z, setting, FLOAT32)
    features = values.reshape(len(z), -1)
    out, out_size = _product(features, weight)
    back, back_size = (each.reshape(slopes.shape) for each in _product(cotangent, weight.T))
    return {
        "output": (out + bias, out_size + np.abs(bias)),
        "gradient in z": ((back * slopes).sum(axis=-1), (back_size * np.abs(slopes)).sum(axis=-1)),
        "gradient in the weight": _product(features.T, cotangent),
        "gradient in the bias": _product(np.ones(len(z)), cotangent),
    }


def _compare(trial: Trial, what: str, function: Function, arrays: Any, cotangent: Any, answers: Answers) -> None:
    def compare(trial: Trial) -> None:
        if trial.differentiates:
            (output,), (gradients,) = trial.pull(function, arrays, [[cotangent]], FLOAT32)
        else:
            (output,), gradients = trial.call(function, arrays, FLOAT32), []
        for (name, (expected, size)), actual in zip(answers.items(), (output, *gradients), strict=False):
            trial.within(f"{what}, the {name}", {"input": arrays[0]}, expected, actual, (_ULPS, size, FLOAT32))

    at_both_precisions(trial, compare)


def _normal(*shape: int) -> Any:
    return generator(shape).standard_normal(shape).astype(np.float32)


@cache
def _linear_case(setting: Setting, rows: int, outputs: int) -> tuple[Any, Any, Answers]:
    z = np.resize(inputs(setting, FLOAT32), (rows, 16))
    weight, bias, cotangent = _normal(16 * setting.tiles, outputs), _normal(outputs), _normal(rows, outputs)
    return [z, weight, bias], cotangent, _linear_answers(z, setting, weight, bias, cotangent)


def linear(trial: Trial) -> None:
    # Many tiles and few outputs are gathered. The rest take the dense product.
    cases = (HARD[1], 180, 3), (PLAIN[1], 36, 32), (HARD[0], 36, 1), (PLAIN[1], 1, 3)
    for setting, rows, outputs in trial.some(cases, 1):

        def run(z: Any, weight: Any, bias: Any, tiling: Any = library_tiling(setting)) -> Any:  # noqa: B008
            return (fta.linear(z, tiling, weight, bias),)

        _compare(trial, f"With {setting}, in linear", run, *_linear_case(setting, rows, outputs))


@cache
def _network_case() -> tuple[Any, Any, Answers]:
    # The first layer's numbers are short in binary, so its sums are exact in any order. FTA's jumps would turn one
    # rounding there into an error of 1.
    x, kernel, bias = (np.round(_normal(*shape) * 8) / 4 for shape in ((32, 6), (6, 16), (16,)))
    head, head_bias, cotangent = _normal(16 * PLAIN[1].tiles, 3), _normal(3), _normal(32, 3)
    output, (back, back_size), *of_head = _linear_answers(
        x @ kernel + bias, PLAIN[1], head, head_bias, cotangent
    ).values()
    answers = {
        "output": output,
        "gradient in the input": _product(back, kernel.T, a_size=back_size),
        "gradient in the first kernel": _product(x.T, back, b_size=back_size),
        "gradient in the first bias": _product(np.ones(len(x)), back, b_size=back_size),
        "gradient in the second kernel": of_head[0],
        "gradient in the second bias": of_head[1],
    }
    return [x, kernel, bias, head, head_bias], cotangent, answers


def network(trial: Trial) -> None:
    for name, function in networks.build(trial.mode.backend, library_tiling(PLAIN[1]), (6, 16, 3)).items():
        _compare(trial, name, function, *_network_case())
