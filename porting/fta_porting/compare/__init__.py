"""Comparing two of a user's models. Read jumps.py first: it says when a difference is no fault.

pair.py measures their rounding (rounding.py), and rows.py finds the rows that differ by more. counterparts.py pairs the
layers, hidden.py compares their inputs, and training.py the trainable arrays and their gradients. origin.py says where
a difference begins, and comparison.py gives the verdict.
"""
