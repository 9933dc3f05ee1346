import itertools
import json
import pickle
import sys

import numpy as np
import pytest

from fta import Tiling, step_rules
from fta_streaming import Regressor, TDPredictor


def run(learner, examples):
    made = []
    for (x, y), (x_next, _) in itertools.pairwise(examples):
        made.append(learner.predict(x))
        learner.learn(x, y, *([0.9, x_next] if isinstance(learner, TDPredictor) else []), importance=y / 30)
    return np.array(made).tobytes()


@pytest.fixture
def path(tmp_path):
    learner = Regressor(Tiling(-1, 1, 2), projections=1)
    learner.learn({"a": 1}, 2)
    learner.learn({"a": 2}, 3)
    learner.save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, header=None, **arrays):
    with np.load(path) as file:
        old = dict(file)
    text = json.dumps(json.loads(old["header"].item()) | (header or {}))
    with path.open("wb") as file:
        np.savez(file, **old | {"header": np.bytes_(text)} | arrays)


@pytest.mark.parametrize("stop", [0, 30])
@pytest.mark.parametrize("kind", [Regressor, TDPredictor])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"projections": 6, "seed": 3, "alpha": 1 / 3, "rule": step_rules.normalized(0.1)},
        {"tiling": (Tiling(-1, 1, 49), Tiling.from_width(-2, 2, 0.3, 0.07)), "rule": step_rules.substeps(3)},
        {"tiling": Tiling([-1, -np.pi], [1 / 3, 2], 7), "projections": 2, "standardize": False},
    ],
    ids=["default", "projected", "several", "per-unit"],
)
def test_continuing_gives_the_bits_of_an_unbroken_run(examples, saved, tmp_path, settings, kind, stop):
    unbroken = kind(**settings)
    run(unbroken, examples[:stop])
    unbroken.save(tmp_path / "model")
    loaded = kind.load(str(tmp_path / "model"))
    assert repr(loaded) == repr(unbroken)
    assert run(loaded, examples[stop:]) == run(unbroken, examples[stop:])
    assert saved(loaded) == saved(unbroken)


def test_another_process_continues_with_the_same_bits(path, python, monkeypatch):
    monkeypatch.setenv("FTA_KERNELS", "0")  # It would spend seconds on compiling.
    source = """
        import sys, fta_streaming
        learner = fta_streaming.Regressor.load(sys.argv[1])
        learner.learn({"c": 1, "b": 2, "a": 3}, 9)
        learner.learn({"c": 3, "b": 0, "a": 4}, 7)
        print(learner.predict({"b": 1.5, "a": 2}).hex())
    """
    learner = Regressor.load(path)
    learner.learn({"c": 1, "b": 2, "a": 3}, 9)
    learner.learn({"c": 3, "b": 0, "a": 4}, 7)
    assert python(source, path, PYTHONHASHSEED="1").strip() == learner.predict({"b": 1.5, "a": 2}).hex()


def test_a_rule_of_your_own_is_passed_again(examples, path):
    def halved(a, q):
        return a / (2 + q)

    learner = Regressor(rule=halved)
    run(learner, examples[:10])
    learner.save(path)
    with pytest.raises(ValueError, match="rule of your own"):
        Regressor.load(path)
    assert run(Regressor.load(path, rule=halved), examples[10:]) == run(learner, examples[10:])


def test_the_file_is_plain_arrays_with_a_format_version(path):
    with np.load(path, allow_pickle=False) as file:
        assert json.loads(file["header"].item())["format"] == 4
        shapes = {name: array.shape for name, array in file.items()}
        assert shapes == {
            "header": (),
            "weights": (3,),
            "moments": (1,),
            "directions": (1, 1),
            "target": (1,),
            "offset": (2,),
        }
        assert file["moments"][["count", "mean", "deviation"]].item() == pytest.approx((2, 1.5, 0.5))
    assert [each.name for each in path.parent.iterdir()] == ["model"]


def test_a_newer_format_is_refused(path):
    rewrite(path, {"format": 5})
    with pytest.raises(ValueError, match=r"has format 5.*Upgrade"):
        Regressor.load(path)


def test_the_other_kind_is_refused(path):
    with pytest.raises(ValueError, match="saved by Regressor, not by TDPredictor"):
        TDPredictor.load(path)


@pytest.mark.parametrize(
    "change",
    [
        {"weights": np.zeros(4)},
        {"weights": np.full(3, np.nan)},
        {"weights": np.array([0.0, 0.0, 0.0], object)},
        {"header": {"keys": ["a", "b"]}},
        {"header": {"rule": "math"}},
        {"header": {"format": "one"}},
    ],
)
def test_an_inconsistent_file_is_refused(path, change):
    rewrite(path, **change)
    with pytest.raises(ValueError, match="model is damaged"):
        Regressor.load(path)


def test_a_pickle_or_a_cut_file_is_refused(path):
    whole = path.read_bytes()
    for content in (pickle.dumps(Regressor()), b"", whole[: len(whole) // 2], whole[:-1]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="model is damaged"):
            Regressor.load(path)


def test_a_wrong_byte_is_refused_or_harmless(path):
    whole, expected, messages = path.read_bytes(), Regressor.load(path).predict({"a": 1.7}), []
    for place in range(0, len(whole), 11):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        try:
            assert Regressor.load(path).predict({"a": 1.7}) == expected
        except ValueError as error:
            messages.append(str(error))
    assert messages
    assert all("model is damaged" in message for message in messages)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_save_that_fails_leaves_the_old_file(path, python):
    source = """
        import resource, sys, fta_streaming
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))
        try:
            fta_streaming.Regressor(projections=100).save(sys.argv[1])
        except OSError:
            print("failed")
    """
    before = path.read_bytes()
    assert python(source, path) == "failed\n"
    assert path.read_bytes() == before
    assert [each.name for each in path.parent.iterdir()] == ["model"]


def test_kills_during_a_save_leave_the_old_file_and_at_most_one_draft(path, python):
    source = """
        import os, sys, fta_streaming
        os.fsync = lambda _: os._exit(0)  # The process ends with the draft written, and cleans nothing up.
        fta_streaming.AutoRegressor().save(sys.argv[1])
    """
    before = path.read_bytes()
    for _ in range(2):
        python(source, path)
    assert path.read_bytes() == before
    assert len([each for each in path.parent.rglob("*") if each.is_file()]) == 2
    Regressor().save(path)
    assert [each.name for each in path.parent.iterdir()] == ["model"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no folder .*absent"):
        Regressor().save(tmp_path / "absent" / "model")
