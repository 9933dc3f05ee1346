"""Whole models of a user's own: compare/ holds two against each other, and weights/ copies one into another."""
