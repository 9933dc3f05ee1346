"""`compare`, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fta_conformance._models.compare import jumps
from fta_conformance._models.compare.models import prepare, to_numpy
from fta_conformance._models.compare.pair import Difference, Pair
from fta_conformance._models.compare.rounding import gap

_BATCH, _BATCH_NUMBERS = 2048, 2**20
_MOST_UNCONFIRMED = 0.01  # Of the rows. The others must vouch for what comes after the jump.
_LISTED = 3


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. Print it for an account in words."""

    passed: bool
    largest: float
    """The largest difference between the outputs, outside `jump_rows`."""
    jump_rows: list[int]
    """The rows that differ only because an input lay within rounding of a jump."""
    fault_rows: list[int]
    """The other rows that differ by more than rounding."""
    _account: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(self._account)


def _read_inputs(given: Sequence[Any]) -> list[Any]:
    arrays = [to_numpy(each) for each in given]
    for x in arrays:
        if x.dtype.kind not in "biuf" or not x.ndim or not x.size:
            raise ValueError(f"inputs must hold rows of numbers, but got {x.dtype} of shape {x.shape}.")
    if len({len(x) for x in arrays}) != 1:
        raise ValueError(f"A tuple of inputs must have equal numbers of rows, but got {[len(x) for x in arrays]}.")
    return arrays


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _account(pair: Pair, gaps: dict[str, Any], jumped: list[Difference], faults: list[Difference]) -> list[str]:
    count = len(gaps["outputs"])
    others = {field: np.delete(each, [jump.row for jump in jumped]).max(initial=0) for field, each in gaps.items()}
    lines = [f"PASSED: a and b agree to rounding on {_rows(count - len(jumped))}."]
    if faults:
        worst = max(faults, key=lambda fault: [each[fault.row] for each in gaps.values()]).row
        lines = [f"FAILED: a and b differ on {len(faults):,} of {_rows(count)}, most on row {worst}."]
        lines.append(pair.origin(faults))
    elif pair.tiles_same_inputs_differently():
        lines = [f"FAILED: a and b agree on these {_rows(count)}, but would not on others.", *pair.tiling_remark()]
    else:
        lines += pair.tiling_remark()
    lines.append(f"Outputs differ by at most {others['outputs']:.2g}.")
    if pair.without_gradients:
        lines.append(f"Gradients were not compared: there are none from {' or '.join(pair.without_gradients)}.")
    else:
        lines.append(f"Input gradients differ by at most {others['gradients']:.2g}.")
    if jumped:
        lines.append(
            f"Set apart, because an input lay within rounding of a jump, which is no fault: {_rows(len(jumped))}."
        )
    for jump in jumped[:_LISTED]:
        field = "outputs" if jump.outputs_differ else "gradients"
        where = f": {jump.breakpoint}" if jump.breakpoint else ""
        lines.append(f"  row {jump.row}, whose {field} differ by {gaps[field][jump.row]:.2g}{where}")
    return lines


def _compare(pair: Pair, arrays: Sequence[Any]) -> Comparison:
    count = len(arrays[0])
    size = max(len(jumps.NUDGES), min(_BATCH, _BATCH_NUMBERS // sum(x[0].size for x in arrays)))
    gaps = {field: np.zeros(count) for field in pair.fields}
    found, any_finite = list[Difference](), False
    for start in range(0, count, size):
        batch = [x[start : start + size] for x in arrays]
        a, b = pair.run(batch)
        for field, each in gaps.items():
            each[start : start + size] = gap(getattr(a, field), getattr(b, field)).max(axis=1)
        found += [each._replace(row=start + each.row) for each in pair.differences(batch, a, b)]
        any_finite |= bool(np.isfinite(a.outputs).any() or np.isfinite(b.outputs).any())
    if not any_finite:
        raise ValueError("Every output of both models is NaN or infinite, so there is nothing to compare.")
    rare = sum(each.kind == "unconfirmed" for each in found) <= _MOST_UNCONFIRMED * count
    excused = ("jump", "unconfirmed") if rare else ("jump",)
    jumped, faults = (
        [each for each in found if each.kind in excused],
        [each for each in found if each.kind not in excused],
    )
    jump_rows = [each.row for each in jumped]
    largest = float(np.delete(gaps["outputs"], jump_rows).max(initial=0))
    account = tuple(_account(pair, gaps, jumped, faults))
    passed = not (faults or pair.tiles_same_inputs_differently())
    return Comparison(passed, largest, jump_rows, [each.row for each in faults], account)


def compare(a: Any, b: Any, inputs: Any) -> Comparison:
    """Check that two models compute the same function, in any two frameworks.

    It compares outputs and, where both models give them, input gradients. FTA jumps at the end of a ramp, so two
    right models can differ widely on a row whose input lay within rounding of one. Such rows are set apart. For a
    real difference, the result names the first FTA call whose tiling or inputs differ.

    Parameters
    ----------
    a, b : model or function
        A PyTorch, Keras or Flax NNX model, which runs in evaluation mode and is left unchanged; a bound Linen module;
        a function of any framework's arrays; or an ONNX or LiteRT model, as a path, a session or an interpreter.
    inputs : array of shape (rows, ...), or a tuple of them for a model with several inputs
        Each row's outputs must depend on that row alone.

    Returns
    -------
    result
        Print it for an account. `passed` says whether every row agrees to rounding or is among `jump_rows`.
        `largest` is the largest difference in the outputs outside those rows, and `fault_rows` are those that fail.

    Examples
    --------
    >>> import fta
    >>> import numpy as np
    >>> from fta_conformance import compare
    >>> z = np.linspace(-1, 1, 1000).reshape(-1, 4)
    >>> right, wrong = fta.Tiling(-1, 1, 8), fta.Tiling(-1, 1, 8, eta=0.5)
    >>> result = compare(lambda z: fta.activate(z, right), lambda z: fta.activate(z, wrong), z)
    >>> result.passed, str(result).splitlines()[1]
    (False, 'FTA call 1 has another tiling: eta is 0.25 in a and 0.5 in b.')
    """
    given = inputs if isinstance(inputs, tuple) else (inputs,)
    arrays = _read_inputs(given)
    # The sample has as many rows as a row has neighbours, so that a model which compiles for each shape does so once.
    chosen = np.linspace(0, len(arrays[0]) - 1, len(jumps.NUDGES)).round().astype(int)
    sample = [x[chosen] for x in arrays]
    with np.errstate(all="ignore"):
        pair = Pair(prepare("a", a, sample, given[0]), prepare("b", b, sample, given[0]), sample)
        if pair.sample[0].shapes == pair.sample[1].shapes:
            return _compare(pair, arrays)
    ours, theirs = (", ".join(map(str, run.shapes)) for run in pair.sample)
    account = f"FAILED: a row's outputs have shape {ours} in a, and {theirs} in b.", *pair.tiling_remark()
    return Comparison(False, np.inf, [], list(range(len(arrays[0]))), account)
