"""Each agent's updates equal those of PyTorch's autograd and Adam on the paper's formulas."""

import copy

import gymnasium
import numpy as np
import pytest
import torch

from fta_experiments._control.ddpg import Ddpg
from fta_experiments._control.dqn import Dqn
from fta_experiments._control.variants import NAMES
from fta_experiments._studies.ddpg import DdpgSettings
from fta_experiments._studies.dqn import DqnSettings

RATE, BOUND, TILES = 0.01, 0.5, 4
SMALL = {"first_units": 5, "second_units": 3, "bound": BOUND, "tiles": TILES, "learning_rate": RATE}


def tiled(z, tiles=TILES):
    width = 2 * BOUND / tiles
    left, z = -BOUND + width * torch.arange(tiles), z[..., None]
    distance = torch.relu(left - z) + torch.relu(z - width - left)
    return (1 - torch.where(distance <= width, distance, 1.0)).flatten(-2)


def radial(z):
    return torch.exp(-((z[..., None] + BOUND - 2 * BOUND / TILES * torch.arange(TILES)) ** 2) / 2).flatten(-2)


def binned(x):
    scaled = (x - torch.tensor([-1.2, -0.07])) / torch.tensor([1.8, 0.14])  # MountainCar's declared ranges.
    return torch.eye(TILES, dtype=x.dtype)[(scaled * TILES).floor().clamp(0, TILES - 1).long()].flatten(-2)


LAST = {"fta": tiled, "fta-both": tiled, "fta-double": lambda z: tiled(z, 2 * TILES), "tanh": torch.tanh, "rbf": radial}


def network(variant, weights, x, *joined):
    """The outputs, the features, and the extra loss with weights of 0.01 for L1 and L2, and 0.3 out of bounds."""
    first = (binned(x) if variant == "tcnn" else x) @ weights[0] + weights[1]
    second = torch.cat([tiled(first) if variant == "fta-both" else first.relu(), *joined], -1) @ weights[2] + weights[3]
    features = LAST.get(variant, torch.relu)(second)
    cost = 0.01 * {"l1": features.abs(), "l2": features**2}.get(variant, 0 * features).sum(-1)
    for z in {"fta": [second], "fta-double": [second], "fta-both": [first, second]}.get(variant, []):
        cost = cost + 0.3 * (z.abs() * (z.abs() > BOUND)).sum(-1)
    return features @ weights[4] + weights[5], features, cost


def tensors(layers):
    return [torch.tensor(np.array(array, float), requires_grad=True) for layer in layers for array in layer]


def transitions(rng, count, inputs, actions):
    """As replay rows, and as tensors."""
    states = rng.normal(size=(2, count, inputs)) * [0.8, 0.05, 0.5][:inputs]
    parts = [states[0], actions, rng.normal(size=count), rng.choice([0, 0.9], count), states[1]]
    parts = [part.astype(np.float32) for part in parts]
    return np.column_stack(parts), [torch.tensor(part, dtype=torch.float64) for part in parts]


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.mean().backward()
    optimizer.step()


def assert_same(layers, expected):
    for ours, theirs in zip(tensors(layers), expected, strict=True):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=RATE / 100)


def squared_errors(variant, weights, slow, batch):
    s, a, r, g, s_next = batch
    goal = r + g * network(variant, slow, s_next)[0].amax(-1).detach()
    q, _, cost = network(variant, weights, s)
    return (goal - q[range(len(a)), a.long()]) ** 2, cost


def new_dqn(variant, target):
    settings = DqnSettings(**SMALL, penalty=0.3, target_every=3)
    design = settings.design(variant, "MountainCar-v0")
    return Dqn(settings, gymnasium.make("MountainCar-v0"), design, 0, target=target)


@pytest.mark.parametrize(("variant", "target"), [*((variant, False) for variant in NAMES), ("relu", True)])
def test_dqn(variant, target):
    agent, rng = new_dqn(variant, target), np.random.default_rng(0)
    weights = tensors(agent.network()._layers)
    assert len(weights[3]) == (3 * TILES if variant in ("large", "l1", "l2") else 3)
    optimizer, slow = torch.optim.Adam(weights, RATE), weights
    for update in range(8):
        if target and update % 3 == 0:
            slow = copy.deepcopy(weights)
        rows, batch = transitions(rng, 16, 2, rng.integers(3, size=16))
        descend(optimizer, sum(squared_errors(variant, weights, slow, batch)))
        assert agent.update(rows, rows[0, :2]) == network(variant, weights, batch[0][0])[0].argmax()
    assert_same(agent.network()._layers, weights)


def test_logged_sparsity_and_interference():
    agent, rng = new_dqn("fta", False), np.random.default_rng(0)
    weights, (rows, batch) = tensors(agent.network()._layers), transitions(rng, 128, 2, rng.integers(3, size=128))
    active = network("fta", weights, batch[0])[1].detach().numpy() != 0
    expected = {"instance": active[:64].mean(), "overlap": (active[:64] & active[64:]).mean()}
    errors = squared_errors("fta", weights, weights, batch)[0][:64]
    for suffix, part in (("", weights), ("_layer2", weights[2:4])):
        gradients = [torch.autograd.grad(error, part, retain_graph=True) for error in errors]
        unit = torch.nn.functional.normalize(torch.stack([torch.cat([g.ravel() for g in each]) for each in gradients]))
        products = (unit @ unit.T).numpy()[np.triu_indices(64, 1)]
        values = products.mean(), products[products < 0].mean(), (products < 0).mean()
        expected |= {f"m{number}{suffix}": value for number, value in enumerate(values, 1)}
    assert agent.measure(rows) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("variant", "target"), [("fta", False), ("relu", True)])
def test_ddpg(variant, target):
    settings, rng = DdpgSettings(**SMALL, penalty=0.3, tau=0.25, critic_factor=2), np.random.default_rng(0)
    designs = settings.designs()
    agent = Ddpg(settings, gymnasium.make("Pendulum-v1"), designs["relu"], designs[variant], 0, target=target)

    def act(weights, s):
        return network("relu", weights, s)[0].tanh()

    actor, critic = tensors(agent.network()._layers), tensors(agent._state.critic.layers)
    slow_actor, slow_critic = copy.deepcopy((actor, critic)) if target else (actor, critic)
    acting, judging = torch.optim.Adam(actor, RATE), torch.optim.Adam(critic, 2 * RATE)
    for _ in range(8):
        rows, (s, a, r, g, s_next) = transitions(rng, 16, 3, rng.uniform(-1, 1, (16, 1)))
        goal = r + g * network(variant, slow_critic, s_next, act(slow_actor, s_next))[0][:, 0].detach()
        q, _, cost = network(variant, critic, s, a)
        descend(judging, (goal - q[:, 0]) ** 2 + cost)
        descend(acting, -network(variant, critic, s, act(actor, s))[0])
        for slow, fast in zip(slow_actor + slow_critic, actor + critic, strict=True):
            slow.data += 0.25 * (fast.data - slow.data)
        agent.update(rows, rows[0, :3])
    assert_same(agent.network()._layers, actor)
    assert_same(agent._state.critic.layers, critic)


def test_exploration_noise_is_an_ornstein_uhlenbeck_process():
    settings, rng = DdpgSettings(**SMALL, noise_sigma=0.02), np.random.default_rng(0)
    plain = settings.designs()["relu"]
    agent = Ddpg(settings, gymnasium.make("Pendulum-v1"), plain, plain, 0, target=False)
    noise = np.concatenate([agent.explore(np.zeros(1), rng, evaluating=False) for _ in range(20_000)])
    assert np.corrcoef(noise[1:], noise[:-1])[0, 1] == pytest.approx(1 - 0.15, abs=0.02)
    assert noise.std() == pytest.approx(0.02 / np.sqrt(1 - 0.85**2), rel=0.05)
    assert agent.explore(np.zeros(1), rng, evaluating=True) == 0


@pytest.mark.parametrize(("evaluating", "epsilon"), [(False, 0.1), (True, 0.05)])
def test_share_of_random_actions(evaluating, epsilon):
    agent, rng = new_dqn("relu", False), np.random.default_rng(0)
    others = np.mean([agent.explore(0, rng, evaluating=evaluating) != 0 for _ in range(20_000)])
    assert others == pytest.approx(epsilon * 2 / 3, abs=0.007)
