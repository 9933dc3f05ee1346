"""One check's run on one mode: calling the code under test, and comparing what comes back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np

from fta_conformance._findings import Curve, Finding, Mismatch, Skip
from fta_conformance._modes.base import Differentiating, Function, Mode
from fta_conformance._reference.floats import Format
from fta_porting.arrays import show

_Case = TypeVar("_Case")

Cause = str | Callable[[Any], str | None] | None
"""A failure's likely cause, or a function that finds it from the mask of wrong numbers."""


def decimals(array: Any) -> Any:
    return np.frompyfunc(Decimal, 1, 1)(array.astype(object))


def longdouble(values: Any) -> Any:
    """Decimals with as many of their digits as NumPy can hold."""
    return np.asarray(values, object).astype(str).astype(np.longdouble)


def same_bits(expected: Any, actual: Any) -> Any:
    """Elementwise. Zeros of different sign differ, and any NaN equals any other."""
    both_nan = np.isnan(expected) & np.isnan(actual)
    return both_nan | ((expected == actual) & (np.signbit(expected) == np.signbit(actual)))


def ulps_off(expected: Any, actual: Any, scale: Any, dtype: Format) -> Any:
    """The error in ulps of `scale`. Below the normal numbers, which some backends flush, an ulp is `tiny`."""
    ulp = np.maximum(np.ldexp(dtype.eps / 2, np.frexp(scale)[1]) * (scale != 0), dtype.tiny)
    error = np.abs(np.asarray(actual, np.longdouble) - expected) / ulp
    return np.where(np.isnan(error), np.inf, error).astype(float)


@dataclass
class Trial:
    mode: Mode
    candidate: Callable[..., Any] | None
    """None when the library itself is under test."""
    kind: str
    exact: bool
    thorough: bool
    compared: int = 0
    largest_error: float = 0.0
    """In ulps, of whatever each check measures against."""
    notes: list[Finding] = field(default_factory=list)

    def some(self, cases: Sequence[_Case], *counts: int) -> Sequence[_Case]:
        """The first few cases where they have to be compiled: a count for a `Mode.cost` of 1, and one for more."""
        return cases if self.thorough or not self.mode.cost else cases[: counts[min(self.mode.cost, 2) - 1]]

    def formats(self, wanted: Sequence[Format], *counts: int) -> Sequence[Format]:
        """`some` of the formats that the mode has. The paper level takes the first alone."""
        available = [each for each in wanted if each in self.mode.formats]
        return self.some(available, *counts) if self.exact else available[:1]

    def note(self, finding: Finding) -> None:
        if all(finding.cause != earlier.cause for earlier in self.notes):
            self.notes.append(finding)

    @property
    def differentiates(self) -> bool:
        return isinstance(self.mode, Differentiating)

    def autodiff(self) -> Differentiating:
        if not isinstance(self.mode, Differentiating):
            raise Skip("This backend has no autodiff.")
        return self.mode

    # Calling

    def _put(self, arrays: Sequence[Any], dtype: Format) -> list[Any]:
        return [self.mode.put(each, None if np.asarray(each).dtype.kind == "i" else dtype) for each in arrays]

    def _get(self, array: Any, dtype: Format) -> Any:
        mode = self.mode
        if not mode.owns(array):
            wanted = f"a {mode.backend} array on the input's device"
            raise Mismatch(Finding("The result is no such array.", "wrong type", None, wanted, type(array).__name__))
        name = mode.dtype_name(array)
        if name != dtype.name and not (self.candidate is None and name.startswith("int")):
            finding = Finding("The result has another dtype than the input.", "wrong type", None, dtype.name, name)
            if self.exact or name != "float64":
                raise Mismatch(finding)
            self.note(finding)
        return mode.get(array)

    def call(self, function: Function, arrays: Sequence[Any], dtype: Format) -> list[Any]:
        """Run a function on copies of NumPy arrays, and make sure that it leaves them as they were."""
        with self.mode.scope(dtype):
            given = self._put(arrays, dtype)
            before = [self.mode.get(each).copy() for each in given]
            outputs = [self._get(each, dtype) for each in self.mode.prepare(function)(*given)]
            for old, new in zip(before, map(self.mode.get, given), strict=True):
                if old.shape != new.shape or not same_bits(old, new).all():
                    at = 0 if old.shape != new.shape else np.argmin(same_bits(old, new))
                    texts = show(old.flat[at]), f"shape {old.shape}, holding {show(old.flat[at])}"
                    found = f"shape {new.shape}, holding {show(new.flat[at])}"
                    raise Mismatch(Finding("The call changed its argument.", "changed input", *texts, found))
        return outputs

    def pull(
        self, function: Function, arrays: Sequence[Any], cotangents: Sequence[Sequence[Any]], dtype: Format
    ) -> tuple[list[Any], list[list[Any]]]:
        """The outputs, and for each set of cotangents every argument's gradient. A missing gradient is zero."""
        mode = self.autodiff()
        with mode.scope(dtype):
            outputs, gradients = mode.pull(
                function, self._put(arrays, dtype), [self._put(each, dtype) for each in cotangents]
            )
            return [self._get(each, dtype) for each in outputs], [
                [np.zeros_like(x) if g is None else self._get(g, dtype) for x, g in zip(arrays, each, strict=True)]
                for each in gradients
            ]

    def push(self, function: Function, array: Any, dtype: Format) -> list[Any]:
        mode = self.autodiff()
        with mode.scope(dtype):
            return [self._get(each, dtype) for each in mode.push(function, mode.put(array, dtype))]

    def loop(self, step: Function, w: Any, stream: Sequence[Any], dtype: Format) -> Any:
        with self.mode.scope(dtype):
            return self._get(self.mode.loop(step, self.mode.put(w, dtype), self._put(stream, dtype)), dtype)

    # Comparing

    def identical(self, what: str, inputs: Mapping[str, Any], expected: Any, actual: Any, cause: Cause = None) -> None:
        check_shape(what, inputs, expected, actual)
        self._judge(f"{what}: the bits differ.", inputs, expected, actual, ~same_bits(expected, actual), cause)

    def within(
        self,
        what: str,
        inputs: Mapping[str, Any],
        expected: Any,
        actual: Any,
        bound: tuple[float, Any, Format],
        cause: Cause = None,
    ) -> None:
        """`bound` is (ulps, the size whose ulps they are, format)."""
        check_shape(what, inputs, expected, actual)
        ulps, scale, dtype = bound
        errors = ulps_off(expected, actual, np.asarray(scale, float), dtype)
        self.largest_error = max(self.largest_error, float(errors.max(initial=0)))
        message = f"{what}: off by up to {errors.max(initial=0):.3g} ulps in {dtype.name}, where {ulps:g} are allowed."
        self._judge(message, inputs, np.asarray(expected).astype(dtype.compute.name), actual, errors > ulps, cause)

    def _judge(self, message: str, inputs: Any, expected: Any, actual: Any, wrong: Any, cause: Cause) -> None:
        """Report the wrong row with the smallest inputs. Rows run along the first axis of every array."""
        self.compared += np.size(wrong)
        if not np.any(wrong):
            return
        expected, actual, wrong = np.atleast_1d(expected, actual, wrong)
        by_row = {name: each for name, each in inputs.items() if np.shape(each)[:1] == wrong.shape[:1]}
        failing = np.flatnonzero(wrong.reshape(len(wrong), -1).any(axis=1))
        row = min(failing, key=lambda row: sum(np.abs(each[row]).sum() for each in by_row.values()))
        given = ", ".join(f"{name} = {show(each[row] if name in by_row else each)}" for name, each in inputs.items())
        wanted, got = np.ravel(expected[row]), np.ravel(actual[row])
        texts = show(expected[row]), show(actual[row])
        if wanted.size > 48:
            at = np.argmax(wrong[row])
            texts = f"{show(wanted[at])} at index {at}", show(got[at])
        curve = Curve("index", "value", np.arange(wanted.size, dtype=float).tolist(), wanted.tolist(), got.tolist())
        raise Mismatch(Finding(message, cause(wrong) if callable(cause) else cause, given, *texts, curve))


def check_shape(what: str, inputs: Mapping[str, Any], expected: Any, actual: Any) -> None:
    if np.shape(actual) != np.shape(expected):
        given = ", ".join(f"{name} of shape {np.shape(each)}" for name, each in inputs.items())
        shapes = str(np.shape(expected)), str(np.shape(actual))
        raise Mismatch(Finding(f"{what}: the shape is wrong.", "wrong shape", given, *shapes))
