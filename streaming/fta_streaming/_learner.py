"""What `Regressor` and `TDPredictor` share: the settings, the linear head, and saving."""

import math
import os
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

import fta
from fta._arrays import kernels_enabled
from fta._plumbing.arguments import read_count
from fta._rules import StepRule, check_rule
from fta._stored import parse_rule, spell_rule, tiling_from_json, tiling_to_json
from fta_streaming import _file
from fta_streaming._features import Features, read_tilings
from fta_streaming._file import Stored, parse_key
from fta_streaming._inputs import Floats, Observation, check_no_overflow, read_key, read_number
from fta_streaming._journal import Journal
from fta_streaming._migrations import from_first_release
from fta_streaming._moments import MOMENTS, include
from fta_streaming._slots import with_room

ALPHA = 0.03
TOO_FAR = "This target is too far from the earlier targets for float64."
DIVERGED = "This step would overflow the weights. If learning has diverged, lower alpha."


class Learner(Stored):
    """A method that reads or changes what was learned holds the lock."""

    _rebuilt = (*Stored._rebuilt, "_features", "_weights", "_target", "_offset", "_eligibility", "_next_prediction")
    _plain_settings: ClassVar[tuple[str, ...]] = "alpha", "projections", "standardize", "seed"

    def __init__(
        self,
        tiling: fta.Tiling | tuple[fta.Tiling, ...] | None = None,
        *,
        alpha: float = ALPHA,
        rule: StepRule | None = None,
        projections: int = 0,
        standardize: bool = True,
        seed: int = 0,
    ) -> None:
        Stored.__init__(self)
        self._tilings, rule = read_tilings(tiling), fta.step_rules.sliding if rule is None else rule
        check_rule(rule)
        if not isinstance(standardize, bool | np.bool_):
            raise TypeError(f"standardize must be True or False, but got standardize={standardize!r}.")
        self.alpha, self._rule = alpha, rule
        self._features = Features(self._tilings, projections, bool(standardize), read_count("seed", seed))
        self._weights: Floats = np.zeros(self._features.size)
        self._target = np.zeros(1, MOMENTS)  # Of the targets or the rewards, to tell an outlier.
        self._offset = np.zeros(2)  # The total importance, and the targets' weighted mean.

    @property
    def alpha(self) -> float:
        """The step size. It can be changed between examples."""
        return self._alpha

    @alpha.setter
    def alpha(self, alpha: float) -> None:
        self._alpha = read_number("alpha", alpha, 0)

    @property
    def tiling(self) -> fta.Tiling | tuple[fta.Tiling, ...]:
        return self._tilings[0] if len(self._tilings) == 1 else self._tilings

    @property
    def rule(self) -> StepRule:
        return self._rule

    @property
    def projections(self) -> int:
        return self._features.projections

    @property
    def standardize(self) -> bool:
        return self._features.standardize

    @property
    def seed(self) -> int:
        return self._features.seed

    def __repr__(self) -> str:
        names = "tiling", "rule", *self._plain_settings
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    @cached_property
    def _loops(self) -> Any:
        """The compiled loops for these settings, or None. They decline all but the ordinary case."""
        if not kernels_enabled():
            return None
        from fta_streaming._compiled.linear import loops_for

        return loops_for(self._tilings, self._features, self._rule)

    def predict(self, x: Observation) -> float:
        """The prediction for one observation. It changes nothing, and ignores keys that were never learned from."""
        with self._lock:
            example = self._features.read(x)
            if not self._loops or math.isnan(value := self._loops.predict(self._weights, example)):
                indices, values = self._features.of(example)
                value = float(self._weights[indices] @ values)
            return float(self._offset.item(1) + value)

    def _clipped(self, journal: Journal, target: float) -> float:
        """What a target or a reward counts as. If the warm-up proves to have held an outlier, the head starts again."""
        if not self.standardize:
            return target
        moments = self._target.copy()
        target, spoiled = include(moments[0], target, math.inf, is_target=True)
        check_no_overflow([moments["mean"], moments["deviation"]], TOO_FAR)
        journal.set(self._target, 0, moments[0])
        if spoiled:
            journal.set(vars(self), "_weights", np.zeros_like(self._weights))
            journal.set(self._offset, slice(None), 0.0)
        return float(target)

    def _head(self) -> Floats:
        """The weights, with zeros for inputs that have just appeared."""
        self._weights = with_room(self._weights, self._features.size)
        return self._weights

    def _move(self, journal: Journal, step: fta.Sparse) -> None:
        moved = self._weights[step.indices] + step.values
        check_no_overflow(moved, DIVERGED)
        journal.set(self._weights, step.indices, moved)

    def _header(self) -> dict[str, Any]:
        return {
            "settings": {name: getattr(self, name) for name in self._plain_settings},
            "keys": list(self._features.slots),
            "ordered": self._features.ordered,
        }

    def _arrays(self) -> dict[str, Floats]:
        features, inputs = self._features, len(self._features.slots)
        return {
            "weights": self._head()[: features.size],
            "moments": features.moments[:inputs],
            "directions": features.directions[:inputs],
            "target": self._target,
            "offset": self._offset,
        }

    def _restore(self, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        keys = [read_key(parse_key(key)) for key in header["keys"]]
        self._features.add(Journal(), keys, header.get("ordered", False))
        _file.fill(self._arrays(), arrays)

    def _file_header(self) -> dict[str, Any]:
        return {"tilings": tiling_to_json(self._tilings), "rule": spell_rule(self._rule)}

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, rule: StepRule | None = None) -> Self:
        """The saved learner, which continues with the bits of an unbroken run.

        `rule` replaces the saved step rule. It is needed if that was a function of your own, as a file holds no code.
        """
        path = Path(path)
        header, arrays = _file.read(path, cls._kind)
        if rule is None and header.get("rule", "") is None:
            raise ValueError(f"{path} was saved with a step rule of your own. Pass it again: load(path, rule=...).")
        cls(rule=rule)  # A bad rule is the caller's fault, not the file's.
        with _file.blaming(path):
            tilings = tiling_from_json(header["tilings"])
            learner = cls(tilings, rule=rule or parse_rule(header["rule"]), **header["settings"])
            learner._restore(header, arrays)
        return learner

    def __setstate__(self, state: Any) -> None:
        learned = state.get("learned") or from_first_release(state)
        settings = {name: learned[0]["settings"][name] for name in Learner._plain_settings}
        Learner.__init__(self, state["_tilings"], rule=state["_rule"], **settings)
        Stored.__setstate__(self, state | {"learned": learned})
