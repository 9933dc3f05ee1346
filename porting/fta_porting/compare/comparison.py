"""`compare`, and its result."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fta_porting.arrays import is_float
from fta_porting.compare import jumps, origin, training
from fta_porting.compare.counterparts import Counterparts
from fta_porting.compare.hidden import HiddenLayers
from fta_porting.compare.pair import Difference, Pair
from fta_porting.compare.rounding import gap
from fta_porting.differences import listed
from fta_porting.networks import network_of
from fta_porting.running.calls import tiling_difference
from fta_porting.running.inputs import read_inputs
from fta_porting.running.models import TO_FIRST, TO_LAST, Model, aligned, prepare, with_input_order
from fta_porting.running.traces import ROWS

_SAMPLE = len(jumps.NUDGES)  # As many rows as a row has neighbours, so a model that compiles for a shape does so once.
_BATCH, _BATCH_NUMBERS = 2048, 2**20
_MOST_UNCONFIRMED = 0.01  # Of the rows. The others must vouch for what comes after the jump.
_LISTED = 3
_ELSEWHERE = "but would not on others"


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


class _Rows(NamedTuple):
    gaps: dict[str, Any]
    """Each row's largest difference, in its outputs and perhaps in its gradients."""
    jumped: list[Difference]
    faults: list[Difference]
    on_kinks: Sequence[int] = ()
    """Rows whose gradients agree only close by."""

    def ordinary(self, field: str) -> Any:
        """The rows on which the outputs, or the gradients, met no jump."""
        return np.delete(
            np.arange(len(self.gaps[field])),
            [each.row for each in self.jumped if field == "gradients" or each.column is not None],
        )

    def largest(self, field: str) -> float:
        return float(self.gaps[field][self.ordinary(field)].max(initial=0))


def _count(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _spaced(rows: Any, count: int = _SAMPLE) -> Any:
    return np.asarray(rows)[np.linspace(0, len(rows) - 1, count).round().astype(int)]


def _sample(arrays: Sequence[Any], rows: Any) -> list[Any]:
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
        faults = sum(each.kind == "fault" for each in found)
        found += [each._replace(row=start + each.row) for each in pair.differences(batch, a, b, len(rows), faults)]
        any_finite |= bool(np.isfinite(a.outputs).any() or np.isfinite(b.outputs).any())
    if not any_finite:
        raise ValueError("Every output of both models is NaN or infinite, so there is nothing to compare.")
    rare = sum(each.kind == "unconfirmed" for each in found) <= _MOST_UNCONFIRMED * count
    excused = ("jump", "unconfirmed") if rare else ("jump",)
    jumped = [each for each in found if each.kind in excused]
    return _Rows(gaps, jumped, [each for each in found if each.kind not in excused])


def _off_kinks(pair: Pair, arrays: Sequence[Any], rows: _Rows) -> _Rows:
    """Where only gradients differ, judge the outputs on the rows themselves, and the gradients close by."""
    if any(fault.column is None for fault in rows.faults) and np.isfinite(rows.gaps["gradients"]).all():
        for moved in list(pair.on_and_off_kinks(arrays))[1:]:
            forward = copy(pair)
            forward.fields = ["outputs"]
            if not (nearby := _judge_rows(pair, moved)).faults and not (own := _judge_rows(forward, arrays)).faults:
                jumped = [*own.jumped, *(each._replace(column=None) for each in nearby.jumped)]
                return _Rows(nearby.gaps | own.gaps, jumped, [], [fault.row for fault in rows.faults])
    return rows


def _other_outputs(pair: Pair, arrays: Sequence[Any], faults: Sequence[Difference]) -> list[str]:
    """Where the difference begins."""
    in_outputs = [fault for fault in faults if fault.column is not None]
    sample, lines = _sample(arrays, [fault.row for fault in in_outputs]), []
    by_calls, is_cause = origin.by_calls(pair, faults)
    layers = Counterparts(*pair.models, sample, pair.tolerance) if pair.has_layers else None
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


class _Findings(NamedTuple):
    """Lines of the verdict."""

    faults: list[str]
    checked: list[str]
    unchecked: list[str]


def _inside(pair: Pair, arrays: Sequence[Any], sample: Sequence[Any], found: _Findings) -> str | None:
    """Add what two models' layers show. It gives the end of the verdict's first line, where that is special."""
    layers = Counterparts(*pair.models, sample, pair.tolerance)
    for ours, theirs in layers.pairs.items():
        if texts := layers.latent_differences(ours):
            found.faults.append(f"The first layer that differs is {layers.label(ours, theirs)}: {'; '.join(texts)}.")
            return _ELSEWHERE
    learns = all(model.framework != "numpy" or "gradients" in vars(type(model.network)) for model in pair.models)
    found.faults.extend([*training.untrained(layers)][:8] if learns else [])
    hidden, has_gradients = HiddenLayers(pair, layers), False
    if learns and not (pair.gradient_errors or found.faults):
        faults, has_gradients = training.of_weights(pair, layers, sample)
        found.faults.extend(faults)
    if not pair.gradient_errors and (difference := hidden.first_difference(arrays)):
        found.faults[:0] = difference
        return "but their hidden layers differ"
    found.checked.append(f"The inputs of {_count(len(hidden.compared), 'paired layer')} agree.")
    trained = [each for each in layers.pairs if each.is_trainable]
    if has_gradients:
        rows = _count(min(len(arrays[0]), _SAMPLE // training.GROUPS))
        found.checked.append(
            f"The weights' gradients agree in {_count(len(trained), 'layer')}. They were summed over up to {rows}."
        )
    else:
        found.unchecked.append("the weights' gradients, since there are none")
    unpaired = [listed(each.label for each in layers.unpaired(side) if each.is_trainable) for side in (0, 1)]
    if names := "; ".join(f"{name}'s {each}" for name, each in zip(pair.names, unpaired, strict=True) if each):
        found.checked.append(
            f"These could not be paired, and were matched number by number without their inputs: {names}."
        )
    if unseen := [each.label for each in layers.pairs if each not in hidden.compared]:
        found.unchecked.append(f"the inputs of {pair.names[0]}'s {listed(unseen)}, which cannot be seen or lined up")
    found.checked.extend(layers.remarks())
    return None


def _beyond_the_outputs(pair: Pair, arrays: Sequence[Any], rows: _Rows) -> tuple[bool, list[str]]:
    """The verdict on models whose outputs agree."""
    both, agreeing = " and ".join(pair.names), rows.ordinary("outputs")
    failed = f"FAILED: {both} agree on the outputs of {_count(len(arrays[0]))}"
    if pair.tiles_same_inputs_differently():
        return False, [f"{failed}, {_ELSEWHERE}.", *pair.tiling_remark()]
    smooth = rows.ordinary(pair.fields[-1])
    sample = _sample(arrays, [fault.row for fault in rows.faults] or (smooth if len(smooth) else range(len(arrays[0]))))
    found, ending = (
        _Findings(
            [], pair.tiling_remark(), ["training mode (dropout, noise, batch statistics), regularizers and constraints"]
        ),
        None,
    )
    errors = [f"gradients of {name} could not be computed: {text}" for name, text in pair.gradient_errors.items()]
    if pair.has_layers:
        found.faults.extend(f"The {each}" for each in errors)
        ending = _inside(pair, [x[agreeing] if len(agreeing) else x for x in arrays], sample, found)
        ending = ending or ("but their gradients are unknown" if errors else None)
    else:
        opaque = " or ".join(model.name for model in pair.models if not model.network.has_layers)
        found.unchecked.append(f"hidden layers and weights, since none can be seen in {opaque}")
        found.checked.extend(f"The {each}" for each in errors)
    if pair.tolerance and not pair.without_gradients:
        text, agree = training.of_inputs(pair, sample)
        (found.checked if agree else found.faults).insert(0, text)
    if rows.faults:
        hint = "The outputs agree, and only the gradients differ. Look for a detach or a custom gradient."
        return False, [_differ_on(pair, rows), *([] if ending else pair.tiling_remark() or [hint]), *found.faults]
    if found.faults:
        return False, [f"{failed}, {ending or 'but would not train alike'}.", *found.faults]
    within = f"a tolerance of {pair.tolerance:g}" if pair.tolerance else "rounding"
    passed = f"PASSED: {both} agree to {within} on {_count(len(agreeing))}, in evaluation mode."
    return True, [passed, *found.checked, f"Not checked: {'; '.join(found.unchecked)}."]


def _differ_on(pair: Pair, rows: _Rows) -> str:
    worst = max(rows.faults, key=lambda fault: [each[fault.row] for each in rows.gaps.values()]).row
    counts = f"{len(rows.faults):,} of {_count(len(rows.gaps['outputs']))}"
    return f"FAILED: {' and '.join(pair.names)} differ on {counts}, most on row {worst}."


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
            if any(own == move for _, own in model.layout):
                yield f"The outputs of {model.name} were compared with their channels moved {place}."
    if rows.on_kinks:
        yield f"The gradients were taken close by, because {_count(len(rows.on_kinks))} lay exactly on a kink."
    if rows.jumped:
        count = _count(len(rows.jumped))
        yield f"Set apart, because an input lay within rounding of a jump, which is no fault: {count}."
    for jump in rows.jumped[:_LISTED]:
        field = "gradients" if jump.column is None else "outputs"
        where = f": {jump.breakpoint}" if jump.breakpoint else ""
        yield f"  row {jump.row}, whose {field} differ by {rows.gaps[field][jump.row]:.2g}{where}"


def judge(a: Model, b: Model, arrays: Sequence[Any], tolerance: float | None, *, learning: bool) -> Comparison:
    """For models whose outputs are aligned. Without `learning`, only outputs and tilings are compared."""
    pair = Pair(a, b, [x[_spaced(range(len(x)))] for x in arrays], tolerance, gradients=learning)
    rows = _off_kinks(pair, arrays, _judge_rows(pair, arrays))
    if any(fault.column is not None for fault in rows.faults):
        passed, lines = False, [_differ_on(pair, rows), *_other_outputs(pair, arrays, rows.faults)]
    elif learning:
        passed, lines = _beyond_the_outputs(pair, arrays, rows)
    else:
        passed, lines = not pair.tiles_same_inputs_differently(), pair.tiling_remark()
    figures = list(_figures(pair, arrays, rows, learning=learning))
    lines = [*lines[:1], *figures, *lines[1:]] if passed else [*lines, *figures]
    jump_rows, fault_rows = (
        sorted({*rows.on_kinks, *(each.row for each in rows.jumped)}),
        [each.row for each in rows.faults],
    )
    return Comparison(passed, rows.largest("outputs"), jump_rows, fault_rows, tuple(lines))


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
    calls = zip(ours.calls, theirs.calls, strict=False)
    texts = (tiling_difference(x.tilings, y.tilings, float(np.finfo(x.z.dtype).eps)) for x, y in calls)
    tilings = [f"FTA call {number} has another tiling: {text}." for number, text in enumerate(texts, 1) if text]
    return Comparison(False, np.inf, [], list(range(len(given.arrays[0]))), (f"FAILED: {found}.", *tilings[:1]))
