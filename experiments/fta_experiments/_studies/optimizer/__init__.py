"""The sliding optimizer and its rivals, over a grid of learning rates."""
