"""What `AutoRegressor` and `AutoClassifier` share: inputs that come and go, tables of examples, and saving."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from fta._arrays import kernels_enabled
from fta._plumbing.arguments import read_count
from fta_streaming import _file
from fta_streaming._auto import definition, state
from fta_streaming._auto.examples import Block, Columns, Example, present, read_each_number, read_many, read_one
from fta_streaming._file import parse_key
from fta_streaming._inputs import Floats, Keys, Observation, key_order, read_key, read_number
from fta_streaming._slots import Slots

MAX_INPUTS = 10_000
_LARGEST_IMPORTANCE = 1e12  # Long before this a step ends on its target. Far beyond it, the tuning would overflow.
_REBUILT = "_slots", "_state", "_columns", "_loops"


class AutoLearner:
    _kind: ClassVar[str]
    _classifies: ClassVar[bool]

    def __init__(self, *, max_inputs: int = MAX_INPUTS, seed: int = 0) -> None:
        self._max_inputs, self._seed = read_count("max_inputs", max_inputs, 1), read_count("seed", seed)
        self._slots, self._state = Slots(), state.blank(0, 0)
        self._columns: Columns = None
        if not self._classifies:
            self._state = state.with_output(self._state)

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

    def _predict(self, example: Example) -> Floats:
        """The prediction, or each class's probability."""
        _, slots, known, _ = self._slots.places(example[0])
        out = np.empty(len(self._state.heads))
        if len(out):
            self._loops.step(slots, known, example[1], 0.0, 0.0, self._classifies, self._state, out)
        return out

    def _predict_one(self, x: Observation) -> Floats:
        return self._predict(read_one("x", x, self._columns)[0])

    def _new_keys(self, keys: Keys) -> list[Any]:
        """Those without a slot. It refuses an example that could not be taken in."""
        if len(keys) > self._max_inputs:
            raise ValueError(f"An example has {len(keys):,} inputs, but max_inputs is {self._max_inputs:,}.")
        return sorted([read_key(key) for key in keys if key not in self._slots], key=key_order)

    def _admit(self, keys: Keys) -> None:
        new = self._new_keys(keys)
        if (excess := len(self._slots) + len(new) - self._max_inputs) > 0:
            # Dropping a quarter at once keeps the cost of an example constant, on average.
            own = self._slots.places(keys).slots
            last_seen = self._state.inputs[: len(self._slots), state.LAST_SEEN].copy()
            last_seen[own] = np.inf
            dropped = min(max(excess, self._max_inputs // 4), len(self._slots) - len(own))
            kept, names = np.sort(last_seen.argsort(kind="stable")[dropped:]), list(self._slots)
            self._slots = Slots({names[old]: slot for slot, old in enumerate(kept)})
            self._state = state.keeping(self._state, kept)
        self._state = state.with_inputs(self._state, len(self._slots), len(new), len(keys), self._seed)
        self._slots.update({key: slot for slot, key in enumerate(new, len(self._slots))})
        self._slots.forget_places()

    def _learn(self, example: Example, target: float, importance: float) -> None:
        """A class's `target` is its number, which may be that of the next new class."""
        keys, values = example
        _, slots, known, unknown = self._slots.places(keys)
        if len(unknown):
            self._admit(keys)
            _, slots, known, _ = self._slots.places(keys)
        if self._classifies and target == len(self._state.heads):
            self._state = state.with_output(self._state)
        out = np.empty(len(self._state.heads))
        self._loops.step(slots, known, values, target, importance, self._classifies, self._state, out)

    def _learn_one(self, x: Observation, target: float, importance: float) -> bool:
        """Whether it learned."""
        importance = min(read_number("importance", importance, 0), _LARGEST_IMPORTANCE)
        example, columns = read_one("x", x, self._columns)
        if importance:
            self._learn(example, target, importance)
            self._columns = columns
        return importance > 0

    def _read_table(self, table: Any, importance: Any) -> tuple[Block | list[Example], Columns, Floats]:
        """Refuse now whatever could not be learned, so that no table is learned in part."""
        examples, columns = read_many(table, self._columns)
        count = len(examples.rows if isinstance(examples, Block) else examples)
        if importance is None or np.isscalar(importance):
            importance = np.full(count, 1.0 if importance is None else read_number("importance", importance, 0))
        importances = np.minimum(read_each_number("importance", importance, count, 0), _LARGEST_IMPORTANCE)
        for keys in [examples.keys] if isinstance(examples, Block) else dict.fromkeys(keys for keys, _ in examples):
            self._new_keys(keys)
        return examples, columns if importances.any() else self._columns, importances

    def _run(self, examples: Block | list[Example], targets: Floats, importances: Floats, outputs: int) -> Floats:
        """Learn each example in turn, and return what was predicted before. A class not yet known has 0."""
        out, row = np.zeros((len(targets), outputs)), 0
        while row < len(targets):
            if isinstance(examples, Block):
                if len(self._state.heads):
                    places, own = self._slots.places(examples.keys)[1:], self._state
                    row = self._loops.steps(
                        row, places, examples.rows, targets, importances, self._classifies, own, out
                    )
                    if row == len(targets):
                        break
                example = present("X", examples.keys, examples.rows[row].tolist())
            else:
                example = examples[row]
            out[row, : len(self._state.heads)] = self._predict(example)
            if importances[row]:
                self._learn(example, float(targets[row]), float(importances[row]))
            row += 1
        return out

    def _predict_table(self, table: Any) -> Floats:
        examples, _ = read_many(table, self._columns)
        nothing = np.zeros(len(examples.rows if isinstance(examples, Block) else examples))
        return self._run(examples, nothing, nothing, len(self._state.heads))

    def _header(self) -> dict[str, Any]:
        settings = {"max_inputs": self._max_inputs, "seed": self._seed}
        return {"settings": settings, "keys": list(self._slots), "columns": self._columns}

    def _arrays(self) -> dict[str, Floats]:
        return state.in_use(self._state, len(self._slots))._asdict()

    def _restore(self, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        self._slots = Slots({read_key(parse_key(key)): slot for slot, key in enumerate(header["keys"])})
        if len(self._slots) < len(header["keys"]):
            raise ValueError("an input is named twice")
        self._state = state.blank(len(self._slots), len(header["classes"]) if self._classifies else 1)
        self._columns = None if header["columns"] is None else tuple(map(read_key, parse_key(header["columns"])))
        _file.fill(self._arrays(), arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and all that was learned to exactly this path. A failure leaves an older file whole."""
        _file.write(Path(path), self._kind, self._header(), self._arrays())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The saved learner, which continues with the bits of an unbroken run."""
        header, arrays = _file.read(Path(path), cls._kind)
        with _file.blaming(Path(path)):
            learner = cls(**header["settings"])
            learner._restore(header, arrays)
        return learner

    def __getstate__(self) -> dict[str, Any]:
        """Attributes that are plain data, and under "learned" what a file would hold."""
        kept = {name: value for name, value in vars(self).items() if name not in _REBUILT}
        return kept | {"learned": (self._header(), self._arrays())}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        vars(self).update(pickled)
        self._restore(*vars(self).pop("learned"))
