import keras
import pytest
import torch


@pytest.fixture(autouse=True)
def _seeded():
    """A test's fresh weights are then the same, whichever tests ran before it."""
    torch.manual_seed(0)
    keras.utils.set_random_seed(0)
