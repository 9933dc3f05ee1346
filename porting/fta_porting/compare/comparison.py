"""`compare`, and its result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from fta_porting.arrays import is_float
from fta_porting.compare import jumps, origin, training
from fta_porting.compare.counterparts import Counterparts
from fta_porting.compare.hidden import HiddenLayers
from fta_porting.compare.pair import SAMPLE, Pair
from fta_porting.compare.rows import Rows
from fta_porting.differences import listed
from fta_porting.networks import network_of
from fta_porting.running.calls import other_tiling
from fta_porting.running.inputs import read_inputs
from fta_porting.running.models import TO_FIRST, TO_LAST, Model, aligned, prepare, with_input_order
from fta_porting.running.traces import ROWS

_LISTED = 3
_TRAINING = "would not train alike"
_NOT_CHECKED = "Not checked: training mode (dropout, noise, batch statistics), regularizers and constraints"


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. Print it for an account in words."""

    passed: bool
    largest: float
    """The largest difference between the outputs, apart from those that met a jump."""
    jump_rows: list[int]
    """The rows that differ only because an input lay within rounding of a jump, or on a kink."""
    fault_rows: list[int]
    """The other rows that differ by more than rounding."""
    _account: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(self._account)


class _Fault(Exception):
    """Of models whose outputs agree. It takes the end of the verdict's first line, and then the further lines."""


def _count(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _spaced(rows: Any, count: int = SAMPLE) -> Any:
    return np.asarray(rows)[np.linspace(0, len(rows) - 1, count).round().astype(int)]


def _sample(arrays: Sequence[Any], rows: Any) -> list[Any]:
    """The first ROWS of it, which a trace keeps, are spread over all of `rows` too."""
    chosen = np.concatenate([_spaced(rows, ROWS), _spaced(rows, SAMPLE - ROWS)])
    return [x[chosen] for x in arrays]


def _inside(pair: Pair, arrays: Sequence[Any], sample: Sequence[Any]) -> Iterator[str]:
    """Check two models' layers, and say what was checked."""
    if pair.gradient_errors:
        raise _Fault("their gradients are unknown", *pair.gradient_errors)
    layers = Counterparts(*pair.models, sample, pair.tolerance)
    for ours in layers.pairs:
        if text := layers.latent_differences(ours):
            raise _Fault("would not on others", f"The first layer that differs is {layers.label(ours)}: {text}.")
    if faults := list(layers.untrained()):
        raise _Fault(_TRAINING, *faults)
    hidden = HiddenLayers(pair, layers)
    if faults := hidden.first_difference(arrays):
        raise _Fault("their hidden layers differ", *faults)
    if faults := training.of_weights(pair, layers, sample):
        raise _Fault(_TRAINING, *faults)
    yield f"The inputs of {_count(len(hidden.compared), 'paired layer')} agree."
    if pair.has_float_outputs:
        trained, rows = (
            sum(bool(each.trainable) for each in layers.pairs),
            min(len(arrays[0]), SAMPLE // training.GROUPS),
        )
        yield f"The weights' gradients agree in {_count(trained, 'layer')}. They were summed over up to {_count(rows)}."
    for name, side in zip(pair.names, layers.unpaired, strict=True):
        if labels := listed(each.label for each in side if each.trainable):
            yield f"Without a counterpart, and so matched only number by number: {name}'s {labels}."
    yield from layers.remarks()
    unseen = listed(each.label for each in layers.pairs if each not in hidden.compared)
    yield (
        f"{_NOT_CHECKED}; the inputs of a's {unseen}, which cannot be seen or lined up."
        if unseen
        else f"{_NOT_CHECKED}."
    )


def _beyond_the_outputs(pair: Pair, arrays: Sequence[Any], rows: Rows, *, learning: bool) -> Iterator[str]:
    """Check the rest of models whose outputs agree, and say what was checked."""
    agreeing, smooth = (
        each if len(each) else range(len(arrays[0])) for each in map(rows.ordinary, ("outputs", pair.fields[-1]))
    )
    sample = _sample(arrays, rows.faults or smooth)
    if pair.other_tiling:
        raise _Fault("would not on others", pair.other_tiling[1])
    if pair.tolerance and not pair.without_gradients:
        a, b = (model.run(sample, pair.weights).gradients.astype(float) for model in pair.models)
        norms = np.linalg.norm([a - b, a, b], axis=2)
        apart = np.median(np.nan_to_num(norms[0] / norms[1:].max(axis=0)))
        yield (text := f"Input gradients differ by {100 * apart:.2g}% on the median row.")
        if apart > pair.rough_share:
            raise _Fault(_TRAINING, text)
    if learning and pair.has_layers:
        yield from _inside(pair, [x[agreeing] for x in arrays], sample)
    elif learning:
        yield from pair.gradient_errors
        opaque = " or ".join(model.name for model in pair.models if not model.network.has_layers)
        yield f"{_NOT_CHECKED}; hidden layers and weights, since none can be seen in {opaque}."


def _figures(pair: Pair, arrays: Sequence[Any], rows: Rows, *, learning: bool) -> Iterator[str]:
    yield f"Outputs differ by at most {rows.largest('outputs'):.2g}."
    if "gradients" in pair.fields:
        yield f"Input gradients differ by at most {rows.largest('gradients'):.2g}."
    elif learning and pair.without_gradients and (any(map(is_float, arrays)) or not pair.has_float_outputs):
        yield f"Gradients were not compared: there are none from {' or '.join(pair.without_gradients)}."
    for model in pair.models:
        if not model.network.knows_input_order:
            taken = zip(model.way(list(range(len(arrays))))[0], model.network.declared_inputs, strict=True)
            yield f"The inputs were given to {model.name} as {', '.join(name for _, name in sorted(taken))}."
        for move, place in ((TO_FIRST, "first"), (TO_LAST, "last")):
            if move in model.moves:
                yield f"The inputs were given to {model.name} with their channels {place}."
            if any(own == move for _, own in model.layout):
                yield f"The outputs of {model.name} were compared with their channels moved {place}."
    if rows.jumped:
        yield f"Set apart as no fault, because an input lay within rounding of a jump: {_count(len(rows.jumped))}."
    for row, breakpoint in list(rows.jumped.items())[:_LISTED]:
        field = "outputs" if row in rows.columns else "gradients"
        yield f"  row {row}, whose {field} differ by {rows.gaps[field][row]:.2g}" + f": {breakpoint}" * bool(breakpoint)


def _verdict(pair: Pair, arrays: Sequence[Any], rows: Rows, *, learning: bool) -> Comparison:
    both, count, passed = " and ".join(pair.names), _count(len(arrays[0])), False
    hint = ["The outputs agree, and only the gradients differ. Look for a detach or a custom gradient."] * bool(
        rows.faults
    )
    if in_outputs := [row for row in rows.faults if row in rows.columns]:
        lines = origin.locate(pair, _sample(arrays, in_outputs), [rows.columns[row] for row in in_outputs])
    else:
        try:
            checked = list(_beyond_the_outputs(pair, arrays, rows, learning=learning))
            lines, passed = hint or checked, not rows.faults
            within = f"a tolerance of {pair.tolerance:g}" if pair.tolerance else "rounding"
            first = f"PASSED: {both} agree to {within} on {_count(len(rows.ordinary('outputs')))}, in evaluation mode."
        except _Fault as fault:
            ending, *lines = fault.args
            first, lines = (
                f"FAILED: {both} agree on the outputs of {count}, but {ending}.",
                lines + hint * (ending == _TRAINING),
            )
    if rows.faults:
        worst = max(rows.faults, key=lambda row: [each[row] for each in rows.gaps.values()])
        first = f"FAILED: {both} differ on {len(rows.faults):,} of {count}, most on row {worst}."
    figures = _figures(pair, arrays, rows, learning=learning)
    account = (first, *figures, *lines) if passed else (first, *lines, *figures)
    return Comparison(passed, rows.largest("outputs"), list(rows.jumped), rows.faults, account)


def judge(a: Model, b: Model, arrays: Sequence[Any], tolerance: float | None, *, learning: bool) -> Comparison:
    """For models whose outputs are aligned. Without `learning`, only outputs and tilings are compared."""
    pair = Pair(a, b, [x[_spaced(range(len(x)))] for x in arrays], tolerance, gradients=learning)
    result = _verdict(pair, arrays, rows := Rows(pair, arrays), learning=learning)
    if result or pair.without_gradients or not np.isfinite(list(rows.gaps.values())).all():
        return result
    # If the rows lie on a kink, it is enough that the outputs agree on them, and all else close by.
    if not ((moved := jumps.off_kinks(a, arrays)) and (own := judge(a, b, arrays, tolerance, learning=False))):
        return result
    if not (nearby := _verdict(pair, moved, Rows(pair, moved), learning=True)):
        return result
    *lines, last = nearby._account
    remark = f"That holds close by, as the rows lie on a kink. On them, outputs differ by {own.largest:.2g}."
    return replace(own, jump_rows=sorted([*rows.jumped, *rows.faults]), _account=(*lines, remark, last))


def compare(a: Any, b: Any, inputs: Any, *, tolerance: float | None = None) -> Comparison:
    """Check that two models agree on some rows in evaluation mode, in any two frameworks.

    It compares the outputs and, where both give them, the inputs of hidden layers, which arrays are trainable, and the
    gradients of inputs and weights. FTA jumps at the end of a ramp, so two right models can differ widely on a row
    whose input lay within rounding of one. Such rows are set apart. The result names the first layer or FTA call that
    differs, or else says what was checked and what was not.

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
        Print it for an account. `passed` is the verdict. `largest` is the largest difference in the outputs apart
        from jumps, and `fault_rows` are the rows that fail.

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
    tiling = other_tiling(ours.calls, theirs.calls, float(np.finfo(np.float32).eps), "ab") or ()
    return Comparison(False, np.inf, [], list(range(len(given.arrays[0]))), (f"FAILED: {found}.", *tiling[1:]))
