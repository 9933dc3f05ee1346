"""`fta-reproduce` runs each experiment, and refuses what would spoil a result."""

import json
import shutil

import pandas as pd
import pytest
from PIL import Image

TWO_STATE = {"seeds": 2, "steps": 20, "long_steps": 20, "rules": "plain", "seeds_per_job": 1}
TINY = {
    "two-state": ({"seeds": 2, "steps": 20, "long_steps": 20}, 2 * 4 * 15, ["figure-4.2", "rejected"]),
    "five-state": (
        {"seeds": 2, "steps": 20, "taus": 100, "features": "tabular,X1,X2p", "alphas": "4e-6,1", "tabular_alphas": 1},
        2 * (6 + 2 * 3 * 2 * 2),
        ["figure-5.1", "figure-5.2", "figure-5.5"],
    ),
    "random-walk": (
        {"seeds": 1, "episodes": 2, "tile_alphas": 1e-6, "emphatic_alphas": 1e-6, "residual_alphas": 0.1},
        4 * 2,
        ["figure-6.1", "figure-6.2"],
    ),
    "chicken": (
        {"seeds": 2, "episodes": 10, "alphas": "0.004,0.016"},
        2 * 2 * 2 * 2 * 2,
        [f"figure-{number}-retreat-{retreat}" for number in (6.3, 6.4) for retreat in ("continues", "ends")],
    ),
    "covariate-shift": (
        {"seeds": 2, "side_seeds": 1, "steps": 100, "final_steps": 50, "fta_width": 4, "large_width": 50, "batch": 2},
        (2 + 2 + 1 + 2) * 2 * 2,
        [f"figure-{number}" for number in (19, 20, 21, 22, 23, 3)],
    ),
}


@pytest.mark.parametrize("name", TINY)
def test_each_experiment_writes_its_table_figures_and_claims(reproduce, tmp_path, name):
    settings, runs, figures = TINY[name]
    status, out, progress = reproduce(name, "--out", tmp_path, "--jobs", 1, **settings)
    assert status == 0
    assert "100%" in progress
    table = pd.read_csv(tmp_path / "results.csv")
    assert len(table) == runs
    assert f"{runs} runs, of which {table['diverged'].sum()} diverged" in out
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == figures
    assert all(Image.open(path).width >= 600 for path in tmp_path.glob("*.png"))
    assert set(pd.read_csv(tmp_path / "curves.csv")["figure"]) == set(figures)
    claims, config, versions = (
        json.loads((tmp_path / f"{each}.json").read_bytes()) for each in ("claims", "config", "versions")
    )
    assert {tuple(claim) for claim in claims} == {("claim", "paper", "measured", "holds")}
    assert sum(claim["measured"] != "not run" for claim in claims) > len(claims) / 2
    assert (config["format"], config["experiment"], config["settings"]["seeds"]) == (1, name, settings["seeds"])
    assert {"jax", "numpy", "device", "cpu_seconds"} <= set(versions["ran_on"][0])


def test_diverged_runs_stay_in_the_table(reproduce, tmp_path):
    _, out, _ = reproduce("two-state", "--out", tmp_path, "--jobs", 1, **TWO_STATE, alphas="0.1,1e9")
    table = pd.read_csv(tmp_path / "results.csv")
    assert table[["alpha", "diverged"]].to_numpy().tolist() == [[0.1, False], [1e9, True]] * 2
    assert "4 runs, of which 2 diverged" in out


def test_list_names_the_experiments(reproduce):
    assert set(TINY) <= {line.split()[0] for line in reproduce("--list")[1].splitlines()}


def test_list_shows_an_experiments_settings_and_jobs_and_writes_nothing(reproduce, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = reproduce("five-state", "--list", "--size", "paper", taus="1, 2.5")[1].splitlines()
    assert {"seeds=50", "steps=100000", "taus=1,2.5", "90 jobs, from 0 to 89:"} <= set(lines)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name an experiment: two-state"),
        ("two-state --set sedes=3", "NAME is one of seeds, steps"),
        ("two-state --set seeds", "Write NAME=VALUE"),
        ("two-state --set seeds=0", "seeds must be from 1"),
        ("two-state --set seeds=2.5", "seeds must be a whole number, but got seeds=2.5"),
        ("two-state --set alphas=0.1,nan", "alphas must be a finite number"),
        ("two-state --set alphas=1,1", "all different"),
        ("two-state --set rules=adam", "rules must be one of 'plain'"),
        ("two-state --index 8", "numbered from 0 to 7"),
        ("covariate-shift --set difficulties=1", "difficulties must be from 0 to 0.9999"),
        ("covariate-shift --set steps=1001", "segments must divide steps"),
        ("covariate-shift --set steps=100", "final_steps=500 is more than steps=100"),
    ],
)
def test_bad_settings_are_named_before_anything_is_written(reproduce, tmp_path, arguments, message):
    status, _, error = reproduce(*arguments.split(), "--out", tmp_path / "out")
    assert status == 2
    assert message in error
    assert not (tmp_path / "out").exists()


def test_other_settings_are_refused_and_nothing_changes(reproduce, tmp_path):
    reproduce("two-state", "--out", tmp_path, "--index", 0, **TWO_STATE)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    status, _, error = reproduce("two-state", "--out", tmp_path, **TWO_STATE | {"steps": 21})
    assert status == 2
    assert "steps was 20 and is now 21" in error
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize("name", ["config.json", "results.csv", "claims.json"])
def test_someone_elses_file_is_not_overwritten(reproduce, tmp_path, name):
    (tmp_path / name).write_text("[1]")
    status, _, error = reproduce("two-state", "--out", tmp_path, **TWO_STATE)
    assert (status, (tmp_path / name).read_text()) == (2, "[1]")
    assert name in error


def test_a_job_copied_from_other_settings_is_refused(reproduce, tmp_path):
    reproduce("two-state", "--out", tmp_path / "a", "--index", 0, **TWO_STATE | {"steps": 19})
    shutil.copytree(tmp_path / "a" / "jobs", tmp_path / "b" / "jobs")
    assert "00000.npz was run with other settings" in reproduce("two-state", "--out", tmp_path / "b", **TWO_STATE)[2]


def test_a_damaged_job_is_named(reproduce, tmp_path):
    reproduce("two-state", "--out", tmp_path, "--index", 0, **TWO_STATE)
    job = tmp_path / "jobs" / "00000.npz"
    job.write_bytes(job.read_bytes()[:200])
    assert "00000.npz is damaged" in reproduce("two-state", "--out", tmp_path, **TWO_STATE)[2]
