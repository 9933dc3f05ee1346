"""Comparing two of a user's models. Read jumps.py first: it says when a difference is no fault.

pair.py runs both models and finds the rows that differ by more than rounding (rounding.py, measuring.py), and jumps.py
sets some of those apart. counterparts.py pairs the layers, origin.py says where a difference begins, and training.py
compares the weights' gradients. comparison.py gives the verdict.
"""
