"""Section A.6: FTA against ReLU in image classification."""

import itertools
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from fta_experiments._control.comparisons import compared
from fta_experiments._control.variants import NAMES, Representation
from fta_experiments._data.idx import Images, read_folder
from fta_experiments._runner.claims import Claims, Finding, alike, near, select
from fta_experiments._runner.experiment import Columns, Experiment, Job, Report
from fta_experiments._runner.figures import Panel, across, curve
from fta_experiments._runner.settings import setting
from fta_experiments._studies.images import classifier

_PRINTED = {"MNIST": {"fta": 1.22, "relu": 1.38}, "Fashion-MNIST": {"fta": 10.67, "relu": 10.87}}
_VARIANTS = ("fta", "relu")
_FOLDS = 10


@dataclass(frozen=True)
class Classification(Representation):
    first_units: int = setting(32, "units of the first dense layer", low=1, high=10**4)
    second_units: int = setting(32, "units of the second dense layer, before tiling", low=1, high=10**4)
    mnist: str = setting("", "the folder of MNIST's four IDX files; empty to leave it out")
    fashion_mnist: str = setting(
        "/usr/share/datasets/fashion-mnist", "the same for Fashion-MNIST; Debian's dataset-fashion-mnist installs here"
    )
    learning_rates: tuple[float, ...] = setting(
        (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3), "Adam's step sizes; cross-validation chooses among several", low=1e-30
    )
    folds: int = setting(_FOLDS, f"how many of the {_FOLDS} folds cross-validation runs", low=1, high=_FOLDS)
    epochs: int = setting(20, "passes over the training images", low=1, high=10**4)
    batch: int = setting(64, "images in an update", low=1)
    images: int = setting(0, "train on only this many images; 0 for all")
    seeds: int = setting(10, "runs that are scored on the test images", low=1, high=10**4)

    def folders(self) -> dict[str, str]:
        return {name: path for name, path in zip(_PRINTED, (self.mnist, self.fashion_mnist), strict=True) if path}


def _data(settings: Classification, name: str) -> tuple[Images, Images]:
    folder, key = settings.folders()[name], name.lower().replace("-", "_")
    training, test = read_folder(folder, f"Give {name}'s with --set {key}=DIR, or leave it out with --set {key}=")
    training = training.take(slice(settings.images or None))
    if min(training.pixels.shape[1:]) < classifier.SMALLEST_SIDE or len(training.labels) < _FOLDS:
        raise ValueError(
            f"Training needs {_FOLDS} or more images with sides of {classifier.SMALLEST_SIDE} or more, "
            f"but those from {folder} have the shape {training.pixels.shape}."
        )
    return training, test


def jobs(settings: Classification) -> list[Job]:
    """Jobs do not wait for each other, so every step size gets its test runs. The report reads the chosen one's."""
    if not settings.folders():
        raise ValueError("There are no images. Give a folder with --set mnist=DIR or --set fashion_mnist=DIR.")
    for name in settings.folders():
        _data(settings, name)
    counts = {"validation": settings.folds if len(settings.learning_rates) > 1 else 0, "test": settings.seeds}
    return [
        {"data": name, "variant": variant, "learning_rate": rate, "scored_on": part, "seed": seed}
        for name, variant, rate, part in itertools.product(
            settings.folders(), _VARIANTS, settings.learning_rates, counts
        )
        for seed in range(counts[part])
    ]


def run(settings: Classification, job: Job) -> Columns:
    training, scored = _data(settings, job["data"])
    classes, design = int(max(training.labels.max(), scored.labels.max())) + 1, settings.designs()[job["variant"]]
    if job["scored_on"] == "validation":
        held_out = np.arange(len(training.labels)) % _FOLDS == job["seed"]
        training, scored = training.take(~held_out), training.take(held_out)
    passes = classifier.epochs(design, training, classes, job["learning_rate"], settings.batch, job["seed"])
    errors = []
    for trained in itertools.islice(passes, settings.epochs):
        errors.append(classifier.error(design, trained, scored))
    finite = all(np.isfinite(array).all() for array in jax.tree.leaves(trained))
    return job | {"error": errors[-1], "error_curve": np.array([errors]), "diverged": [not finite]}


def _chosen(runs: Any) -> Any:
    """The test runs of one network on one data set, at the step size that did best in validation."""
    validation, test = runs[runs["scored_on"] == "validation"], runs[runs["scored_on"] == "test"]
    if validation.empty:
        return test
    return select(test, learning_rate=validation.groupby("learning_rate")["error"].mean().idxmin())


def report(settings: Classification, runs: Any) -> Report:
    best = {key: _chosen(own) for key, own in runs.groupby(["data", "variant"], sort=False)}
    chosen, claims = runs.loc[np.concatenate([own.index for own in best.values()])], Claims()

    def like_the_paper(name: str, variant: str) -> Finding:
        return near(select(chosen, data=name, variant=variant)["error"], _PRINTED[name][variant], 1)

    for name, printed in _PRINTED.items():
        for variant in _VARIANTS:
            claim = f"{name}: test error of {NAMES[variant]} in %, to 1 point"
            claims.judge(claim, f"{printed[variant]}", like_the_paper, name, variant)
        pair = ({"data": name, "variant": variant} for variant in _VARIANTS)
        claim = f"{name}: FTA's test error is no different from ReLU's"
        claims.judge(claim, "no clear difference", compared, chosen, *pair, alike, "error")

    panels, epochs = [], np.arange(1, settings.epochs + 1)
    for name in settings.folders():
        labels = {each: f"{NAMES[each]}, step size {best[name, each]['learning_rate'].iloc[0]:g}" for each in _VARIANTS}
        lines = [curve(labels[each], best[name, each], epochs, "error_curve") for each in _VARIANTS]
        panels.append(Panel(name, "epoch", "test error, %", lines))
        validation = runs[(runs["data"] == name) & (runs["scored_on"] == "validation")].groupby("variant")
        lines = [across(NAMES[each], own, "learning_rate", "error") for each, own in validation]
        panels.append(Panel(f"{name}, cross-validation", "step size", "validation error, %", lines, "x"))
    return Report({"errors": panels}, claims)


_QUICK = {"learning_rates": (1e-3,), "epochs": 3, "images": 20_000, "seeds": 2}
EXPERIMENT = Experiment(Classification, jobs, run, report, _QUICK)
