"""What `AutoRegressor` and `AutoClassifier` share: inputs that come and go, tables of examples, and saving."""

import os
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from fta._arrays import kernels_enabled
from fta._plumbing.arguments import read_count
from fta_streaming import _file
from fta_streaming._auto import definition, growth, state
from fta_streaming._auto.examples import Columns, read_one
from fta_streaming._auto.tables import Table, read_each_number, read_many
from fta_streaming._auto.values import Example, Vocabulary, is_code
from fta_streaming._file import Stored, parse_key
from fta_streaming._inputs import Floats, Keys, Observation, key_order, read_key, read_value
from fta_streaming._journal import Journal

MAX_INPUTS = 10_000
MAX_CLASSES_TIMES_INPUTS = 400_000  # Their weights take 384 MB, and more than twice that while they grow.
_WORK_AT_ONCE = 500_000  # Rows times units times outputs, a tenth of a second. Ctrl-C waits for a compiled loop.


def _short_blocks(table: Table, outputs: int) -> Iterator[Example]:
    for keys, rows in table.blocks:
        length = 1 + _WORK_AT_ONCE // ((len(keys) + state.HIDDEN) * max(outputs, 1))
        yield from ((keys, rows[start : start + length]) for start in range(0, len(rows), length))


class AutoLearner(Stored):
    """A method that reads or changes what was learned holds the lock."""

    _classifies: ClassVar[bool]
    _rebuilt = (*Stored._rebuilt, "_slots", "_state", "_columns", "_classes")

    def __init__(self, *, max_inputs: int = MAX_INPUTS, seed: int = 0) -> None:
        super().__init__()
        self._max_inputs, self._seed = read_count("max_inputs", max_inputs, 1), read_count("seed", seed)
        self._slots, self._state = Vocabulary(), state.blank(self._classifies)
        self._columns: Columns = None
        self._classes: dict[Hashable, int] = {}
        if not self._classifies:
            self._state = growth.with_output(self._state, Journal())

    @property
    def max_inputs(self) -> int:
        return self._max_inputs

    @property
    def seed(self) -> int:
        return self._seed

    def __repr__(self) -> str:
        return f"{type(self).__name__}(max_inputs={self._max_inputs}, seed={self._seed})"

    @cached_property
    def _loops(self) -> Any:
        """The module or object whose `step` and `steps` do the work."""
        if not kernels_enabled():
            return definition
        from fta_streaming._compiled.auto import Loops

        return Loops()

    @property
    def _outputs(self) -> int:
        return len(self._classes) if self._classifies else 1

    def _step(self, example: Example, target: float, importance: float) -> Floats | None:
        """Predict, and learn unless `importance` is 0. It gives None if the state must grow first."""
        out, places = np.empty(self._outputs), self._slots.places(example[0])[1:]
        return out if self._loops.step(self._state, places, example[1], target, importance, out) else None

    def _predict_one(self, x: Observation) -> Any:
        """The prediction, or each class's probability."""
        return self._step(read_one("x", x, self._columns, self._slots)[0], 0.0, 0.0)

    def _new_keys(self, key_sets: list[Keys], classes: int) -> list[Any]:
        """Those without a slot. It refuses examples that could not be taken in."""
        if (most := max(map(len, key_sets), default=0)) > self._max_inputs:
            raise ValueError(f"An example has {most:,} inputs, but max_inputs is {self._max_inputs:,}.")
        new = {read_key(key) for keys in key_sets for key in keys if key not in self._slots}
        inputs = min(len(self._slots) + len(new), self._max_inputs)
        if classes * inputs > max(MAX_CLASSES_TIMES_INPUTS, len(self._classes) * len(self._slots)):
            raise ValueError(
                f"{classes:,} classes times {inputs:,} inputs passes the limit of {MAX_CLASSES_TIMES_INPUTS:,}. Leave "
                f"out any column of ids, or pass max_inputs={MAX_CLASSES_TIMES_INPUTS // classes:_} or less."
            )
        return sorted(new, key=key_order)

    def _forget(self, journal: Journal, count: int, keys: Keys) -> None:
        """Drop the inputs that have been absent longest, but none of these keys."""
        own, first_slots = state.in_use(self._state).ranges, np.fromiter(self._slots.values(), np.intp)
        last_seen, needed = np.zeros(len(own)), self._slots.places(keys).slots
        np.maximum.at(last_seen, growth.owners(own), own["last_seen"])
        last_seen[needed] = np.inf
        kept = np.sort(last_seen[first_slots].argsort(kind="stable")[min(count, len(first_slots) - len(needed)) :])
        (smaller, slots), names = growth.keeping(self._state, first_slots[kept]), list(self._slots)
        vocabulary = Vocabulary({names[old]: slot for old, slot in zip(kept, slots.tolist(), strict=True)})
        journal.set(vars(self), "_slots", vocabulary)
        journal.set(vars(self), "_state", smaller)

    def _grow(self, journal: Journal, example: Example, labels: list[Hashable]) -> None:
        keys, values = example
        labels = [label for label in labels if label not in self._classes]
        new = self._new_keys([keys], len(self._classes) + len(labels))
        if (excess := len(self._slots) + len(new) - self._max_inputs) > 0:
            self._forget(journal, max(excess, self._max_inputs // 4), keys)  # A quarter at once keeps this rare.
        _, first_slots, known, _ = self._slots.places(keys)
        grown = growth.with_scalings(self._state, journal, first_slots, values[known])
        if new:
            self._slots.add(journal, new, grown.totals["slots"].item())
            # The category of a number that is seen only once would add noise to the hidden units, and nothing else.
            grown = growth.with_inputs(grown, journal, [not is_code(key) for key in new], len(keys), self._seed)
        for label in labels:
            journal.set(self._classes, label, len(self._classes))
            grown = growth.with_output(grown, journal)
        journal.set(vars(self), "_state", grown)

    def _grow_and_learn(
        self, example: Example, target: float, importance: float, columns: Columns, labels: list[Hashable]
    ) -> None:
        """`labels` has the example's label, if that may be a new class. Either all of this is done, or none of it."""
        journal, steps = Journal(), self._state.totals["steps"].item()
        try:
            journal.set(vars(self), "_columns", columns)
            self._grow(journal, example, labels)
            while self._step(example, target, importance) is None:  # A rescaled range may leave a value far from it.
                self._grow(journal, example, labels)
        except BaseException:
            if self._state.totals["steps"].item() == steps:
                journal.undo()
            raise

    def _learn_one(self, x: Observation, target: float, importance: float, labels: list[Hashable]) -> None:
        importance = read_value("importance", importance, 0)
        example, columns = read_one("x", x, self._columns, self._slots)
        if importance and (labels or self._columns is None or self._step(example, target, importance) is None):
            self._grow_and_learn(example, target, importance, columns, labels)

    def _read_table(self, table: Any, importance: Any) -> tuple[Table, Columns, Floats]:
        table, columns = read_many(table, self._columns, self._slots)
        if importance is None or np.isscalar(importance):
            importance = np.full(table.length, 1.0 if importance is None else read_value("importance", importance, 0))
        return table, columns, read_each_number("importance", importance, table.length, 0)

    def _run(self, table: Table, targets: Floats, importances: Floats, columns: Columns, labels: list[Any]) -> Floats:
        """Learn each example in turn, and return what was predicted before.

        A class's target is its place among the `labels`, and its probability is 0 until it is known.
        """
        if importances.any():
            self._new_keys(table.key_sets, len(labels))  # No table is refused after it was learned in part.
        out, row = np.zeros((table.length, len(labels) if self._classifies else 1)), 0
        for keys, rows in _short_blocks(table, out.shape[1]):
            start, end = row, row + len(rows)
            while row < end:
                rest, places = slice(row, end), self._slots.places(keys)[1:]
                if self._columns is None:  # Nothing is known, and the first example must settle the columns.
                    row += np.append(importances[rest], 1).nonzero()[0][0]
                else:
                    arrays = rows[row - start :], targets[rest], importances[rest], out[rest]
                    row += self._loops.steps(self._state, places, *arrays)
                if row < end:
                    given = ~np.isnan(rows[row - start])
                    example = tuple(compress(keys, given)), rows[row - start, given]
                    label = [labels[int(targets[row])]] if self._classifies else []
                    self._grow_and_learn(example, targets[row].item(), importances[row].item(), columns, label)
                    row += 1
        return out

    def _predict_table(self, table: Any) -> Floats:
        table, columns, nothing = self._read_table(table, 0)
        return self._run(table, nothing, nothing, columns, list(self._classes))

    def _header(self) -> dict[str, Any]:
        settings = {"max_inputs": self._max_inputs, "seed": self._seed}
        classes = {"classes": list(self._classes)} if self._classifies else {}
        return {"settings": settings, "keys": list(self._slots), "columns": self._columns, **classes}

    def _arrays(self) -> dict[str, Any]:
        return state.in_use(self._state)._asdict()

    def _restore(self, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        """The compiled loops check no index, so all that they rely on is checked here."""
        labels = header["classes"] if self._classifies else []
        self._classes = {parse_key(label): number for number, label in enumerate(labels)}
        self._columns = None if header["columns"] is None else tuple(map(read_key, parse_key(header["columns"])))
        self._state = state.blank(self._classifies, len(arrays["ranges"]), self._outputs)
        own, sizes = self._state.ranges, ["classifies", "slots", "outputs"]
        if len(self._classes) < len(labels) or self._state.totals[sizes].item() != arrays["totals"][sizes].item():
            raise ValueError("the classes or the totals do not fit the arrays")
        _file.fill(self._arrays(), arrays)
        if ((own["next"] >= 0) & (own["next"] <= np.arange(len(own))) | (own["next"] >= len(own))).any():
            raise ValueError("a range's next one is not a later one")
        keys, first_slots = [read_key(parse_key(key)) for key in header["keys"]], np.unique(growth.owners(own)).tolist()
        self._slots = Vocabulary(dict(zip(keys, first_slots, strict=True)))
        if len(self._slots) < len(keys):
            raise ValueError("an input is named twice")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The saved learner, which continues with the bits of an unbroken run."""
        header, arrays = _file.read(Path(path), cls._kind)
        with _file.blaming(Path(path)):
            learner = cls(**header["settings"])
            learner._restore(header, arrays)
        return learner
