"""The piecewise random walk has the paper's properties, and training on it is the paper's training."""

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import fta
from fta_experiments._data.walk import equilibrium_samples, trajectory
from fta_experiments._studies.covariate_shift.regression import Regression, initial_layers, losses
from fta_experiments._studies.covariate_shift.study import Shift

WALKS = 10_000


@pytest.mark.parametrize("d", [0.0, 0.41, 0.98])
def test_inputs_have_one_equilibrium_and_theorem_2s_correlations(d):
    means, inputs = map(np.stack, zip(*(trajectory(seed, d, 12, 4, 2) for seed in range(WALKS)), strict=True))
    segment = np.repeat(np.arange(4), 3 * 2)
    # S has variance d / 4, and keeps a share sqrt(1 - d) at each jump. Each X adds a variance (1 - d) / 4 of its own.
    expected = (d * np.sqrt(1 - d) ** abs(segment[:, None] - segment) + (1 - d) * np.eye(24)) / 4
    x = inputs.reshape(WALKS, 24)
    assert_allclose(x.T @ x / WALKS, expected, atol=5 * 0.25 * np.sqrt(2 / WALKS))
    assert not np.ptp(means.reshape(WALKS, 4, 3), axis=-1).any()


def test_the_test_inputs_come_from_the_equilibrium():
    x = equilibrium_samples(0, 1, 10_000)
    assert_allclose([(x < -1).mean(), (x < 0).mean(), (x < 0.5).mean()], [0.02275, 0.5, 0.84134], atol=1.1e-4)


@pytest.mark.parametrize(("network", "count"), [("fta", 65_721), ("relu", 2701), ("large", 40_801)])
def test_networks_have_the_layers_of_the_papers_table(network, count):
    shared = Shift().regression(network, 1)
    shapes = jax.eval_shape(lambda: initial_layers(0, shared.width, shared.tiling))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == count


def printed_fta(z):
    """Equation 4, for 8 tiles on [-1, 1] and eta = 0.2."""
    left, z = torch.arange(-1, 1, 0.25), z[..., None]
    distance = torch.relu(left - z) + torch.relu(z - 0.25 - left)
    return (1 - torch.where(distance <= 0.2, distance, 1)).flatten(-2)


def train_in_pytorch(shared, seed, difficulty, rate):
    def loss(x):
        z = x = torch.tensor(x)[:, None]
        for depth, (weight, bias) in enumerate(layers):
            z = (printed_fta(z) if depth else z) @ weight + bias
        return torch.nn.functional.mse_loss(z, torch.sin(2 * np.pi * x * x))

    start = initial_layers(seed, shared.width, shared.tiling)
    layers = [[torch.tensor(np.asarray(each), requires_grad=True) for each in layer] for layer in start]
    adam = torch.optim.Adam([each for layer in layers for each in layer], rate)
    inputs, found = trajectory(seed, difficulty, 12, 4, shared.batch)[1], []
    for stretch, test in zip(inputs.reshape(2, 6, -1), equilibrium_samples(seed, 2, 20), strict=True):
        for x in stretch:
            adam.zero_grad()
            loss(x).backward()
            adam.step()
        found.append(loss(test).item())
    return found


@pytest.mark.parametrize("batch", [1, 3])
def test_each_run_is_adam_in_pytorch_with_the_printed_formula(batch):
    shared = Regression(5, fta.Tiling(-1, 1, 8, 0.2), batch=batch, steps=12, segments=4, test_every=6, test_size=20)
    seeds, difficulties, rates = [0, 1], [0.0, 0.9], [1e-3, 1e-2]
    expected = [[[train_in_pytorch(shared, s, d, rate) for rate in rates] for d in difficulties] for s in seeds]
    assert_allclose(losses(shared, seeds, difficulties, rates), expected, rtol=1e-4)


def test_fta_ends_near_the_loss_of_an_independent_reproduction():
    curves = losses(Shift().regression("fta", 1), [0], [0.0], [1e-5])
    assert_allclose(curves[..., -50:].mean(), 0.017, rtol=0.25)
