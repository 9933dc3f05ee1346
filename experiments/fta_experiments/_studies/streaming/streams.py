"""The data: streams that ship inside Python packages, and generated ones.

The learners' constants were chosen on `TUNING`. `REPORTED` and `AWKWARD` played no part in that.
"""

import importlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fta_experiments._data.walk import target, trajectory
from fta_experiments._studies.streaming import awkward

Stream = list[tuple[dict[str, Any], Any]]

LONGEST = 3000  # River's forests and neighbours learn a few hundred examples a second.


class Source(NamedTuple):
    """`classes` is 0 for regression. `weigh` gives the targets their importances."""

    examples: Callable[[], Iterable[Any]]
    classes: int = 0
    real: bool = True
    weigh: Callable[[Any], Any] | None = None


def walk(seed: int, difficulty: float, steps: int, segments: int) -> Stream:
    inputs = trajectory(seed, difficulty, steps, segments, 1)[1][:, 0].astype(np.float64)
    return [({"x": x}, y) for x, y in zip(inputs.tolist(), target(inputs).tolist(), strict=True)]


def _river(name: str) -> Any:
    return getattr(importlib.import_module("river.datasets"), name)()


def _synthetic(name: str, **settings: Any) -> Any:
    return getattr(importlib.import_module("river.datasets.synth"), name)(**settings)


def _sklearn(name: str, **settings: Any) -> Iterator[Any]:
    inputs, targets = getattr(importlib.import_module("sklearn.datasets"), name)(**settings)
    return (({f"x{i}": value for i, value in enumerate(row)}, y) for row, y in zip(inputs, targets, strict=True))


def _statsmodels(name: str) -> Any:
    return importlib.import_module(f"statsmodels.datasets.{name}").load_pandas().data


def _column(table: Any, name: str) -> Iterable[Any]:
    return zip(table.drop(columns=name).to_dict("records"), table[name], strict=True)


def _forecast(months: Sequence[int], series: Sequence[float]) -> Iterator[Any]:
    """Each value, from its month and the three values before it."""
    for now in range(3, len(series)):
        yield {"month": months[now]} | {f"lag{lag}": series[now - lag] for lag in (1, 2, 3)}, series[now]


def _co2() -> Iterator[Any]:
    weekly = _statsmodels("co2")["co2"].dropna()
    return _forecast(weekly.index.month, weekly.tolist())


def _el_nino() -> Iterator[Any]:
    monthly = _statsmodels("elnino").drop(columns="YEAR").to_numpy().ravel().tolist()
    return _forecast([1 + i % 12 for i in range(len(monthly))], monthly)


def _water_flow() -> Iterator[Any]:
    """Its one feature is a timestamp. This predicts the flow from the hour of the day and the flow before."""
    pairs = itertools.pairwise(_river("WaterFlow"))
    return (({"hour": x["Time"].hour, "before": before}, y) for (_, before), (x, y) in pairs)


def _diabetes() -> Iterable[Any]:
    from sklearn.datasets import load_diabetes

    return _column(load_diabetes(scaled=False, as_frame=True).frame, "target")


def _power_demand() -> Iterator[Any]:
    from pmdarima.datasets import load_taylor

    return (({"half-hour": i % 48, "day": i // 48 % 7}, y) for i, y in enumerate(load_taylor()))


def _sunspots() -> Iterator[Any]:
    from pmdarima.datasets import load_sunspots

    monthly = load_sunspots().tolist()
    return _forecast([1 + i % 12 for i in range(len(monthly))], monthly)


def _traded_volume() -> Iterable[Any]:
    from pmdarima.datasets import load_msft

    return _column(load_msft()[["Open", "High", "Low", "Close", "Volume"]], "Volume")


def _seattle_weather() -> Iterable[Any]:
    from vega_datasets import local_data

    days = local_data.seattle_weather()
    return _column(days.assign(date=days["date"].dt.day_of_year), "temp_max")


def _cars() -> Iterable[Any]:
    from vega_datasets import local_data

    cars = local_data.cars().drop(columns="Name").dropna()
    return _column(cars.assign(Year=cars["Year"].dt.year), "Miles_per_Gallon")


def _sea_drift() -> Iterator[Any]:
    for variant in range(4):
        yield from _synthetic("SEA", variant=variant, noise=0.1, seed=variant).take(LONGEST // 4)


def _generated(make: Callable[..., Any], name: str, classes: int = 0, **settings: Any) -> Source:
    return Source(lambda: make(name, **settings), classes, real=False)


_DRAWN = {"n_samples": LONGEST, "random_state": 0}
_BLOBS = {"seed_model": 0, "seed_sample": 0, "n_features": 10}

TUNING = {
    "trump-approval": Source(lambda: _river("TrumpApproval")),
    "chick-weights": Source(lambda: _river("ChickWeights")),
    "water-flow": Source(_water_flow),
    "diabetes": Source(_diabetes),
    "power-demand": Source(_power_demand),
    "sunspots": Source(_sunspots),
    "traded-volume": Source(_traded_volume),
    "seattle-weather": Source(_seattle_weather),
    "cars": Source(_cars),
    "bananas": Source(lambda: _river("Bananas"), 2),
    "phishing": Source(lambda: _river("Phishing"), 2),
    "breast-cancer": Source(lambda: _sklearn("load_breast_cancer", return_X_y=True), 2),
    "image-segments": Source(lambda: _river("ImageSegments"), 7),
    "friedman": _generated(_synthetic, "Friedman", seed=0),
    "friedman-drift": _generated(_synthetic, "FriedmanDrift", drift_type="gra", position=(1000, 2000), seed=1),
    "planes": _generated(_synthetic, "Planes2D", seed=0),
    "linear": _generated(_sklearn, "make_regression", n_features=20, noise=50.0, **_DRAWN),
    "agrawal": _generated(_synthetic, "Agrawal", 2, classification_function=2, perturbation=0.05, seed=0),
    "hyperplane": _generated(_synthetic, "Hyperplane", 2, mag_change=0.01, seed=0),
    "led": _generated(_synthetic, "LED", 10, noise_percentage=0.1, irrelevant_features=True, seed=0),
    "blobs": _generated(_synthetic, "RandomRBF", 4, n_classes=4, **_BLOBS),
}
REPORTED = {
    "solar-flares": Source(lambda: ((x, y["c-class-flares"]) for x, y in _river("SolarFlare"))),
    "doctor-visits": Source(lambda: _column(_statsmodels("randhie"), "mdvis")),
    "co2": Source(_co2),
    "el-nino": Source(_el_nino),
    "shuttle": Source(lambda: _river("Shuttle"), 2),
    "yeast": Source(lambda: ((x, y["Class1"]) for x, y in _river("Yeast")), 2),
    "party": Source(lambda: _column(_statsmodels("anes96"), "PID"), 7),
    "digits": Source(lambda: _sklearn("load_digits", return_X_y=True), 10),
    "mv": _generated(_synthetic, "Mv", seed=0),
    "impedance": _generated(_sklearn, "make_friedman2", noise=125.0, **_DRAWN),
    "phase": _generated(_sklearn, "make_friedman3", noise=0.1, **_DRAWN),
    "sparse-linear": _generated(_sklearn, "make_sparse_uncorrelated", **_DRAWN),
    "sea-drift": Source(_sea_drift, 2, real=False),
    "waveform": _generated(_synthetic, "Waveform", 3, seed=0),
    "random-tree": _generated(_synthetic, "RandomTree", 5, n_classes=5, seed_tree=0, seed_sample=0),
    "moving-blobs": _generated(
        _synthetic, "RandomRBFDrift", 3, n_classes=3, change_speed=0.001, **_BLOBS | {"seed_model": 1}
    ),
}
AWKWARD = {
    "baskets": Source(awkward.baskets, real=False),
    "messages": Source(awkward.messages, 2, real=False),
    "machine": Source(awkward.machine, real=False),
    "faults": Source(awkward.faults, 2, real=False),
    "survey": Source(awkward.survey, real=False, weigh=awkward.survey_weights),
    "fraud": Source(awkward.fraud, 2, real=False, weigh=awkward.balancing_weights),
    "prices": Source(awkward.prices, real=False),
    "rises": Source(awkward.rises, 2, real=False),
    "batches": Source(awkward.batches, 3, real=False),
}
SOURCES = TUNING | REPORTED | AWKWARD


def dataset(name: str, length: int = LONGEST) -> Stream:
    """The first examples, in their stored order and their own units. Classes are numbered as they appear."""
    source, stream = SOURCES[name], []
    classes: dict[Any, int] = {}
    for x, y in itertools.islice(source.examples(), min(length, LONGEST)):
        inputs = {str(key): value if isinstance(value, str) else float(value) for key, value in x.items()}
        stream.append((inputs, classes.setdefault(y, len(classes)) if source.classes else float(y)))
    return stream
