"""The results folders of earlier releases give their reports again, and run the jobs that they lack."""

import shutil

import pandas as pd
import pytest

from fta_experiments._reproduce import main
from fta_experiments._runner.store import Store
from tests.released import samples
from tests.released.test_released_files import SECOND, THIRD

STEP_SIZES = "streaming-step-sizes streams={} alphas=0.01,1 steps=100 timed=20 projections=0 seeds={}"
GROUPS = "streaming streams=sample steps=100"


def reproduce(command, folder):
    name, *settings = command.split()
    return main([name, "--jobs=1", "--out", str(folder), *(f"--set={each}" for each in settings)])


def assert_has_the_rows(folder, released):
    """Later releases may add jobs and columns."""
    released, today = released.drop(columns="job").dropna(axis=1, how="all"), pd.read_csv(folder / "results.csv")
    rows = {tuple(row) for row in today[released.columns].astype(released.dtypes).astype(str).to_numpy().tolist()}
    assert len(released) > 0
    assert [row for row in released.astype(str).to_numpy().tolist() if tuple(row) not in rows] == []


def copied(study, tmp_path, release=SECOND):
    folder = shutil.copytree(release / "studies" / study, tmp_path / study)
    return folder, pd.read_csv(folder / "results.csv")


@pytest.mark.parametrize("study", ["optimizer", "streaming-rl", "traces"])
def test_a_folder_gives_its_results_again(study, tmp_path):
    folder, released = copied(study, tmp_path)
    (folder / "results.csv").unlink()
    assert reproduce(samples.STUDIES[study], folder) == 0
    assert_has_the_rows(folder, released)


@pytest.mark.parametrize("study", samples.LATER_STUDIES)
def test_a_folder_of_the_third_release_gives_its_results_again(study, tmp_path):
    folder, released = copied(study, tmp_path, THIRD)
    (folder / "results.csv").unlink()
    assert reproduce(samples.LATER_STUDIES[study], folder) == 0
    assert_has_the_rows(folder, released)


def test_jobs_of_two_releases_are_not_mixed_without_a_word(tmp_path, capsys):
    folder, released = copied("optimizer", tmp_path)
    (folder / "jobs" / "00000.npz").unlink()
    assert reproduce(samples.STUDIES["optimizer"], folder) == 0
    assert len(pd.read_csv(folder / "results.csv")) == len(released)
    assert "Jobs run by fuzzy-tiling 0.1.0: 1 of 2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("study", "command"),
    [("streaming-groups", GROUPS), ("streaming-step-sizes", STEP_SIZES.format("walk,diabetes", 1))],
)
def test_a_folder_of_streaming_goes_to_its_study(study, command, tmp_path):
    folder, released = copied(study, tmp_path)
    assert reproduce(command, folder) == 0
    assert_has_the_rows(folder, released)


def test_a_folder_of_both_streaming_studies_is_split_even_after_a_kill(tmp_path, monkeypatch):
    folder, released = copied("streaming-both", tmp_path)
    save = Store.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Store, "save", save_and_stop)
        assert reproduce(GROUPS, folder) == 130
    assert reproduce(GROUPS, folder) == 0
    assert reproduce(STEP_SIZES.format("diabetes", 5), folder / "step-sizes") == 0
    assert_has_the_rows(folder, released[released["group"].notna()])
    assert_has_the_rows(folder / "step-sizes", released[released["group"].isna()])
