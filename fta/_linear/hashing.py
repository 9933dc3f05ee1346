"""A hash of 31-bit integers that every framework computes alike.

A product may wrap around in 32 bits and not in 64, but its low 31 bits are the same in both, and only those are kept.
The functions use operators alone, so they take any framework's arrays, and Numba compiles them too.
"""

import numpy as np

from fta._arrays import Array

LOW_BITS = 2**31 - 1


def scramble(number: Array) -> Array:
    """A one-to-one mixing of the low 31 bits. Dividing stands in for shifting, which TensorFlow's tensors lack."""
    number = number & LOW_BITS
    number = (number ^ number // 2**16) * 0x21F0AAAD & LOW_BITS
    number = (number ^ number // 2**15) * 0x735A2D97 & LOW_BITS
    return number ^ number // 2**15


def keys(tilings: int, inputs: int) -> Array:
    """A fixed number for each tiling and input, so that a tile's position counts differently in each."""
    return scramble(scramble(np.arange(1, tilings + 1, dtype=np.int64))[:, None] + np.arange(inputs))
