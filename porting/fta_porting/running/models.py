"""A model with all that it takes to call it."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fta_porting.arrays import ARRAY_TYPES, framework_of, is_float, to_numpy
from fta_porting.networks.base import Listener, Network, restoring
from fta_porting.networks.layers import Variable
from fta_porting.running.backends import BACKENDS, Job
from fta_porting.running.calls import Call, recording
from fta_porting.running.inputs import Inputs, Way, ways_to_call
from fta_porting.running.outputs import Key, flatten, pair_outputs, rows_first

Move = tuple[int, int]
"""An axis, and where it goes."""
_STAY, TO_LAST, TO_FIRST = (0, 0), (1, -1), (-1, 1)


class Run(NamedTuple):
    """What a model did with some rows. Outputs and gradients have shape (rows, numbers)."""

    outputs: Any
    gradients: Any
    """Of a weighted sum of the outputs, with respect to the inputs. None if there are none."""
    by_variable: dict[Variable, Any]
    """The gradients of the same sum."""
    keys: list[Key]
    parts: list[Any]
    """Each output in its own shape and dtype."""
    calls: list[Call]
    framework: str
    """Whose arrays it returned."""


def _by_row(arrays: Sequence[Any]) -> Any:
    joined = np.concatenate([each.reshape(len(each), -1) for each in arrays], axis=1)
    return joined if is_float(joined) else joined.astype(np.float32)


@dataclass(frozen=True)
class Model:
    name: str
    network: Network
    way: Way
    framework: str
    """Whose arrays it is given."""
    dtype: Any
    device: Any
    moves: Sequence[Move]
    """For each input, how its channels are moved."""
    layout: Sequence[tuple[int, Move]] = ()
    """The position and the move of each output, in the other model's order."""

    def run(
        self,
        arrays: Sequence[Any],
        weights: Any = None,
        variables: Sequence[Variable] = (),
        listener: Listener | None = None,
    ) -> Run:
        """`weights` have the outputs' shape, or that of one row. With them, the run has gradients if it can."""
        rows, keys = len(arrays[0]), list[Key]()

        def function(given: Sequence[Any], values: Mapping[Variable, Any]) -> list[Any]:
            result = self.network.call(*self.way(given), listener, values)
            keys[:], outputs = flatten(result, self.network.output_names)
            return outputs

        def pullback(given: Sequence[Any], cotangents: Sequence[Any]) -> list[Any] | None:
            arguments = self.way(given)[0]
            if (found := self.network.gradients(arguments, cotangents, variables)) is None:
                return None
            by_argument = dict(zip(map(id, arguments), found, strict=False))
            return [*(by_argument[id(x)] for x in given if is_float(x)), *found[len(arguments) :]]

        given = [np.moveaxis(x, *move) for x, move in zip(arrays, self.moves, strict=True)]
        weigh = None if weights is None else lambda outputs: self._spread(weights, outputs, rows)
        with recording(rows) as calls:
            job = Job(function, given, self.dtype, self.device, weigh, variables, pullback)
            outputs, gradients = restoring(lambda: BACKENDS[self.framework](job), self.network.snapshot())
        if gradients is None and weigh and self.network.has_layers:
            gradients = [np.zeros_like(x) for x in given if is_float(x)]  # Every path to the outputs is detached.
        framework, outputs = framework_of(next(iter(outputs), None)), [to_numpy(each) for each in outputs]
        if not any(rows in each.shape[:2] for each in outputs) or any(
            each.dtype.kind not in "biuf" for each in outputs
        ):
            found = ", ".join(f"{each.dtype} of shape {each.shape}" for each in outputs) or "nothing"
            raise NoRows(f"{self.name} must give a row of numbers for each of {rows} rows, but it gave {found}.")
        parts, gradients = self._arranged(outputs, rows), [to_numpy(each) for each in gradients or ()]
        moves = [move for x, move in zip(arrays, self.moves, strict=True) if is_float(x)]
        by_input = [np.moveaxis(each, *move[::-1]) for each, move in zip(gradients, moves, strict=False)]
        by_variable = dict(zip(variables, gradients[len(moves) :], strict=False))
        keys = [keys[at] for at, _ in self.layout] or keys
        return Run(_by_row(parts), _by_row(by_input) if by_input else None, by_variable, keys, parts, calls, framework)

    def _arranged(self, outputs: Sequence[Any], rows: int) -> list[Any]:
        layout = self.layout or [(at, _STAY) for at in range(len(outputs))]
        return [np.moveaxis(rows_first(outputs[at], rows), *move) for at, move in layout]

    def _spread(self, weights: Any, outputs: Sequence[Any], rows: int) -> list[Any]:
        """Take the weights back to the shapes that the model's own outputs have."""
        shapes = [tuple(each.shape) for each in outputs]
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
        places = [each.reshape(shape) for each, shape in zip(np.split(np.arange(ends[-1]), ends), shapes, strict=False)]
        origin = np.concatenate([each.reshape(rows, -1) for each in self._arranged(places, rows)], axis=1)
        totals = np.bincount(origin.ravel(), np.broadcast_to(weights, origin.shape).ravel(), ends[-1])
        return [totals[each].astype(np.float32) for each in places]


class NoRows(ValueError):
    """The model ran, but its result cannot be divided among the rows."""


def _candidates(name: str, network: Network, inputs: Inputs) -> Iterator[Model]:
    ways, still = ways_to_call(name, network, inputs), [_STAY] * len(inputs.arrays)
    if network.framework is None:
        # A function does not say whose arrays it takes. Try those that the caller passed, and then any that are loaded.
        passed = framework_of(inputs.first)
        device = inputs.first.device if passed == "torch" else None
        frameworks = dict.fromkeys([passed, "numpy", *(each for each in ARRAY_TYPES if each in sys.modules)])
        for way, dtype, framework in product(ways, (None, np.float32), frameworks):
            yield Model(name, network, way, framework, dtype, device, still)
        return
    moved = [
        tuple(move if x.ndim >= least else _STAY for x in inputs.arrays)
        for least, move in product((4, 3), (TO_LAST, TO_FIRST))
    ]
    for moves, way in product(dict.fromkeys([tuple(still), *(moved if network.has_layers else ())]), ways):
        yield Model(name, network, way, network.framework, network.dtype, network.device, moves)


def _first_that_runs(name: str, network: Network, inputs: Inputs, sample: Sequence[Any]) -> tuple[Model, Run]:
    errors: dict[str, Exception] = {}
    for model in _candidates(name, network, inputs):
        try:
            run = model.run(sample)
        except NoRows:
            raise
        except Exception as error:
            errors.setdefault(model.framework, error)
            continue
        if set(model.moves) == {_STAY} or network.is_convolutional():
            return model, run
    tried = "".join(f"\n  {framework}: {type(error).__name__}: {error}" for framework, error in errors.items())
    raise ValueError(f"{name} fails on the inputs.{tried}") from next(iter(errors.values()))


def prepare(name: str, network: Network, inputs: Inputs, sample: Sequence[Any]) -> tuple[Model, Run]:
    """The model and its run on `sample`, which is some of the rows."""
    model, first = _first_that_runs(name, network, inputs, sample)
    if network.framework is None:
        # A function may take NumPy's arrays, yet give gradients only for those of the framework that it returns.
        with suppress(Exception):
            own = replace(model, framework=first.framework)
            model, first = own, own.run(sample)
    # Other rows come between, since a running mean stays where it is while it sees the same batch.
    model.run([x[[0] * len(x)] for x in sample])
    if not np.array_equal(first.outputs, model.run(sample).outputs, equal_nan=True):
        raise ValueError(f"{name} gives other outputs each time that it is called. {network.evaluation_advice}")
    return model, first


def with_input_order(model: Model, other: Model, inputs: Inputs, sample: Sequence[Any]) -> Model:
    """A LiteRT model forgets the order of its inputs. Where no names say it, it is the order that fits the other."""
    if model.network.knows_input_order or len(ways := ways_to_call(model.name, model.network, inputs)) == 1:
        return model
    expected, misfit = np.sort(other.run(sample).outputs, axis=1), {}
    for at, way in enumerate(ways):
        with suppress(ValueError):
            found = np.sort(replace(model, way=way).run(sample).outputs, axis=1)
            misfit[at] = np.nan_to_num(np.abs(found - expected)).mean()
    return replace(model, way=ways[min(misfit, key=misfit.__getitem__)]) if misfit else model


def _output_move(ours: Any, theirs: Any) -> Move:
    """Where an image has as many channels as rows and columns, only its values can tell."""
    moved = {move: np.moveaxis(theirs, *move) for move in (_STAY, TO_LAST, TO_FIRST) if theirs.ndim > 2}
    fitting = [move for move, each in moved.items() if each.shape == ours.shape] or [_STAY]
    close = (
        move for move in fitting[1:] if np.std(ours - 1.0 * moved[move]) < 0.1 * np.std(ours - 1.0 * moved[fitting[0]])
    )
    return next(close, fitting[0])


def aligned(a: Model, ours: Run, b: Model, theirs: Run) -> Model | str:
    """`b` with its outputs arranged as those of `a`, or else what stands in the way."""
    order = pair_outputs(ours.keys, theirs.keys)
    if order is None:
        found = [", ".join(key.label for key in run.keys) for run in (ours, theirs)]
        return f"{a.name} has the outputs {found[0]}, and {b.name} has {found[1]}"
    first, second = a.network, b.network
    other_layout = (
        first.channels_first != second.channels_first and first.is_convolutional() and second.is_convolutional()
    )
    movable = other_layout or a.moves != b.moves
    layout = [
        (at, _output_move(own, theirs.parts[at]) if movable else _STAY)
        for own, at in zip(ours.parts, order, strict=True)
    ]
    shapes = [np.moveaxis(theirs.parts[at], *move).shape[1:] for at, move in layout]
    if shapes != (expected := [each.shape[1:] for each in ours.parts]):
        found = [", ".join(map(str, each)) for each in (expected, shapes)]
        return f"a row's outputs have shape {found[0]} in {a.name}, and {found[1]} in {b.name}"
    return replace(b, layout=layout)
