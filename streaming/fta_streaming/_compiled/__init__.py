"""Numba loops that take the learners' steps, equal to their NumPy definitions but for rounding.

They are imported only when `kernels_enabled()`. Each compiles on its first use, and nothing is cached on disk, so no
install has to be writable and processes that start together cannot disturb each other.
"""
