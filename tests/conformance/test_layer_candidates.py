"""A candidate may be a layer class or a layer, and may have the continuous ramp."""

from pathlib import Path

import numpy as np
import pytest
import torch

import fta
import fta_flax
import fta_flax.linen
import fta_keras
import fta_torch
from fta_conformance import cases, check


class Printed(torch.nn.Module):
    """Equation 4 as a layer that keeps none of the names low, high and tiles."""

    def __init__(self, lower, upper, k, eta):
        super().__init__()
        self.width, self.eta = (upper - lower) / k, eta
        self.register_buffer("edges", lower + self.width * torch.arange(k))

    def forward(self, z):
        d = torch.relu(self.edges - z[..., None]) + torch.relu(z[..., None] - self.width - self.edges)
        return self.ramp(d).flatten(-2)

    def ramp(self, d):
        return torch.where(d <= self.eta, 1 - d, 0)


class Continuous(Printed):
    def ramp(self, d):
        return torch.relu(1 - d / self.eta)


class Steeper(Printed):
    def ramp(self, d):
        return torch.relu(1 - 1.01 * d / self.eta)


class TakesSettings(torch.nn.Module):
    def forward(self, z, low, high, tiles, eta):
        return Printed(low, high, tiles, eta)(z)


class ByWidth(Printed):
    def __init__(self, lower, upper, delta, eta):
        super().__init__(lower, upper, len(torch.arange(lower, upper, delta)), eta)


class TilesFirst(Printed):
    def __init__(self, k, lower, upper, eta):
        super().__init__(lower, upper, len(range(k)), eta)


class LinearTile(Printed):
    def forward(self, z):
        return torch.cat([super().forward(z).unflatten(1, (z.shape[1], -1)), z[..., None]], 2).flatten(1)


class InputsAppended(Printed):
    def forward(self, z):
        return torch.cat([super().forward(z), z], 1)


@pytest.mark.parametrize(
    ("candidate", "cause", "words"),
    [
        (ByWidth, "other signature", "(low, high, tile width, eta)"),
        (lambda z, a, b, delta, eta: Printed(a, b, int((b - a) / delta), eta)(z), "other signature", "tile width"),
        (TilesFirst, "other signature", "(tiles, low, high, eta)"),
        (LinearTile, "extra output", "linear tile"),
        (InputsAppended, "extra output", "linear tile"),
    ],
)
def test_other_arguments_and_extra_outputs_are_named(candidate, cause, words):
    report = check(candidate, backends="torch")
    assert (report.causes, words in str(report), "arange" in str(report)) == ([cause], True, False), report


def outcomes(candidate, backend="torch", **options):
    """The status of each eager case, or for a failure its cause."""
    results = [case.run() for case in cases(candidate, backends=backend, **options) if case.mode == "eager"]
    return {each.findings[0].cause if each.status == "fail" else "pass" for each in results if each.status != "skip"}


@pytest.mark.parametrize(
    ("candidate", "options", "expected"),
    [
        (Printed, {}, "pass"),
        (TakesSettings(), {}, "pass"),
        (Printed(-3, 3, 12, 0.5), {"tiling": (-3, 3, 12)}, "pass"),
        (lambda z: Printed(-1, 1, 49, 2 / 49)(z), {"tiling": "-1,1,49,2/49"}, "pass"),
        (Continuous, {"ramp": "continuous"}, "pass"),
        (Continuous(-1, 1, 100, 0.02), {"ramp": "continuous", "tiling": (-1, 1, 100, 0.02)}, "pass"),
        (fta_torch.FTA, {"ramp": "continuous", "level": "exact"}, "pass"),
        (fta_torch.FTA(-1, 1, 49, ramp="continuous"), {"level": "exact"}, "pass"),
        (Continuous, {}, "ramp divided by eta"),
        (Printed, {"ramp": "continuous"}, "ramp not divided by eta"),
        (Steeper, {"ramp": "continuous"}, None),
        (Printed(-2.9, 3.1, 12, 0.5), {"tiling": (-3, 3, 12, 0.5)}, "shifted edges"),
        (fta_torch.FTA(-3, 3, 12), {"tiling": (-3, 3, 13)}, "wrong tile count"),
    ],
)
def test_a_layer_is_judged_on_its_ramp_and_tiling(candidate, options, expected):
    found = outcomes(candidate, **options)
    assert found == {"pass"} if expected == "pass" else expected in found


def test_the_librarys_layers_pass_in_the_other_frameworks():
    assert outcomes(fta_keras.FTA, "tensorflow", checks="outputs,independent-rows") == {"pass"}
    assert outcomes(fta_keras.FTA(-3, 3, 12), "tensorflow", level="exact") == {"pass"}
    for layer in (fta_flax.FTA(-3, 3, 12), fta_flax.linen.FTA(-3, 3, 12)):
        assert outcomes(layer, "jax", checks="outputs") == {"pass"}


def test_a_function_is_given_the_ramp_if_it_takes_one():
    def function(z, *settings, ramp="paper"):
        return fta.activate(z, fta.Tiling(*settings, ramp=ramp))

    assert outcomes(function, "numpy", ramp="continuous", checks="outputs", level="exact") == {"pass"}


def test_a_jump_at_a_breakpoint_is_not_called_right_to_rounding():
    (note,) = check(Printed, backends="torch", checks="outputs").results[0].findings
    expected, actual = (np.array(eval(text)) for text in (note.expected, note.actual))
    assert np.abs(expected - actual).max() == pytest.approx(0.9)
    assert "right to rounding" not in str(note)
    assert "can jump" in str(note)


def test_a_wild_value_at_a_breakpoint_is_not_put_down_to_rounding():
    def wild(z, low, high, tiles, eta):
        return fta.activate(z, fta.Tiling(low, high, tiles, eta)) + np.repeat(z == low, tiles, axis=-1) * np.float32(7)

    assert [each.cause for each in check(wild, backends="numpy", checks="outputs").results[0].findings] == [None]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("mine:FTA --ramp continuous", 0, "PASSED"),
        ("mine:layer", 0, "PASSED"),
        ("mine:wrapped --tiling=-3,3,12", 0, "PASSED"),
        ("mine:layer --ramp continuous", 1, "ramp not divided by eta"),
        ("mine:wrapped", 2, "does not have the attributes low, high, tiles and eta"),
        ("mine:per_unit", 2, "'low' must be one number"),
        ("mine:wrapped --tiling=3,-3,12", 2, "is no tiling"),
        ("mine:wrapped --tiling=3,4", 2, "but got 2 numbers"),
        ("mine:FTA --tiling=-3,3,12", 2, "A class is checked on many tilings"),
        ("mine:FTA --kind sliding --ramp continuous", 2, "describes a candidate of the kind fta"),
    ],
)
def test_the_command_takes_layers(conform, arguments, status, message):
    source = "from torch import nn\nfrom fta_torch import FTA\nlayer = FTA(-3, 3, 12)\n"
    Path("mine.py").write_text(source + "wrapped, per_unit = nn.Sequential(layer), FTA([0, 1], 2, 3)")
    found, printed = conform("--backends", "torch", "--candidate", *arguments.split())
    assert (found, message in printed) == (status, True), printed
