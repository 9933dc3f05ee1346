"""Two published updates for streaming RL, written from their equations, with the interface of `sliding_td`.

Both take the weights as one vector, and keep the accumulating trace z ← decay * z + g.
"""

from typing import Any

import jax.numpy as jnp
import optax


def obgd(kappa: float) -> Any:
    """Overshooting-bounded gradient descent (Elsayed, Vasan and Mahmood 2024), with their step size of 1."""

    def update(gradient: Any, trace: Any, params: Any = None, *, error: Any, decay: Any) -> tuple[Any, Any]:
        trace = decay * trace + gradient
        bound = kappa * jnp.maximum(jnp.abs(error), 1) * jnp.abs(trace).sum()
        return error / jnp.maximum(bound, 1) * trace, trace

    return optax.GradientTransformationExtraArgs(jnp.zeros_like, update)


def intentional(eta: float, gamma_lambda: float) -> Any:
    """Intentional TD(λ) (Sharifnassab, Elsayed, De Asis, Mahmood and Sutton 2026)."""

    def start(weights: Any) -> Any:
        return jnp.zeros(()), jnp.zeros_like(weights), jnp.zeros_like(weights), jnp.zeros(()), jnp.zeros(())

    def update(gradient: Any, state: Any, params: Any = None, *, error: Any, decay: Any) -> tuple[Any, Any]:
        count, trace, squares, mean_q, squared_error = state
        count, trace = count + 1, decay * trace + gradient

        def averaged(mean: Any, value: Any, kept: float) -> Any:
            return mean + (value - mean) * ((1 - kept) / (1 - kept**count))

        squares = averaged(squares, gradient**2, 0.999)
        scale = 1 / (jnp.sqrt(squares) + 1e-8)
        mean_q = averaged(mean_q, jnp.sum(scale * gradient**2), gamma_lambda)
        squared_error = averaged(squared_error, error**2, 0.9998)
        limit = 20 * jnp.sqrt(squared_error)
        size = eta / jnp.maximum(jnp.sqrt(mean_q * jnp.sum(scale * trace**2)), 1e-8)
        return size * jnp.clip(error, -limit, limit) * scale * trace, (count, trace, squares, mean_q, squared_error)

    return optax.GradientTransformationExtraArgs(start, update)
