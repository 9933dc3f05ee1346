"""`load` and `fta-port` on checkpoints that have their .meta file."""

import json

import numpy as np
import pytest

import fta_tf1
from fta_tf1._port import main

RIGHT = {"name": "TCDQN", "n_tiles": 10, "fta_input_max": 2.0, "fta_eta": 0.4}
NAMES = {"dense": "fc1", "dense_1": "fc2", "dense_2": "fc3", "kernel": "w", "bias": "b"}


@pytest.mark.parametrize(
    ("name", "params", "names"),
    [
        ("dqn", None, None),
        ("dqn", RIGHT, None),
        ("dqn", {"name": "TCDQN"}, None),
        ("clipped", None, None),
        ("clipped", {"fta_input_max": 1.7, "actfunctypeFTA": "clip", "fta_eta": 0}, None),
        ("radial", None, None),
        ("fork", RIGHT, None),
        ("tanh", None, NAMES),
        ("tanh", {"name": "DQN"}, NAMES),
        ("one_row", None, NAMES),
    ],
)
def test_the_graph_supplies_what_the_settings_leave_out(saved, name, params, names):
    path, (x,), expected = saved(name)
    np.testing.assert_allclose(fta_tf1.load(path, params, to="numpy", names=names)(x), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("dqn", RIGHT | {"fta_eta": 0.399}, "have fta_eta=0.399, but .* has fta_eta=0.4"),
        ("dqn", RIGHT | {"fta_input_min": 0}, "have fta_input_min=0, but .* has fta_input_min=-2.0"),
        ("dqn", RIGHT | {"n_tiles": 5, "n_tilings": 2}, "n_tiles=5, n_tilings=2, but .* has n_tiles=10, n_tilings=1"),
        ("dqn", RIGHT | {"actfunctypeFTA": "tanh"}, "'tanh', but .* has actfunctypeFTA='linear'"),
        ("dqn", {"name": "RBFTCDQN"}, "name='RBFTCDQN', but .* has FTA"),
        ("dqn", {"name": "DQN"}, "name='DQN', but .* has FTA"),
        ("tanh", {"name": "DQN", "usetanh": 0}, "usetanh=0, but .* has usetanh=True"),
        ("elu", {"name": "DQN"}, "do not give the network in .* before 'fc2'"),
        ("fork", RIGHT | {"fta_eta": 0.39}, "do not give the network in .* before 'TCDQN/dense_2'"),
        ("fork", None, "not built as the authors', so give its settings"),
    ],
)
def test_settings_that_the_graph_contradicts_are_refused(saved, name, params, message):
    with pytest.raises(ValueError, match=message):
        fta_tf1.load(saved(name)[0], params, to="numpy", names=NAMES if name in ("tanh", "elu") else None)


def test_the_command_refuses_half_the_bound_and_needs_no_settings(saved, tmp_path, capsys, evaluate):
    (path, (x,), expected), out = saved("dqn"), tmp_path / "q"
    (params := tmp_path / "Params.json").write_text(json.dumps(RIGHT | {"fta_input_max": 1.0, "fta_eta": 0.2}))
    command = [str(path), "--to", "torch", "--out", str(out)]
    assert (main([*command, "--params", str(params)]), out.exists()) == (1, False)
    error = capsys.readouterr().err
    assert ("fta_input_max=1.0, fta_eta=0.2" in error, "fta_input_max=2.0, fta_eta=0.4" in error) == (True, True)
    assert main(command) == 0
    assert "Largest difference from 'TCDQN/dense_2/BiasAdd' in the saved graph" in capsys.readouterr().out
    np.testing.assert_allclose(evaluate(fta_tf1.restore(out, to="torch"), "torch", x), expected, atol=1e-5)


def test_without_the_graph_settings_are_needed_and_not_checked(acrobot, params_file, tmp_path, capsys):
    command = [str(acrobot), "--to", "torch", "--out", str(tmp_path / "q")]
    assert main(command) == 1
    assert "no model.meta beside them" in capsys.readouterr().err
    assert main([*command, "--params", str(params_file)]) == 0
    assert "The tiling and activations were not checked" in capsys.readouterr().out
