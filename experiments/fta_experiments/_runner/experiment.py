"""What an experiment consists of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from fta_experiments._runner.claims import Claims
from fta_experiments._runner.figures import Panel
from fta_experiments._runner.settings import S

Job = dict[str, Any]
"""What sets one job apart from the others, as JSON values. It includes the seeds."""

Columns = dict[str, Any]
"""A job's result. An array has a row for each run, and holds curves if 2-D. A number or a text stands for every run.

Bytes are a file to be written under that name. There is always a column `diverged`.
"""


class Report(NamedTuple):
    figures: Mapping[str, Sequence[Panel]]
    claims: Claims


@dataclass(frozen=True)
class Experiment(Generic[S]):
    """`jobs` also refuses what cannot run. `report` gets all jobs' columns as one pandas table, a row for each run."""

    settings: type[S]
    jobs: Callable[[S], list[Job]]
    run: Callable[[S, Job], Columns]
    report: Callable[[S, Any], Report]
    quick: Mapping[str, Any] = field(default_factory=dict)


def seed_blocks(seeds: int, per_job: int, first_seed: int = 0) -> list[list[int]]:
    every = range(first_seed, first_seed + seeds)
    return [list(every[start : start + per_job]) for start in range(0, seeds, per_job)]
