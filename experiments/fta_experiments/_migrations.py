"""Folders of results that an earlier release wrote.

In version 0.1.0, `streaming` was two studies, and one folder could hold jobs of both.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any

from fta_experiments._catalogue import load
from fta_experiments._runner.experiment import Job
from fta_experiments._runner.store import REPORT_FILES, Store

_UNDER_WAY, _DONE = ".migrating", "as-written-by-0.1.0"


def _holds_both_studies_settings(folder: Path) -> bool:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        return bool(config["experiment"] == "streaming" and "alphas" in config["settings"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):  # `Store` explains what is wrong.
        return False


def _identity(job: Job) -> tuple[Any, ...]:
    """What tells a job from the others, in its description and in its saved columns alike."""
    if "group" in job:
        return str(job["group"]), str(job["stream"]), str(job["learner"])
    return f"walk, difficulty {job['difficulty']:g}" if "difficulty" in job else str(job["stream"]), int(job["seed"])


def _copy_jobs(old: Store, stored: dict[str, Any], name: str, folder: Path) -> bool:
    """Give the study its own jobs in `folder`, and say whether it had any streams."""
    experiment = load(name)
    fields = {field.name: field for field in dataclasses.fields(experiment.settings)}
    streams = [each for each in stored["streams"] if each in fields["streams"].metadata["choices"]]
    if not streams:
        return False
    settings = experiment.settings(**{key: stored[key] for key in fields.keys() & stored} | {"streams": streams})
    new = Store(folder, name, dataclasses.asdict(settings))
    places = {_identity(job): index for index, job in enumerate(experiment.jobs(settings))}
    for columns, about in map(old.load, old.finished()):
        if (index := places.get(_identity(columns))) is not None:
            new.save(index, columns, about)
    print(f"The jobs of `fta-reproduce {name}` are in {folder}.")
    return True


def migrate(folder: Path) -> None:
    """Bring a folder up to date. Its former files stay in a subfolder, and after a kill the next call goes on."""
    former = folder / _UNDER_WAY
    if _holds_both_studies_settings(folder):
        former.mkdir(exist_ok=True)
        (folder / "config.json").rename(former / "config.json")
    if not (former / "config.json").exists():
        return
    for name in ("jobs", *REPORT_FILES):
        if (folder / name).exists() and not (former / name).exists():
            (folder / name).rename(former / name)
    stored = json.loads((former / "config.json").read_bytes())["settings"]
    old = Store(former, "streaming", stored)
    taken = _copy_jobs(old, stored, "streaming", folder)
    _copy_jobs(old, stored, "streaming-step-sizes", folder / "step-sizes" if taken else folder)
    former.rename(folder / _DONE)
