"""The floating-point formats, and exact rounding to them."""

import math
from fractions import Fraction
from typing import NamedTuple


class Format(NamedTuple):
    name: str
    digits: int
    least_exponent: int

    @property
    def eps(self) -> float:
        """The ulp of 1."""
        return 2.0 ** (1 - self.digits)

    @property
    def tiny(self) -> float:
        """The smallest normal number."""
        return 2.0**self.least_exponent

    @property
    def largest(self) -> float:
        return (2 - self.eps) * 2.0 ** (1 - self.least_exponent)

    @property
    def compute(self) -> "Format":
        """The format that the work is done in. It is also the NumPy dtype that carries this format's values."""
        return FLOAT64 if self == FLOAT64 else FLOAT32

    def ulp(self, value: float) -> float:
        exponent = math.frexp(value)[1] - 1 if value else self.least_exponent
        return math.ldexp(1, max(exponent, self.least_exponent) + 1 - self.digits)

    def nearest(self, exact: Fraction | float) -> float:
        """Round once, with ties to even."""
        double = float(exact)
        if self.digits == 53 or not math.isfinite(double):
            return double
        ulp = self.ulp(double)
        # The double decides, unless it is itself a tie that the exact value is not.
        steps = round(Fraction(exact) / Fraction(ulp)) if double / ulp % 1 == 0.5 else round(double / ulp)
        return math.copysign(steps * ulp if abs(steps) * ulp <= self.largest else math.inf, double)

    def neighbours(self, value: float) -> tuple[float, float, float]:
        """A number of this format, between the next ones below and above."""
        below = value - self.ulp(math.nextafter(value, -math.inf))
        return below, value, value + self.ulp(math.nextafter(value, math.inf))


FLOAT16 = Format("float16", 11, -14)
BFLOAT16 = Format("bfloat16", 8, -126)
FLOAT32 = Format("float32", 24, -126)
FLOAT64 = Format("float64", 53, -1022)
