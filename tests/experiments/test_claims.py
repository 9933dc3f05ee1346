"""Verdicts and figures say what the runs show, and hide no diverged run."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from fta_experiments._runner.claims import Claims, above, alike, below, by_seed, near, not_below, select
from fta_experiments._runner.figures import Line, Panel, across, draw
from fta_experiments._runner.outputs import collect
from fta_experiments._runner.store import Store
from fta_experiments._studies.covariate_shift.report import claims

NOISE = np.linspace(-1, 1, 20)


@pytest.mark.parametrize(
    ("shift", "verdicts"),
    [(5, [True, False, True, False]), (-5, [False, True, False, False]), (0.01, [None, None, True, True])],
)
def test_a_difference_counts_only_if_its_interval_leaves_out_zero(shift, verdicts):
    assert [compare(NOISE + shift, NOISE).holds for compare in (above, below, not_below, alike)] == verdicts


def test_runs_with_the_same_seeds_are_compared_in_pairs():
    runs = pd.DataFrame({"seed": range(20), "a": NOISE + 0.01, "b": NOISE})
    assert above(by_seed(runs, "a"), by_seed(runs[::-1], "b")).holds
    assert above(by_seed(runs, "a"), by_seed(runs.assign(seed=range(20, 40)), "b")).holds is None


def test_four_seeds_settle_nothing():
    finding = above(NOISE[:4] + 5, NOISE[:4])
    assert finding.holds is None
    assert "under 5 seeds" in finding.measured


def test_diverged_runs_count_against_their_side():
    finding = below(np.append(NOISE - 5, [np.inf] * 10), NOISE)
    assert finding.holds is False
    assert finding.measured.startswith("inf against")


def test_a_printed_figure_holds_within_its_tolerance_alone():
    assert [near(value, 4.38, 0.005).holds for value in (4.383, 4.386)] == [True, False]


def test_a_claim_about_runs_that_were_left_out_says_so():
    found = Claims()
    found.judge("a claim", "its value", lambda: select(pd.DataFrame({"rule": ["plain"]}), rule="sliding"))
    assert found == [{"claim": "a claim", "paper": "its value", "measured": "not run", "holds": None}]


@pytest.mark.parametrize("winner", ["fta", "relu"])
def test_covariate_shift_verdicts_follow_the_best_rate_of_each_network(winner):
    grid = {"network": ["fta", "relu"], "difficulty": [0, 0.98], "rate": [1e-5, 1e-3], "seed": range(5), "batch": [1]}
    runs = pd.MultiIndex.from_product(grid.values(), names=grid).to_frame(index=False)
    loss = np.where(runs["network"] != winner, 2, np.where(runs["rate"] == 1e-5, 1, 100)) + runs["seed"] / 10
    verdicts = {each["claim"]: each["holds"] for each in claims(runs.assign(final_loss=loss), 1)}
    assert verdicts["FTA's final loss is below ReLU's"] is (winner == "fta")
    assert verdicts["ReLU: difficulty 0.98 against 0"] is None
    assert verdicts["FTA prefers lower learning rates than ReLU"] is False


def test_the_band_is_the_95_percent_interval_of_the_mean():
    samples = np.random.default_rng(0).normal(3, 2, (400, 1))
    (point,) = Line("a", [0], samples).table().itertuples()
    half = 1.96 * samples.std() / 20
    assert_allclose([point.low, point.high], samples.mean() + np.array([-half, half]), atol=0.1 * half)


def test_a_figure_counts_diverged_runs_and_keeps_them_in_the_mean():
    runs = pd.DataFrame({"seed": [0, 1, 0, 1], "alpha": [1, 1, 2, 2], "error": [1, 3, 1, np.inf]})
    line = across(r"$\notmath$", runs.assign(diverged=np.isinf(runs["error"])), "alpha", "error")
    image, table = draw([Panel(r"$\notmath$", "x", "y", [line], top=5)])
    assert table[["mean", "runs", "diverged"]].to_numpy().tolist() == [[2, 2, 0], [np.inf, 2, 1]]
    assert Image.open(io.BytesIO(image)).format == "PNG"


def test_text_like_a_formula_stays_text_in_the_table(tmp_path):
    store = Store(tmp_path, "any", {})
    columns = {"name": "=1+1", "score": np.array([-1.5]), "diverged": False}
    store.save(0, columns, {"versions": {}, "seconds": 0, "cpu_seconds": 0})
    collect(store, [0])
    assert (tmp_path / "results.csv").read_text() == "job,name,score,diverged\n0,'=1+1,-1.5,False\n"
