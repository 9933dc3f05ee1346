"""The paper-size grids, and the verdicts on runs whose ranking is known."""

import numpy as np
import pandas as pd
import pytest

from fta_experiments._catalogue import load
from fta_experiments._control.variants import fitted


def report(name, score):
    """The report at paper size, had each job's return been `score(job)`, plus a little for its seed."""
    experiment = load(name)
    settings = experiment.settings()
    runs = pd.DataFrame(jobs := experiment.jobs(settings)).assign(steps=1000, diverged=False)
    runs["mean_return"] = [score(job) + job["seed"] / 100 for job in jobs]
    runs = runs.assign(crashes=-runs["mean_return"], mean_ratio=-runs["mean_return"])
    runs = runs.assign(final_return=runs["mean_return"], mean_instance=0.15, mean_overlap=0.15)
    logged = ["step", "return", "crashes", "ratio", "instance", "overlap"]
    for measure in logged + [f"m{number}{part}" for number in "123" for part in ("", "_layer2")]:
        runs[f"{measure}_curve"] = [np.array([0.1, 0.2])] * len(runs)
    figures, claims = experiment.report(settings, runs)
    return figures, {claim["claim"]: claim["holds"] for claim in claims}


def verdicts(claims, words):
    return {holds for claim, holds in claims.items() if words in claim}


@pytest.mark.parametrize("sign", [1, -1])
def test_dqn(sign):
    def score(job):
        scatter = job["seed"] % 2 / 2 * (job["variant"] == ("relu" if sign > 0 else "fta"))
        return sign * (10 * job["variant"].startswith("fta") - job["target"]) + scatter

    figures, claims = report("dqn", score)
    assert verdicts(claims, "closer to their mean") == {sign > 0}
    assert verdicts(claims, "FTA beats") == verdicts(claims, "FTA is better without") == {sign > 0}
    assert verdicts(claims, "ReLU is better with") == {sign < 0}
    assert verdicts(claims, "RBF beats L1") == {None}
    assert verdicts(claims, "instance sparsity of FTA in") == verdicts(claims, "Theorem 1") == {True}
    assert verdicts(claims, "overlap sparsity of FTA in") == {False}
    panels = {4: 4, 6: 4, 9: 4, 10: 4, 11: 4, 14: 4, 16: 6, 17: 1}
    assert {name: len(each) for name, each in figures.items()} == {f"figure-{k}": v for k, v in panels.items()}


@pytest.mark.parametrize("sign", [1, -1])
def test_ddpg_and_highway(sign):
    for name in ("ddpg", "highway"):
        _, claims = report(name, lambda job: sign * (10 * job["variant"].startswith("fta") - job["target"]))
        assert set(claims.values()) == {sign > 0}


def test_sensitivity():
    def as_in_the_paper(job):
        if job["study"] == "eta-width":
            return 10 * (job["width"] == job["eta"] == 0.1)
        return 10 * (job.get("bound") in (0.1, 1)) + job.get("tiles", 0) * (job["study"] == "tiles")

    _, claims = report("sensitivity", as_in_the_paper)
    assert [claim for claim, holds in claims.items() if not holds] == [
        "LunarLander: overlap sparsity of FTA in %, to 3 points"
    ]
    _, claims = report("sensitivity", lambda job: job.get("penalty", 0) - as_in_the_paper(job))
    assert verdicts(claims, " beat") == verdicts(claims, "penalty") == {False}


def test_only_mountain_car_gets_a_longer_episode():
    settings = load("dqn").settings()
    assert [fitted(settings, name).episode_limit for name in settings.environments] == [2000, 0, 0, 0]
    assert [fitted(settings, name).steps for name in settings.environments] == [400_000, 400_000, 200_000, 500_000]
