"""`rescale` as a layer needs it, inside a training loop that may split a batch over replicas or run a call twice.

- running_scale.py is the one step that every framework's `AutoFTA` takes.
- loop.py declares what that step asks of a training loop, and torch.py, tensorflow.py and jax.py answer.
- checkpoints.py remembers the state that each call inside an activation checkpoint used.
"""
