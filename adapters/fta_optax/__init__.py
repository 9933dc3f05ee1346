"""Sliding steps for Optax."""
