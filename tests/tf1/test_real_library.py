"""The stand-ins and `original`, held to what the real TensorFlow 1.15, Keras 2.2.4 and Gym 0.15.7 gave.

The ordinary tests use data/real.tar.xz. `make tf1` records it afresh.
"""

import json
import re
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import fta_tf1
from fta_tf1._run.old_gym import registration

NETWORKS = ["contrib", "slim", "text", "lstm", "branching", "tanh", "one_row", "two_heads", "dqn", "radial", "keras"]
ARGUMENTS = {
    "slim": {"feed": {"training": False}},
    "branching": {"feed": {"training": False}, "outputs": "y"},
    "two_heads": {"outputs": "policy:0"},
}
SAME_MEANING = [("channels_last", None), ("normal", "truncated_normal"), (False, None)]
"""Defaults that are now spelled another way."""


@pytest.fixture(scope="module")
def behaviour(real, tmp_path_factory):
    """What program/behaviour.py wrote on the real libraries, and what it writes on the stand-ins."""
    folder, program = tmp_path_factory.mktemp("behaviour"), Path(__file__).parent / "program" / "behaviour.py"
    subprocess.run([Path(sysconfig.get_path("scripts"), "fta-run-tf1"), program], cwd=folder, check=True)
    return [json.loads((each / "behaviour.json").read_bytes()) for each in (real, folder)]


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, each in items for key, leaf in leaves(each, f"{path}/{name}").items()}


@pytest.mark.parametrize("library", ["tf", "tf.keras", "keras"])
def test_defaults(behaviour, library):
    expected, found = (leaves(each[library]["defaults"]) for each in behaviour)
    shared = {key: (expected[key], found[key]) for key in expected.keys() & found.keys()}
    assert len(shared) > 300
    assert {key: pair for key, pair in shared.items() if pair[0] != pair[1] and pair not in SAME_MEANING} == {}


@pytest.mark.parametrize(
    ("library", "subject"),
    [
        *((library, subject) for library in ("tf.keras", "keras") for subject in ("layers", "losses", "optimizers")),
        ("tf", "mnist"),
        ("gym", "episodes"),
    ],
)
def test_names_and_outputs(behaviour, library, subject):
    expected, found = (leaves(each[library][subject]) for each in behaviour)
    # An optimizer's changes are given in thousandths, and each is a difference of float32 weights.
    rounding = 1e-3 if subject in ("losses", "optimizers") else 1e-6
    assert found == {key: pytest.approx(x, 1e-5, rounding) if type(x) is float else x for key, x in expected.items()}


@pytest.mark.parametrize("library", ["tf.keras", "keras"])
def test_initializers(behaviour, library):
    expected, found = (leaves(each[library]["initializers"]) for each in behaviour)
    assert found == pytest.approx(expected, rel=0.025)  # Five standard errors of the spread of 40,000 values.


def test_limits_and_thresholds(behaviour):
    expected, found = (each["gym"]["specs"] for each in behaviour)
    shared = expected.keys() & found.keys()
    assert {"FrozenLake-v0", "Hopper-v2", "LunarLander-v2"} <= shared
    assert {id: found[id] for id in shared} == {id: expected[id] for id in shared}
    games = [id for id in expected if id.startswith(("Pong", "SpaceInvaders"))]  # Only ale-py would register them.
    assert len(games) == 24
    assert [registration.atari_limit(id) for id in games] == [expected[id][0] for id in games]


def arrays_in(file):
    with np.load(file) as arrays:
        return dict(arrays)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_program_makes_the_same_variables_outputs_and_gradients(real, zoo, name):
    # The separate Keras kept further variables for its optimizer, and to correct the bias of a batch norm's averages.
    others = re.compile("SGD|Variable|biased|local_step")
    expected, found = (
        {key: x.shape for key, x in fta_tf1.read_variables(each / name).items() if not others.search(key)}
        for each in (real, zoo)
    )
    assert found == expected
    for file in "recorded.npz", "gradients.npz":
        expected, found = (arrays_in(each / name / file) for each in (real, zoo))
        assert found.keys() == expected.keys()
        assert_close(found.values(), expected.values())


def assert_close(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * max(1, np.abs(theirs).max()))


@pytest.mark.parametrize("written_by", ["real", "zoo"])
@pytest.mark.parametrize("name", NETWORKS)
def test_original_gives_the_outputs_and_gradients_that_the_program_gave(saved, request, written_by, name):
    path, inputs, output = saved(name, request.getfixturevalue(written_by))
    network, expected = fta_tf1.original(path, **ARGUMENTS.get(name, {})), arrays_in(path / "gradients.npz")
    assert_close([network(*inputs)], [output])
    variables = [key for key in network.list_variables() if "moving_" not in key]
    found = dict(zip([*network.input_names, *variables], network.gradients(inputs, [output], variables), strict=True))
    assert found.keys() >= {key for key in expected if "moving_" not in key}
    assert_close(found.values(), [expected.get(key, 0 * x) for key, x in found.items()])


def test_a_frozen_keras_layer_and_a_batch_norms_averages_are_not_trainable(saved):
    variables = fta_tf1.original(saved("keras")[0]).list_variables()
    trainable = {name for name, (_, is_trained) in variables.items() if is_trained}
    assert trainable == {"batch_normalization_1/beta", "batch_normalization_1/gamma", "dense_2/bias", "dense_2/kernel"}


def test_tensorflow_and_pytorch_together_print_nothing(zoo):
    # On a processor with AVX-512, a bare `import tensorflow` announces oneDNN before it reads its log level.
    notices = "oneDNN custom operations are on", "before absl::InitializeLog() is called"
    assert [line for line in (zoo / "stderr").read_text().splitlines() if not any(n in line for n in notices)] == []
