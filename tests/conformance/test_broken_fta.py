"""Honest copies of equation 4 pass. Broken ones fail, and the cause is named."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
import torch

import fta
from fta_conformance import cases, check


def distance(z, low, high, tiles, hinge=torch.relu, edges=None):
    width = (high - low) / tiles
    edges = low + width * torch.arange(tiles) if edges is None else edges
    return hinge(edges - z[..., None]) + hinge(z[..., None] - width - edges)


def indicator(d, eta):
    return 1 - ((d <= eta) * d + (d > eta))


def honest(z, low, high, tiles, eta):
    return indicator(distance(z, low, high, tiles), eta).flatten(-2)


def honest_with(xp, relu, number):
    def equation_4(z, low, high, tiles, eta):
        width = (high - low) / tiles
        edges = np.float32(low + width * np.arange(tiles))
        d = relu(edges - z[..., None]) + relu(z[..., None] - width - edges)
        return xp.reshape(1 - (number(d <= eta) * d + number(d > eta)), (z.shape[0], -1))

    return equation_4


def tile_major(z, low, high, tiles, eta):
    return indicator(distance(z, low, high, tiles), eta).transpose(-1, -2).flatten(-2)


def strictly_less(z, low, high, tiles, eta):
    d = distance(z, low, high, tiles)
    return (1 - ((d < eta) * d + (d >= eta))).flatten(-2)


def open_ramps(z, low, high, tiles, eta):
    d = distance(z, low, high, tiles)
    return torch.where((d < eta) | (d == 0), 1 - d, 0).flatten(-2)


def divided(z, low, high, tiles, eta):
    return torch.relu(1 - distance(z, low, high, tiles) / eta).flatten(-2)


def with_edges(edges):
    return lambda z, low, high, tiles, eta: indicator(
        distance(z, low, high, tiles, edges=edges(low, high, tiles)), eta
    ).flatten(-2)


def clamped(z, low, high, tiles, eta):
    return indicator(distance(z, low, high, tiles, hinge=lambda x: (x + x.abs()) / 2), eta).flatten(-2)


def in_place(z, low, high, tiles, eta):
    return honest(z.sub_(low), 0, high - low, tiles, eta)


BROKEN = {
    "tile-major": (tile_major, "tile-major layout"),
    "strictly less": (strictly_less, "< for <="),
    "divided": (divided, "ramp divided by eta"),
    "upper bound included": (with_edges(lambda low, high, k: torch.linspace(low, high, k + 1)), "wrong tile count"),
    "float arange": (
        with_edges(lambda a, b, k: torch.tensor(np.arange(a, b, (b - a) / k)).float()),
        "wrong tile count",
    ),
    "linspace": (with_edges(torch.linspace), "shifted edges"),
    "centres": (with_edges(lambda low, high, k: low + (high - low) / k * (torch.arange(k) + 0.5)), "shifted edges"),
    "right edges": (with_edges(lambda low, high, k: torch.linspace(low, high, k + 1)[1:]), "shifted edges"),
    "clipped": (lambda *arguments: honest(*arguments).relu(), "clipped negatives"),
    "detached": (lambda *arguments: honest(*arguments).detach(), "no gradient"),
    "wrong input size": (lambda z, *rest: honest(z.reshape(-1, 4), *rest), "mixed samples"),
    "batch centred": (lambda z, *rest: honest(z - z.mean(0), *rest), "mixed samples"),
    "rows rolled": (lambda z, *rest: honest(z.roll(1, 0), *rest), "mixed samples"),
    "in place": (in_place, "changed input"),
    "not flattened": (lambda z, *rest: honest(z[..., None], *rest), "wrong shape"),
    "a list": (lambda *arguments: honest(*arguments).tolist(), "wrong type"),
    "nothing": (lambda *arguments: None, "wrong type"),
    "booleans": (lambda *arguments: honest(*arguments) > 0, "wrong type"),
    "raises": (lambda *arguments: 1 / 0, "raises"),
    "exits": (lambda *arguments: exit(0), "raises"),
    "other arguments": (lambda z: z, "raises"),
    "dense": (lambda z, low, high, k, eta: torch.exp(-distance(z, low, high, k)).flatten(-2), "not sparse"),
}


@pytest.mark.parametrize(
    ("backend", "function"),
    [
        ("torch", honest),
        ("numpy", honest_with(np, lambda x: np.maximum(x, 0), np.float64)),
        # Compiled whole, since eager JAX would compile each operation for each tiling.
        ("jax", jax.jit(honest_with(jnp, lambda x: jnp.maximum(x, 0), jnp.float32), static_argnums=(1, 2, 3, 4))),
        ("tensorflow", honest_with(tf, tf.nn.relu, lambda x: tf.cast(x, tf.float32))),
    ],
    ids=["torch", "numpy", "jax", "tensorflow"],
)
def test_an_honest_copy_passes_at_the_paper_level(backend, function):
    report = check(function, backends=backend)
    assert report.passed, report


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_copy_is_caught_and_its_cause_named(name):
    function, cause = BROKEN[name]
    report = check(function, backends="torch")
    assert not report.passed
    assert report.causes == [cause], report


@pytest.mark.parametrize(("function", "cause"), [(open_ramps, "< for <="), (clamped, "tie gradient")])
def test_what_happens_at_a_breakpoint_is_a_note_until_the_exact_level(function, cause):
    report = check(function, backends="torch")
    assert report.passed, report
    assert cause in [finding.cause for result in report.results for finding in result.findings]
    eager = [
        case.run()
        for case in cases(function, backends="torch", level="exact", checks="outputs,jacobians")
        if case.mode == "eager"
    ]
    assert cause in [result.findings[0].cause for result in eager if result.status == "fail"]


def test_an_honest_copy_is_not_exact():
    report = check(
        honest_with(np, lambda x: np.maximum(x, 0), np.float32), backends="numpy", level="exact", checks="outputs"
    )
    assert "rounding" in report.causes


def test_the_library_is_exact_as_a_candidate():
    report = check(lambda z, *settings: fta.activate(z, fta.Tiling(*settings)), backends="numpy", level="exact")
    assert report.passed, report


def test_a_failure_shows_an_input_that_reproduces_it():
    finding = check(tile_major, backends="torch", checks="outputs").results[0].findings[0]
    z = torch.tensor(eval(finding.input.removeprefix("z = ")))
    assert z.shape == (1, 2)
    assert torch.tensor(eval(finding.actual)).equal(tile_major(z, -1, 1, 4, 0.25)[0])
    torch.testing.assert_close(torch.tensor(eval(finding.expected)), honest(z, -1, 1, 4, 0.25)[0])


@pytest.mark.parametrize("case", cases(honest, backends="torch"), ids=str)
def test_ready_cases_pass_an_honest_copy(case):
    case.verify()


def test_ready_cases_fail_a_broken_one():
    with pytest.raises(AssertionError, match="tile-major layout"):
        cases(tile_major, backends="torch")[0].verify()
