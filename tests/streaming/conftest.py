import numpy as np
import pytest


@pytest.fixture
def saved(tmp_path):
    """A learner's whole state, as its file holds it."""

    def state(learner):
        learner.save(tmp_path / "state.npz")
        with np.load(tmp_path / "state.npz") as file:
            return {name: (array.shape, array.tobytes()) for name, array in file.items()}

    return state


@pytest.fixture
def examples():
    """Examples in very different units. Keys come and go, and two first appear late."""
    rng, made = np.random.default_rng(0), []
    for step in range(60):
        x = {"price": 1e6 + 1e5 * rng.normal(), 7: 1e-4 * rng.random(), ("a", 1): rng.normal()}
        x |= {"late": rng.normal(), "später": float(step % 3)} if step > 40 else {}
        made.append(({key: value for key, value in x.items() if rng.random() < 0.8}, 50 + 9 * rng.normal()))
    return made


@pytest.fixture
def on_numpy(monkeypatch):
    """Run a function on learners that it makes, with the compiled loops turned off."""

    def run(function):
        with monkeypatch.context() as patch:
            patch.setenv("FTA_KERNELS", "0")
            return function()

    return run


@pytest.fixture
def mixed():
    """Numbers, categories, gaps, a wild value and a late key. The targets are a number and a label."""
    rng, made = np.random.default_rng(0), []
    for step in range(60):
        a, colour = rng.normal(), ["red", "green", "blue"][rng.integers(2 + (step > 30))]
        x = {"a": 1e9 if step == 25 else a, 7: 1e-4 * rng.random(), "colour": colour, "zero": 0}
        x |= {"late": rng.normal()} if step > 40 else {}
        x = {key: value if rng.random() < 0.9 else None for key, value in x.items()}
        made.append((x, 50 + 9 * a * a + 20 * (colour == "red"), ("far", 1) if step > 45 and a < 0 else int(a > 0)))
    return made
