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
