"""Comparing two of a user's models. Read jumps.py first: it says when a difference is no fault.

pair.py runs both models and finds the rows that differ by more than rounding (rounding.py, measuring.py), and jumps.py
sets some of those apart. counterparts.py pairs the layers, hidden.py compares their inputs, and training.py the
trainable arrays and their gradients. origin.py says where a difference begins, and comparison.py gives the verdict.
"""
