"""Compilation for the many small operations of online learning."""

from collections.abc import Callable
from typing import Any

import jax

# XLA 0.10 hands even tiny sums to a library whose calls cost more than the work. These options are experimental, and
# an unknown one is an error, so other releases keep their defaults.
_TUNED = jax.__version_info__[:2] == (0, 10)
_LINEAR: dict[str, Any] = {"xla_cpu_experimental_ynn_fusion_type": "", "xla_cpu_use_fusion_emitters": False}
_NETWORK: dict[str, Any] = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}


def jit_linear(function: Callable[..., Any], **arguments: Any) -> Callable[..., Any]:
    """`jax.jit`, tuned for long loops over a few thousand numbers."""
    return jax.jit(function, compiler_options=_LINEAR if _TUNED else None, **arguments)


def jit_network(function: Callable[..., Any], **arguments: Any) -> Callable[..., Any]:
    """`jax.jit`, tuned for small neural networks."""
    return jax.jit(function, compiler_options=_NETWORK if _TUNED else None, **arguments)
