"""Comparing two of a user's models. Read jumps.py first: it says when a difference is no fault.

comparison.py runs both models (models.py, exported.py) and finds the rows that differ by more than rounding
(rounding.py). jumps.py sets some of those apart, and calls.py says where the others begin to differ.
"""
