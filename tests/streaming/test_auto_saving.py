import enum
import json
from pathlib import Path

import numpy as np
import pytest

from fta_streaming import AutoClassifier, AutoRegressor, Regressor
from tests.streaming import old_inputs


@pytest.mark.parametrize("stop", [0, 2, 35])
@pytest.mark.parametrize(("kind", "target"), [(AutoRegressor, 1), (AutoClassifier, 2)])
def test_continuing_gives_the_bits_of_an_unbroken_run(kind, target, stop, mixed, saved, tmp_path):
    def run(learner, examples):
        return learner.learn_many([each[0] for each in examples], [each[target] for each in examples]).tolist()

    unbroken = kind(max_inputs=6, seed=4)
    run(unbroken, mixed[:stop])
    unbroken.save(tmp_path / "model")
    loaded = kind.load(tmp_path / "model")
    assert repr(loaded) == repr(unbroken)
    assert run(loaded, mixed[stop:]) == run(unbroken, mixed[stop:])
    assert saved(loaded) == saved(unbroken)


def test_labels_keep_their_types(tmp_path):
    learner = AutoClassifier()
    for label in (np.str_("1"), np.int64(2), np.float32(2.5), np.True_, ("a", (np.int8(1), None))):
        learner.learn([0], label)
    learner.save(tmp_path / "model")
    assert repr(AutoClassifier.load(tmp_path / "model").classes) == "('1', 2, 2.5, True, ('a', (1, None)))"


def test_a_label_that_no_file_can_hold_is_named(tmp_path):
    learner = AutoClassifier()
    learner.learn([0], enum.IntEnum("Level", "LOW").LOW)
    with pytest.raises(TypeError, match=r"not <Level\.LOW: 1>\. Pickle"):
        learner.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_another_kind_is_refused(tmp_path):
    AutoRegressor().save(tmp_path / "model")
    with pytest.raises(ValueError, match="saved by AutoRegressor, not by Regressor"):
        Regressor.load(tmp_path / "model")


@pytest.mark.parametrize(
    "change", [{"keys": ["a"]}, {"keys": ["a", "a"]}, {"classes": [1]}, {"classes": [1, 1]}, {"columns": 3}]
)
def test_a_header_that_does_not_fit_the_arrays_is_refused(change, tmp_path):
    learner, path = AutoClassifier(), tmp_path / "model.npz"
    learner.learn_many([{"a": 1, "b": 2}] * 2, [1, 2])
    learner.save(path)
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    np.savez(path, **arrays | {"header": np.bytes_(json.dumps(json.loads(arrays["header"].item()) | change))})
    with pytest.raises(ValueError, match="is damaged"):
        AutoClassifier.load(path)


def test_a_released_file_reads_constant_inputs_and_text_as_it_did(tmp_path):
    file = Path(__file__).parent / "data" / "never-varied-0.1.0.npz"
    expected = json.loads(file.with_suffix(".json").read_bytes())
    AutoClassifier.load(file).save(tmp_path / "again")
    for learner in map(AutoClassifier.load, (file, tmp_path / "again")):
        assert [learner.predict_proba(x)[True] for x in old_inputs.QUERIES] == pytest.approx(expected, rel=1e-9)
    assert old_inputs.learn(learner).predict({"x": 2.0, "one": 1, "zero": 0, "was": 1e13, "text": "3"}) is True
