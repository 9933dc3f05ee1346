"""One job's run, with its results under the authors' file names."""

import json
from functools import partial
from typing import Any

import numpy as np

from fta_experiments._control.interaction import file_name, train
from fta_experiments._control.measures import SAMPLES
from fta_experiments._runner.execute import Task
from fta_experiments._runner.experiment import Columns
from fta_experiments._runner.store import FORMAT
from fta_experiments._sweep.agents import Plan, plan
from fta_experiments._sweep.file import Sweep, SweepJob

_COUNTS = {"InstanceSparse": "instance", "OverlapSparse": "overlap"}
_INTERFERENCE = {"GradDot": "m1", "NegGradDot": "m2", "NegGradDotProp": "m3"}
_INTERFERENCE |= {f"{theirs}2ndlayer": f"{ours}_layer2" for theirs, ours in _INTERFERENCE.items()}


def _series(columns: Columns, features: int) -> dict[str, Any]:
    # Their program evaluates before the first step, and not after the last.
    curves = {key.removesuffix("_curve"): value[0, :-1] for key, value in columns.items() if key.endswith("_curve")}
    return {
        "EpisodeEvalLC": [columns["untrained_return"], *curves["return"]],
        "EpisodeLC": columns["episode_returns"][0],
        **{theirs: np.rint(curves[ours] * features * SAMPLES) / SAMPLES for theirs, ours in _COUNTS.items()},
        **{theirs: curves[ours] for theirs, ours in _INTERFERENCE.items() if ours in curves},
    }


def check_file_names(sweep: Sweep) -> None:
    """Refuse a sweep in which one job's files would replace another's, also where file names ignore case."""
    owners: dict[str, tuple[str, str]] = {}
    for environment, agent, name in sweep.saved_names():
        start = file_name(environment, name)
        if (other := owners.setdefault(start.lower(), (environment, agent))) != (environment, agent):
            raise ValueError(
                f"{other[1]} on {other[0]} and {agent} on {environment} would both write the files {start}_*. "
                "Give each agent its own saveName."
            )


def run(job: SweepJob, plan: Plan) -> Columns:
    folder = file_name(f"{job.environment}results")
    setting = file_name(job.environment, job.params.get("saveName", job.agent), "setting", job.setting)
    label = f"{setting}_run_{job.run}"
    columns = train(plan.training, job.environment, plan.new_agent, job.run, label)
    files = {
        f"{folder}/{label}_{name}.txt": ",".join(f"{value:10.6f}" for value in values).encode()
        for name, values in _series(columns, plan.design.features(1)).items()
        if len(values)
    }
    params = plan.params | {"maxTotalSamples": plan.training.steps, "format": FORMAT}
    files[f"{folder}/{setting}_Params.json"] = json.dumps(params).encode()
    return {"environment": job.environment, "agent": job.agent, "setting": job.setting} | columns | files


def task(sweep: Sweep, steps: int | None, index: int) -> Task:
    job = sweep.job(index)
    return partial(run, job, plan(job, steps))
