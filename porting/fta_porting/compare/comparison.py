"""`compare`, and its result."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fta_porting.arrays import is_float
from fta_porting.compare import jumps, origin, training
from fta_porting.compare.counterparts import Counterparts
from fta_porting.compare.pair import Difference, Pair
from fta_porting.compare.rounding import gap
from fta_porting.networks import network_of
from fta_porting.running.calls import tiling_difference
from fta_porting.running.inputs import read_inputs
from fta_porting.running.models import TO_FIRST, TO_LAST, Model, aligned, prepare, with_input_order
from fta_porting.running.traces import ROWS

_SAMPLE = len(jumps.NUDGES)  # As many rows as a row has neighbours, so a model that compiles for a shape does so once.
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


class _Rows(NamedTuple):
    gaps: dict[str, Any]
    """Each row's largest difference, in its outputs and perhaps in its gradients."""
    jumped: list[Difference]
    faults: list[Difference]

    def largest(self, field: str) -> float:
        return float(np.delete(self.gaps[field], [jump.row for jump in self.jumped]).max(initial=0))


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _spaced(rows: Any, count: int = _SAMPLE) -> Any:
    return np.asarray(rows)[np.linspace(0, len(rows) - 1, count).round().astype(int)]


def _sample(arrays: Sequence[Any], rows: Sequence[int]) -> list[Any]:
    """The first ROWS of it, which a trace keeps, are spread over all of `rows` too."""
    chosen = np.concatenate([_spaced(rows, ROWS), _spaced(rows, _SAMPLE - ROWS)])
    return [x[chosen] for x in arrays]


def _judge_rows(pair: Pair, arrays: Sequence[Any]) -> _Rows:
    count = len(arrays[0])
    size = max(_SAMPLE, min(_BATCH, _BATCH_NUMBERS // sum(x[0].size for x in arrays)))
    gaps = {field: np.zeros(count) for field in pair.fields}
    found, any_finite = list[Difference](), False
    for start in range(0, count, size):
        rows = np.arange(start, min(start + size, count))
        batch = [x[np.resize(rows, max(len(rows), _SAMPLE))] for x in arrays]
        a, b = pair.run(batch)
        for field, each in gaps.items():
            each[rows] = gap(getattr(a, field), getattr(b, field)).max(axis=1)[: len(rows)]
        found += [each._replace(row=start + each.row) for each in pair.differences(batch, a, b, len(rows))]
        any_finite |= bool(np.isfinite(a.outputs).any() or np.isfinite(b.outputs).any())
    if not any_finite:
        raise ValueError("Every output of both models is NaN or infinite, so there is nothing to compare.")
    rare = sum(each.kind == "unconfirmed" for each in found) <= _MOST_UNCONFIRMED * count
    excused = ("jump", "unconfirmed") if rare else ("jump",)
    jumped = [each for each in found if each.kind in excused]
    return _Rows(gaps, jumped, [each for each in found if each.kind not in excused])


def _counterparts(pair: Pair, sample: Sequence[Any]) -> Counterparts | None:
    has_layers = all(model.network.has_layers for model in pair.models)
    return Counterparts(*pair.models, sample, pair.tolerance) if has_layers else None


def _failure(pair: Pair, arrays: Sequence[Any], rows: _Rows, *, learning: bool) -> list[str]:
    """For rows that differ."""
    worst = max(rows.faults, key=lambda fault: [each[fault.row] for each in rows.gaps.values()]).row
    counts = f"{len(rows.faults):,} of {_rows(len(arrays[0]))}"
    lines = [f"FAILED: {' and '.join(pair.names)} differ on {counts}, most on row {worst}."]
    in_outputs = [fault for fault in rows.faults if fault.column is not None]
    sample = _sample(arrays, [fault.row for fault in in_outputs or rows.faults])
    by_calls, is_cause = origin.by_calls(pair, rows.faults)
    layers = _counterparts(pair, sample)
    if not in_outputs:
        fault = layers and learning and training.of_weights(pair, layers, sample).fault
        return [*lines, by_calls, *([fault] if fault else [])]
    ends = np.cumsum([part[0].size for part in pair.sample[0].parts])
    outputs = Counter(int(np.searchsorted(ends, fault.column or 0, "right")) for fault in in_outputs)
    output = outputs.most_common(1)[0][0]
    by_layers = origin.by_layers(layers, output) if layers and not is_cause else []
    by_layers = by_layers or origin.crossed(pair.sample, pair.names, output, max(1e-5, pair.tolerance or 0))
    lines += [*by_layers, *([by_calls] if not by_layers or all(run.calls for run in pair.sample) else [])]
    if len(ends) > 1:
        ours, theirs = (run.keys[output].label for run in pair.sample)
        lines.append(
            f"The difference is clearest in output {ours}{f' ({pair.names[1]}: {theirs})' * (ours != theirs)}."
        )
    return lines


def _beyond_the_rows(pair: Pair, arrays: Sequence[Any], rows: _Rows, *, learning: bool) -> tuple[bool, list[str]]:
    """The verdict on models that agree on the rows."""
    count, both = len(arrays[0]), " and ".join(pair.names)
    elsewhere = f"FAILED: {both} agree on these {_rows(count)}, but would not on others."
    if pair.tiles_same_inputs_differently():
        return False, [elsewhere, *pair.tiling_remark()]
    agreeing = np.delete(np.arange(count), [jump.row for jump in rows.jumped]).tolist()
    sample, verdicts = _sample(arrays, agreeing or [0]), []
    layers = _counterparts(pair, sample) if agreeing else None
    if layers and (hidden := next(layers.hidden_differences(), None)):
        return False, [elsewhere, f"The first layer that differs is {hidden[1]}."]
    if layers and learning and any(map(is_float, pair.sample[0].parts)):
        verdicts.append(training.of_weights(pair, layers, sample))
    if pair.tolerance and not pair.without_gradients:
        verdicts.append(training.of_inputs(pair, sample))
    if faults := [each.fault for each in verdicts if each.fault]:
        return False, [f"FAILED: {both} agree on the outputs of {_rows(count)}, but would not train alike.", *faults]
    within = f"a tolerance of {pair.tolerance:g}" if pair.tolerance else "rounding"
    lines = [f"PASSED: {both} agree to {within} on {_rows(len(agreeing))}.", *pair.tiling_remark()]
    return True, [*lines, *(each.summary for each in verdicts if each.summary), *(layers.remarks() if layers else ())]


def _figures(pair: Pair, arrays: Sequence[Any], rows: _Rows, *, learning: bool) -> Iterator[str]:
    yield f"Outputs differ by at most {rows.largest('outputs'):.2g}."
    if "gradients" in pair.fields:
        yield f"Input gradients differ by at most {rows.largest('gradients'):.2g}."
    elif learning and pair.without_gradients and any(map(is_float, arrays)):
        yield f"Gradients were not compared: there are none from {' or '.join(pair.without_gradients)}."
    for model in pair.models:
        if not model.network.knows_input_order:
            taken = zip(model.way(list(range(len(arrays))))[0], model.network.declared_inputs, strict=True)
            yield f"The inputs were given to {model.name} as {', '.join(name for _, name in sorted(taken))}."
        for move, place in ((TO_FIRST, "first"), (TO_LAST, "last")):
            if move in model.moves:
                yield f"The inputs were given to {model.name} with their channels {place}."
    if rows.jumped:
        count = _rows(len(rows.jumped))
        yield f"Set apart, because an input lay within rounding of a jump, which is no fault: {count}."
    for jump in rows.jumped[:_LISTED]:
        field = "gradients" if jump.column is None else "outputs"
        where = f": {jump.breakpoint}" if jump.breakpoint else ""
        yield f"  row {jump.row}, whose {field} differ by {rows.gaps[field][jump.row]:.2g}{where}"


def judge(a: Model, b: Model, arrays: Sequence[Any], tolerance: float | None, *, learning: bool) -> Comparison:
    """For models whose outputs are aligned. Without `learning`, no gradient is compared."""
    pair = Pair(a, b, [x[_spaced(range(len(x)))] for x in arrays], tolerance, gradients=learning)
    rows = _judge_rows(pair, arrays)
    if rows.faults:
        passed, lines = False, _failure(pair, arrays, rows, learning=learning)
    else:
        passed, lines = _beyond_the_rows(pair, arrays, rows, learning=learning)
    figures = list(_figures(pair, arrays, rows, learning=learning))
    lines = [*lines[:1], *figures, *lines[1:]] if passed else [*lines, *figures]
    jump_rows, fault_rows = ([each.row for each in side] for side in (rows.jumped, rows.faults))
    return Comparison(passed, rows.largest("outputs"), jump_rows, fault_rows, tuple(lines))


def compare(a: Any, b: Any, inputs: Any, *, tolerance: float | None = None) -> Comparison:
    """Check that two models compute the same function and would train alike, in any two frameworks.

    It compares the outputs and, where both models give them, the gradients of the inputs and of the weights. FTA jumps
    at the end of a ramp, so two right models can differ widely on a row whose input lay within rounding of one. Such
    rows are set apart. For a real difference, the result names the first layer or FTA call that differs.

    Parameters
    ----------
    a, b : model or function
        A PyTorch, Keras or Flax NNX model, or a bound Linen module, which runs in evaluation mode and is left
        unchanged; a function of any framework's arrays; the result of `fta_tf1.original`; or an ONNX or LiteRT model,
        as a path, a session or an interpreter.
    inputs : array of shape (rows, ...), or a tuple or a dict of them
        Each row's outputs must depend on that row alone.
    tolerance : float, optional
        For half precision and quantized models: the share of its own size by which each output may differ. By
        default only rounding is allowed.

    Returns
    -------
    result
        Print it for an account. `passed` is the verdict. `largest` is the largest difference in the outputs outside
        `jump_rows`, and `fault_rows` are the rows that fail.

    Examples
    --------
    >>> import numpy as np
    >>> import fta
    >>> from fta_conformance import compare
    >>> z = np.linspace(-1, 1, 1000).reshape(-1, 4)
    >>> right, wrong = fta.Tiling(-1, 1, 8), fta.Tiling(-1, 1, 8, eta=0.5)
    >>> result = compare(lambda z: fta.activate(z, right), lambda z: fta.activate(z, wrong), z)
    >>> result.passed, str(result).splitlines()[1]
    (False, 'FTA call 1 has another tiling: eta is 0.25 in a and 0.5 in b.')
    """
    if tolerance is not None and not (isinstance(tolerance, Real | np.floating) and 0 <= tolerance < 1):
        raise ValueError(f"tolerance is a share of each output's size, from 0 to below 1, but got {tolerance!r}.")
    networks = network_of("a", a), network_of("b", b)
    given = read_inputs(inputs, networks)
    sample = [x[_spaced(range(len(x)))] for x in given.arrays]
    with np.errstate(all="ignore"):
        (first, ours), (second, theirs) = (prepare(*each, given, sample) for each in zip("ab", networks, strict=True))
        first = with_input_order(first, second, given, sample)
        second = with_input_order(second, first, given, sample)
        found = aligned(first, ours, second, theirs)
        if isinstance(found, Model):
            return judge(first, found, given.arrays, float(tolerance or 0) or None, learning=True)
    calls = zip(ours.calls, theirs.calls, strict=False)
    texts = (tiling_difference(x.tilings, y.tilings, float(np.finfo(x.z.dtype).eps)) for x, y in calls)
    tilings = [f"FTA call {number} has another tiling: {text}." for number, text in enumerate(texts, 1) if text]
    return Comparison(False, np.inf, [], list(range(len(given.arrays[0]))), (f"FAILED: {found}.", *tilings[:1]))
