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
from fta_streaming._file import parse_key
from fta_streaming._inputs import Floats, Observation, check_no_overflow, read_number
from fta_streaming._running import Mean
from fta_streaming._slots import with_room

ALPHA = 0.03
DIVERGED = "This step would overflow the weights. If learning has diverged, lower alpha."
_REBUILT = "_features", "_weights", "_offset", "_loops", "_eligibility", "_next_prediction"


class Learner:
    _kind: ClassVar[str]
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
        self._tilings, rule = read_tilings(tiling), fta.step_rules.sliding if rule is None else rule
        check_rule(rule)
        if not isinstance(standardize, bool | np.bool_):
            raise TypeError(f"standardize must be True or False, but got standardize={standardize!r}.")
        self.alpha, self._rule = alpha, rule
        self._features = Features(
            self._tilings, read_count("projections", projections), bool(standardize), read_count("seed", seed)
        )
        self._weights: Floats = np.zeros(self._features.size)
        self._offset = Mean()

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
        example = self._features.read(x)
        if not self._loops or math.isnan(value := self._loops.predict(self._weights, example)):
            indices, values = self._features.of(example)
            value = float(self._weights[indices] @ values)
        return self._offset.value + float(value)

    def _head(self) -> Floats:
        """The weights, with zeros for inputs that have just appeared."""
        self._weights = with_room(self._weights, self._features.size)
        return self._weights

    def _move(self, step: fta.Sparse) -> None:
        moved = self._weights[step.indices] + step.values
        check_no_overflow(moved, DIVERGED)
        self._weights[step.indices] = moved

    def _header(self) -> dict[str, Any]:
        return {
            "settings": {name: getattr(self, name) for name in self._plain_settings},
            "keys": list(self._features.slots),
            "ordered": self._features.ordered,
            "offset": tuple(self._offset),
        }

    def _arrays(self) -> dict[str, Floats]:
        features, inputs = self._features, len(self._features.slots)
        return {
            "weights": self._head()[: features.size],
            "moments": features.moments[:inputs],
            "directions": features.directions[:inputs],
        }

    def _restore(self, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        self._features.add([parse_key(key) for key in header["keys"]], header.get("ordered", False))
        self._offset = Mean(*[read_number("offset", each) for each in header["offset"]])
        _file.fill(self._arrays(), arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and all that was learned to exactly this path. A failure leaves an older file whole."""
        header = {"tilings": tiling_to_json(self._tilings), "rule": spell_rule(self._rule), **self._header()}
        _file.write(Path(path), self._kind, header, self._arrays())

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

    def __getstate__(self) -> dict[str, Any]:
        """Attributes that are public objects or plain data, and under "learned" what a file would hold."""
        kept = {name: value for name, value in vars(self).items() if name not in _REBUILT}
        return kept | {"learned": (self._header(), self._arrays())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        header, arrays = state.pop("learned", None) or _from_first_release(state)
        settings = {name: header["settings"][name] for name in Learner._plain_settings}
        Learner.__init__(self, state["_tilings"], rule=state["_rule"], **settings)
        vars(self).update({name: value for name, value in state.items() if name not in _REBUILT})
        self._restore(header, arrays)


def _from_first_release(state: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Release 0.1.0 pickled a learner's attributes as they were."""
    features = state["_features"]
    settings = {name: getattr(features, name) for name in ("projections", "standardize", "seed")}
    header = {"settings": settings | {"alpha": state["_alpha"]}, "keys": [*features.slots], "offset": state["_offset"]}
    arrays = {name: getattr(features, name)[: len(features.slots)] for name in ("moments", "directions")}
    return header, arrays | {"weights": state["_weights"][: features.size]}
