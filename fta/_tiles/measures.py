"""The FTA paper's measures of sparsity and interference (sections A.5.1 and A.5.6)."""

from typing import NamedTuple

from fta._arrays import Array, Namespace, traceable
from fta._arrays.arguments import floats


class Interference(NamedTuple):
    """Statistics of the inner products of unit-length gradients, over all pairs of different samples.

    Attributes
    ----------
    mean : array
        The mean of all inner products.
    negative_mean : array
        The mean of the negative ones.
    negative_share : array
        The share that are negative.

    Examples
    --------
    >>> import fta
    >>> float(fta.gradient_interference([[1.0, 0.0], [-2.0, 0.0]]).negative_share)
    1.0
    """

    mean: Array
    negative_mean: Array
    negative_share: Array


def _non_zero(xp: Namespace, name: str, features: Array) -> Array:
    if not features.shape:
        raise ValueError(f"{name} must have shape (..., n), but it has shape ().")
    return ~xp.is_zero(features)


def _share(xp: Namespace, condition: Array, like: Array) -> Array:
    ones = xp.astype(condition, like.dtype)
    return xp.sum(ones, axis=-1) / xp.like(xp.shape(ones)[-1], like)


@traceable
def instance_sparsity(features: Array) -> Array:
    """The share of non-zero features in each sample: shape (..., n) gives (...).

    Examples
    --------
    >>> import fta
    >>> fta.instance_sparsity([[0.0, 0.5, 1.0, 0.0], [0.0, 0.0, 0.0, -1.0]])
    array([0.5 , 0.25])
    """
    xp, (features,), dtype = floats(features=features)
    return xp.cast(_share(xp, _non_zero(xp, "features", features), features), dtype)


@traceable
def overlap_sparsity(a: Array, b: Array) -> Array:
    """The share of features that are non-zero in both `a` and `b`: shapes (..., n) broadcast, and give (...).

    Examples
    --------
    >>> import fta
    >>> float(fta.overlap_sparsity([0.0, 0.5, 1.0, 0.0], [0.0, 0.0, 1.0, 1.0]))
    0.25
    """
    xp, (a, b), dtype = floats(a=a, b=b)
    if xp.static_shape(a)[-1:] != xp.static_shape(b)[-1:]:
        raise ValueError(
            f"a has shape {xp.static_shape(a)}, but b has shape {xp.static_shape(b)}. Their last axes must agree."
        )
    return xp.cast(_share(xp, _non_zero(xp, "a", a) & _non_zero(xp, "b", b), a), dtype)


@traceable
def gradient_interference(gradients: Array) -> Interference:
    """How far the samples' gradients pull against each other.

    Parameters
    ----------
    gradients : array of shape (samples, parameters)
        One flattened gradient for each of two or more samples. A zero gradient has inner product 0 with all others.

    Returns
    -------
    Interference
        `mean`, the mean inner product of unit-length gradients; `negative_mean`, the mean of the negative ones, or 0
        if there are none; and `negative_share`. They are the paper's m1, m2 and m3.

    Examples
    --------
    >>> import fta
    >>> [round(float(value), 3) for value in fta.gradient_interference([[2.0, 0.0], [-1.0, 0.0], [0.0, 5.0]])]
    [-0.333, -1.0, 0.333]
    """
    xp, (gradients,), dtype = floats(gradients=gradients)
    shape = xp.static_shape(gradients)
    if len(shape) != 2 or shape[0] in (0, 1) or shape[1] == 0:
        raise ValueError(f"gradients must have shape (samples, parameters) with 2 or more samples, but got {shape}.")
    one = xp.like(1.0, gradients)
    # Divide by the largest entry first, so that no square overflows or vanishes.
    peak = xp.max(xp.abs(gradients), axis=-1)
    scaled = gradients / xp.where(peak == 0, one, peak)[:, None]
    unit = scaled / xp.sqrt(xp.where(peak == 0, one, xp.dot(scaled, scaled)))[:, None]
    sample = xp.arange(xp.shape(unit)[0], unit)
    pair = sample[:, None] < sample
    products = xp.where(pair, xp.matmul(unit, xp.moveaxis(unit, 0, 1)), 0.0)
    pairs, negatives = xp.sum(xp.astype(pair, unit.dtype)), xp.sum(xp.astype(products < 0, unit.dtype))
    negative_sum = xp.sum(xp.where(products >= 0, 0.0, products))
    measures = xp.sum(products) / pairs, negative_sum / xp.maximum(negatives, one), negatives / pairs
    return Interference(*[xp.cast(each, dtype) for each in measures])
