import copy
import pickle
import re

import pytest

import fta
import fta_streaming
from fta import step_rules
from fta_streaming import river, sklearn

PUBLIC = fta, step_rules, fta_streaming, river, sklearn
LEARNERS = [
    lambda: fta_streaming.Regressor(projections=2, rule=step_rules.substeps(3)),
    lambda: fta_streaming.TDPredictor(lam=0.5),
    fta_streaming.AutoRegressor,
    fta_streaming.AutoClassifier,
    river.FTARegressor,
    river.AutoRegressor,
    river.AutoClassifier,
]


def private_names(model):
    """Protocol 0 writes each class or function as its module and its name, on two lines."""
    named = re.findall(r"c(fta[\w.]*)\n([\w.]+)\n", pickle.dumps(model, 0).decode("latin-1"))
    assert named
    return [name for _, name in named if not any(hasattr(module, name) for module in PUBLIC)]


def run(learner, examples):
    made = []
    for x, y in examples:
        learner.learn(x, y // 20, *([0.9, x] if isinstance(learner, fta_streaming.TDPredictor) else []))
        made.append(learner.predict(x))
    return made


@pytest.mark.parametrize("make", LEARNERS)
def test_a_pickle_names_only_public_classes_and_continues(make, examples, saved):
    learner = make()
    run(learner, examples[:10])
    learner.note = "a user's own attribute"
    assert private_names(learner) == []
    copies = pickle.loads(pickle.dumps(learner)), copy.deepcopy(learner)
    expected = run(learner, examples[35:50])
    for each in copies:
        assert run(each, examples[35:50]) == expected
        assert (saved(each), each.note) == (saved(learner), learner.note)


def test_so_do_the_wrappers():
    models = [
        kind().fit([[0.0], [1.0]], [0, 1])
        for kind in (sklearn.AutoRegressor, sklearn.AutoClassifier, sklearn.FTAFeatures)
    ]
    assert [private_names(model) for model in (*models, river.FTAFeatures())] == [[]] * 4
