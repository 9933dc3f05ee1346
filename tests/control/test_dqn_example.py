"""examples/dqn_torch.py"""

import itertools
import re
import runpy
from pathlib import Path

import gymnasium
import pytest
import torch

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "dqn_torch.py")


@pytest.fixture(autouse=True)
def _keep_torch_as_it_is():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with torch.random.fork_rng():
        yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize(("name", "value"), [("Forever", 2), ("Once", 1)])
def test_it_learns_the_true_value(name, value):
    example = runpy.run_path(EXAMPLE)
    example["learn"].__globals__.update(WARM_UP=50, GAMMA=0.5)
    torch.manual_seed(0)
    q = example["q_network"](1, 2)
    for _ in itertools.islice(example["learn"](q, gymnasium.make(f"own_tasks:{name}-v0")), 700):
        pass
    assert q(torch.ones(1)).tolist() == pytest.approx([value, value], abs=0.02)


def test_it_prints_each_episodes_return(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [EXAMPLE, "CartPole-v1", "5100"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    steps, returns = zip(*re.findall(r"step (\d+): return (\d+)", capsys.readouterr().out), strict=True)
    assert list(map(int, steps)) == list(itertools.accumulate(map(int, returns)))  # CartPole pays 1 a step.
