"""The data: streams that ship inside Python packages, and generated ones.

The learners' constants were chosen on `TUNING`. `REPORTED` and `AWKWARD` played no part in that.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import river.datasets
import statsmodels.datasets
from pmdarima.datasets import load_msft, load_sunspots, load_taylor
from river.datasets import synth
from sklearn import datasets as sk
from vega_datasets import local_data

from fta_experiments._data.walk import target, trajectory
from fta_experiments._studies.streaming import awkward

Stream = list[tuple[dict[str, Any], Any]]

LONGEST = 3000  # River's forests and neighbours learn a few hundred examples a second.


class Source(NamedTuple):
    """`classes` is 0 for regression. `weigh` gives the targets their importances."""

    examples: Callable[[], Iterable[Any]]
    classes: int = 0
    weigh: Callable[[Any], Any] | None = None


def walk(seed: int, difficulty: float, steps: int, segments: int) -> Stream:
    inputs = trajectory(seed, difficulty, steps, segments, 1)[1][:, 0].astype(np.float64)
    return [({"x": x}, y) for x, y in zip(inputs.tolist(), target(inputs).tolist(), strict=True)]


def _sklearn(make: Callable[..., Any], **settings: Any) -> Iterator[Any]:
    inputs, targets = make(**settings)
    return (({f"x{i}": value for i, value in enumerate(row)}, y) for row, y in zip(inputs, targets, strict=True))


def _column(table: Any, name: str) -> Iterable[Any]:
    return zip(table.drop(columns=name).to_dict("records"), table[name], strict=True)


def _forecast(months: Sequence[int], series: Sequence[float]) -> Iterator[Any]:
    """Each value, from its month and the three values before it."""
    for now in range(3, len(series)):
        yield {"month": months[now]} | {f"lag{lag}": series[now - lag] for lag in (1, 2, 3)}, series[now]


def _co2() -> Iterator[Any]:
    weekly = statsmodels.datasets.co2.load_pandas().data["co2"].dropna()
    return _forecast(weekly.index.month, weekly.tolist())


def _el_nino() -> Iterator[Any]:
    monthly = statsmodels.datasets.elnino.load_pandas().data.drop(columns="YEAR").to_numpy().ravel().tolist()
    return _forecast([1 + i % 12 for i in range(len(monthly))], monthly)


def _water_flow() -> Iterator[Any]:
    """Its one feature is a timestamp. This predicts the flow from the hour of the day and the flow before."""
    pairs = itertools.pairwise(river.datasets.WaterFlow())
    return (({"hour": x["Time"].hour, "before": before}, y) for (_, before), (x, y) in pairs)


def _diabetes() -> Iterable[Any]:
    return _column(sk.load_diabetes(scaled=False, as_frame=True).frame, "target")


def _power_demand() -> Iterator[Any]:
    return (({"half-hour": i % 48, "day": i // 48 % 7}, y) for i, y in enumerate(load_taylor()))


def _sunspots() -> Iterator[Any]:
    monthly = load_sunspots().tolist()
    return _forecast([1 + i % 12 for i in range(len(monthly))], monthly)


def _traded_volume() -> Iterable[Any]:
    return _column(load_msft()[["Open", "High", "Low", "Close", "Volume"]], "Volume")


def _seattle_weather() -> Iterable[Any]:
    days = local_data.seattle_weather()
    return _column(days.assign(date=days["date"].dt.day_of_year), "temp_max")


def _cars() -> Iterable[Any]:
    cars = local_data.cars().drop(columns="Name").dropna()
    return _column(cars.assign(Year=cars["Year"].dt.year), "Miles_per_Gallon")


def _sea_drift() -> Iterator[Any]:
    for variant in range(4):
        yield from synth.SEA(variant=variant, noise=0.1, seed=variant).take(LONGEST // 4)


_DRAWN = {"n_samples": LONGEST, "random_state": 0}
_BLOBS = {"seed_model": 0, "seed_sample": 0, "n_features": 10}

TUNING = {
    "trump-approval": Source(river.datasets.TrumpApproval),
    "chick-weights": Source(river.datasets.ChickWeights),
    "water-flow": Source(_water_flow),
    "diabetes": Source(_diabetes),
    "power-demand": Source(_power_demand),
    "sunspots": Source(_sunspots),
    "traded-volume": Source(_traded_volume),
    "seattle-weather": Source(_seattle_weather),
    "cars": Source(_cars),
    "bananas": Source(river.datasets.Bananas, 2),
    "phishing": Source(river.datasets.Phishing, 2),
    "breast-cancer": Source(lambda: _sklearn(sk.load_breast_cancer, return_X_y=True), 2),
    "image-segments": Source(river.datasets.ImageSegments, 7),
    "friedman": Source(partial(synth.Friedman, seed=0)),
    "friedman-drift": Source(partial(synth.FriedmanDrift, drift_type="gra", position=(1000, 2000), seed=1)),
    "planes": Source(partial(synth.Planes2D, seed=0)),
    "linear": Source(partial(_sklearn, sk.make_regression, n_features=20, noise=50.0, **_DRAWN)),
    "agrawal": Source(partial(synth.Agrawal, classification_function=2, perturbation=0.05, seed=0), 2),
    "hyperplane": Source(partial(synth.Hyperplane, mag_change=0.01, seed=0), 2),
    "led": Source(partial(synth.LED, noise_percentage=0.1, irrelevant_features=True, seed=0), 10),
    "blobs": Source(partial(synth.RandomRBF, n_classes=4, **_BLOBS), 4),
}
REPORTED = {
    "solar-flares": Source(lambda: ((x, y["c-class-flares"]) for x, y in river.datasets.SolarFlare())),
    "doctor-visits": Source(lambda: _column(statsmodels.datasets.randhie.load_pandas().data, "mdvis")),
    "co2": Source(_co2),
    "el-nino": Source(_el_nino),
    "shuttle": Source(river.datasets.Shuttle, 2),
    "yeast": Source(lambda: ((x, y["Class1"]) for x, y in river.datasets.Yeast()), 2),
    "party": Source(lambda: _column(statsmodels.datasets.anes96.load_pandas().data, "PID"), 7),
    "digits": Source(lambda: _sklearn(sk.load_digits, return_X_y=True), 10),
    "mv": Source(partial(synth.Mv, seed=0)),
    "impedance": Source(partial(_sklearn, sk.make_friedman2, noise=125.0, **_DRAWN)),
    "phase": Source(partial(_sklearn, sk.make_friedman3, noise=0.1, **_DRAWN)),
    "sparse-linear": Source(partial(_sklearn, sk.make_sparse_uncorrelated, **_DRAWN)),
    "sea-drift": Source(_sea_drift, 2),
    "waveform": Source(partial(synth.Waveform, seed=0), 3),
    "random-tree": Source(partial(synth.RandomTree, n_classes=5, seed_tree=0, seed_sample=0), 5),
    "moving-blobs": Source(
        partial(synth.RandomRBFDrift, n_classes=3, change_speed=0.001, **_BLOBS | {"seed_model": 1}), 3
    ),
}
AWKWARD = {
    "baskets": Source(awkward.baskets),
    "messages": Source(awkward.messages, 2),
    "machine": Source(awkward.machine),
    "faults": Source(awkward.faults, 2),
    "survey": Source(awkward.survey, weigh=awkward.survey_weights),
    "fraud": Source(awkward.fraud, 2, weigh=awkward.balancing_weights),
    "prices": Source(awkward.prices),
    "rises": Source(awkward.rises, 2),
    "batches": Source(awkward.batches, 3),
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
