"""A decaying step size."""

from fta._arrays import Array, traceable
from fta._arrays.arguments import floats
from fta._plumbing.arguments import NUMBERS, check_range


@traceable
def decayed_alpha(alpha: Array, t: Array, tau: Array) -> Array:
    """alpha / (1 + t / tau): nearly constant while t < tau, then falling as 1 / t (Tian 2018, section 5.4).

    Each argument is a number or an array, and they broadcast. `t` counts steps, or a state's visits, from 0.

    Examples
    --------
    >>> import fta
    >>> fta.decayed_alpha(0.5, [0, 100, 300], 100)
    array([0.5  , 0.25 , 0.125])
    """
    check_range("alpha", alpha)
    check_range("t", t)
    if isinstance(tau, NUMBERS) and not tau > 0:
        raise ValueError(f"tau must be above 0, but got tau={tau!r}.")
    xp, (alpha, t, tau), dtype = floats(alpha=alpha, t=t, tau=tau)
    return xp.cast(alpha / (1 + t / tau), dtype)
