"""What regression and TD prediction share: the settings, the linear head, and saving."""

import os
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

import fta
from fta._layer_support import tiling_from_json, tiling_to_json
from fta_plumbing.arguments import read_count, read_number
from fta_streaming import _file
from fta_streaming._features import Features, with_room
from fta_streaming._inputs import Floats, Observation, check_no_overflow
from fta_streaming._running import Mean
from fta_streaming._spelling import StepRule, parse_key, parse_rule, spell_rule

TILING = fta.Tiling(-4, 4, 32, ramp="continuous")
ALPHA = 0.03
_PLAIN_SETTINGS = "alpha", "projections", "standardize", "seed"


class Learner:
    _kind: ClassVar[str]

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
        # None stands for the defaults because River accepts only plain values in a signature.
        tiling, rule = TILING if tiling is None else tiling, fta.step_rules.sliding if rule is None else rule
        self._tilings = tiling if isinstance(tiling, tuple) else (tiling,)
        if not self._tilings or not all(isinstance(each, fta.Tiling) for each in self._tilings):
            raise TypeError(f"tiling must be an fta.Tiling or a tuple of them, but got tiling={tiling!r}.")
        if not callable(rule):
            raise TypeError(f"rule must be a function of (a, q), such as fta.step_rules.plain, but got rule={rule!r}.")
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
        arguments = ", ".join(f"{name}={getattr(self, name)!r}" for name in ("tiling", "rule", *_PLAIN_SETTINGS))
        return f"{type(self).__name__}({arguments})"

    def predict(self, x: Observation) -> float:
        """The prediction for one observation. It changes nothing, and ignores keys that were never learned from."""
        indices, values = self._features.of(x)
        return self._offset.value + float(self._weights[indices] @ values)

    def _head(self) -> Floats:
        """The weights, with zeros for inputs that have just appeared."""
        self._weights = with_room(self._weights, self._features.size)
        return self._weights

    def _move(self, step: fta.Sparse) -> None:
        moved = self._weights[step.indices] + step.values
        check_no_overflow(moved, "This step would overflow the weights. If learning has diverged, lower alpha.")
        self._weights[step.indices] = moved

    def _arrays(self) -> dict[str, Floats]:
        features, inputs = self._features, len(self._features.slots)
        return {
            "weights": self._head()[: features.size],
            "moments": features.moments[:inputs],
            "directions": features.directions[:inputs],
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and all that was learned to exactly this path. A failure leaves an older file whole."""
        header = {
            "tilings": tiling_to_json(self._tilings),
            "rule": spell_rule(self._rule),
            "settings": {name: getattr(self, name) for name in _PLAIN_SETTINGS},
            "keys": list(self._features.slots),
            "offset": self._offset,
        }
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
            learner._features.add([parse_key(key) for key in header["keys"]])
            learner._offset = Mean(*[read_number("offset", each) for each in header["offset"]])
            for name, own in learner._arrays().items():
                if arrays[name].shape != own.shape or not np.isfinite(arrays[name]).all():
                    raise ValueError(f"{name} must be finite, with shape {own.shape}")
                own[...] = arrays[name]
        return learner
