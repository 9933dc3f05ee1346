"""Comparing and copying a user's own models. Users import `compare` and `copy_weights` from `fta_conformance`.

No name here is public. Each folder below stands on those after it.

weights/ copies one model into another, and compare/ holds two against each other. running/ calls a model on NumPy rows.
networks/ gives every framework's models one interface. names.py says which names of two models mean the same thing,
and differences.py how two layers differ.
"""
