"""Try a step rule of your own on a problem of the thesis, against the library's rules. It needs `experiments`."""

import jax.numpy as jnp
import numpy as np

from fta import step_rules
from fta_experiments import five_state, learn


def tanh_rule(a, q):
    """Like the sliding rule, it is near a for small steps and never more than 1 / q. No state here has q = 0."""
    return jnp.tanh(a * q) / q


problem, alphas = five_state("X2"), 1e-6 * 4.0 ** np.arange(2, 10)
rules = {name: getattr(step_rules, name) for name in ("plain", "sliding", "implicit", "capped")} | {"tanh": tanh_rule}
for name, rule in rules.items():
    errors = learn(problem, rule, alphas, 20_000, seeds=range(10)).mean(axis=(0, 2))  # Over seeds and steps.
    useful = alphas[errors < problem.rmsve(np.zeros(5))]
    print(f"{name:9} RMSVE {errors.min():.1f} at α={alphas[errors.argmin()]:.2g}; learns up to α={useful.max():.2g}")
