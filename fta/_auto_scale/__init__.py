"""`AutoFTA`'s running scale, and its state in a training loop that may split a batch over replicas or run a call twice.

- rescale.py is the scale itself, as a pure function.
- running_scale.py is the one step that every framework's `AutoFTA` takes.
- loop.py declares what that step asks of a training loop, and torch.py, tensorflow.py and jax.py answer.
- checkpoints.py remembers the state that each call inside an activation checkpoint used.
"""

from fta._auto_scale.rescale import AUTO_BOUND
from fta._auto_scale.running_scale import rescale_in_layer

__all__ = ["AUTO_BOUND", "rescale_in_layer"]
