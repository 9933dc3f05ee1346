"""Numba loops that take the learners' steps, equal to their NumPy definitions but for rounding.

They are imported only when `kernels_enabled()`.
"""
