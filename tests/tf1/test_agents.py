"""Real checkpoints of every kind of agent, against the outputs that the authors' program gave on TensorFlow 1.13.1."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fta_conformance
import fta_tf1
from fta_tf1._load import import_target
from fta_tf1._port import main

DATA = Path(__file__).parent / "data"
REFUSED = "modelddpg_tanh"
RUNS = sorted(folder.name for folder in (DATA / "agents").iterdir() if folder.name != REFUSED)

pytestmark = pytest.mark.filterwarnings("ignore:.*(has no effect|not part of the network|drawn again):UserWarning")


def test_every_recording_is_there():
    assert len(RUNS) == 21


@pytest.mark.parametrize("name", RUNS)
def test_every_scope_gives_the_recorded_outputs(recording, name):
    run = recording(name)
    for scope in None, *run.outputs:
        run.check(run.load("numpy", scope), "numpy", scope)


@pytest.mark.parametrize("to", ["torch", "keras", "flax"])
@pytest.mark.parametrize("name", RUNS)
def test_every_framework_gives_the_recorded_outputs(recording, name, to):
    run = recording(name)
    for scope in run.outputs:
        if not scope.startswith("target_"):
            run.check(run.load(to, scope), to, scope)


PORTED = [("fta_pre_clip", None), ("rbf", None), ("fta_individual", None)]
PORTED += [("ddpg_fta_several", None), ("ddpg_fta_several", "TCDDPG")]


@pytest.mark.parametrize(("name", "scope"), PORTED)
def test_the_command_writes_a_file_that_gives_the_recorded_outputs(recording, tmp_path, name, scope):
    run, out = recording(name), tmp_path / "network"
    options = ["--to", "torch", "--out", str(out), "--action-bound", "2", *(["--scope", scope] if scope else [])]
    assert main([str(run.path), "--params", str(run.path / "Params.json"), *options]) == 0
    run.check(fta_tf1.restore(out, to="torch"), "torch", scope)


@pytest.mark.parametrize("to", ["keras", "flax"])
@pytest.mark.parametrize(("name", "scope"), PORTED)
def test_the_other_formats_give_the_recorded_outputs(recording, tmp_path, name, scope, to):
    """Without the command's own check, for which JAX would compile every operation by itself."""
    run, out = recording(name), tmp_path / f"network.{to}"
    out.write_bytes(import_target(to).serialize(run.load(to, scope), run.load("numpy", scope).network))
    run.check(fta_tf1.restore(out, to=to), to, scope)


@pytest.mark.parametrize("name", ["dqn", "tcnn_mountaincar", "rbf", "ddpg", "ddpg_fta_sparseactor"])
def test_the_scopes_stand_in_for_a_missing_name(recording, name):
    run = recording(name)
    run.check(run.load("numpy", name=None), "numpy")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dqn_statescale", "statescale=4.0 .*Divide the states"),
        ("dqn_statebounded", r"stateBounded=True .*\(observation - low\) / \(high - low\)"),
        ("rbf_extra_strength", "extra_strength=True has no effect with RBF"),
        ("tcnn_several", "drawn again with seed=5. Check that it is this run's"),
    ],
)
def test_what_the_network_leaves_to_the_user_gives_a_warning(recording, name, message):
    with pytest.warns(UserWarning, match=message):
        recording(name).load("numpy")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (REFUSED, {}, "'ModelDDPG-ValueHC' is none of the authors' agents that can be loaded"),
        ("dqn", {"name": "DuelingDQN"}, "none of the authors' agents"),
        ("fta_pre_relu", {"extra_strength": True}, "extra_strength is not supported"),
        ("fta_both_layers", {"name": "DQN"}, "dense_1 has 160 inputs, which does not fit name='DQN'"),
        ("tcnn_mountaincar", {"n_tiles": 5}, "n_tiles=20 would fit"),
        ("tcnn_mountaincar", {"n_tiles": 7, "stateDim": None}, r"would fit at \[1, 2, 4, .*40\]: give stateDim"),
        ("ddpg_fta_sparseactor", {"sparseactor": 0}, "sparseactor=0 puts no tiling"),
        ("fta_several", {"seed": None}, ".meta file beside the checkpoint, or add its seed.*drawn_bounds"),
        ("fta_several", {"seed": -1}, "seed=-1"),
    ],
)
def test_settings_that_do_not_fit(recording, name, change, message):
    with pytest.raises(ValueError, match=message):
        recording(name).load("numpy", **change)


def test_drawn_bounds_in_the_settings_come_before_the_seed(recording):
    run = recording("fta_several")
    run.check(run.load("numpy", seed=0, drawn_bounds=run.expected["drawn_bounds"]["TCDQN"]), "numpy")


def test_the_action_bound_can_be_given_for_each_action(recording, save_variables, evaluate):
    run = recording("ddpg")
    with pytest.raises(ValueError, match=r"no \.meta file gives it.*action_bound= or --action-bound"):
        fta_tf1.load(run.path, run.params, to="numpy")
    actor = {name: value for name, value in fta_tf1.read_variables(run.path).items() if name.startswith("actor/")}
    prefix = save_variables({name: np.repeat(x, 2, -1) if "dense_2" in name else x for name, x in actor.items()})
    with pytest.raises(ValueError, match="one for each of 2 actions"):
        fta_tf1.load(prefix, run.params, to="numpy", action_bound=[1, 2, 3])
    for to in "numpy", "torch", "keras", "flax":
        network = fta_tf1.load(prefix, run.params | {"actionBound": [2.0, 0.5]}, to=to)
        expected = np.multiply(run.outputs["actor"], [1, 0.25])
        np.testing.assert_allclose(evaluate(network, to, run.expected["states"]), expected, atol=1e-5)


def test_a_critic_with_fta_in_both_layers(recording, save_variables):
    """The recorded network with FTA in both layers, given an action that adds 1 to every unit of the second."""
    run = recording("fta_both_layers")
    variables = fta_tf1.read_variables(run.path)
    critic = {name.replace("DQN", "DDPG"): x for name, x in variables.items() if name.endswith(("kernel", "bias"))}
    critic["TCDDPG/dense_1/kernel"] = np.pad(critic["TCDDPG/dense_1/kernel"], ((0, 1), (0, 0)), constant_values=1)
    critic["TCDDPG/dense_1/bias"] -= 0.25
    network = fta_tf1.load(save_variables(critic), run.params | {"name": "TCDDPG", "actionDim": 1}, to="numpy")
    np.testing.assert_allclose(network(run.expected["states"], np.full((16, 1), 0.25)), run.outputs["TCDQN"], atol=1e-4)


class TestTheMetaFile:
    @pytest.fixture
    def run(self, recording, tmp_path):
        run = recording("ddpg_fta_several")
        run.path = shutil.copytree(run.path, tmp_path / "run", copy_function=shutil.copyfile)
        (run.path / "model.meta").write_bytes(gzip.decompress((DATA / "ddpg_fta_several.meta.gz").read_bytes()))
        return run

    def test_gives_each_scopes_bounds_whatever_the_seed(self, run):
        for scope in run.outputs:
            run.check(fta_tf1.load(run.path, run.params | {"seed": 0}, to="numpy", scope=scope), "numpy", scope)

    def test_needs_no_settings(self, run):
        for scope in run.outputs:
            run.check(fta_tf1.load(run.path, to="numpy", scope=scope), "numpy", scope)

    def test_runs_as_it_did_on_tensorflow_1(self, run):
        with pytest.raises(ValueError, match=r"(?s)not plain.*'actor/mul' \(None, 1\).*'TCDDPG/dense_2/BiasAdd'"):
            fta_tf1.original(run.path)
        run.check(fta_tf1.original(run.path, outputs="actor/mul"), "numpy", "actor")
        critic = fta_tf1.original(
            run.path, inputs=["TCDDPG/Placeholder", "actor/mul"], outputs="TCDDPG/dense_2/BiasAdd"
        )
        run.check(critic, "numpy", "TCDDPG")

    @pytest.mark.parametrize("change", [{"drawn_bounds": [1.0, 1.0, 1.0]}, {"actionBound": 3.0}, {"sparseactor": 0}])
    def test_refuses_what_it_contradicts(self, run, change):
        (key,) = change
        with pytest.raises(ValueError, match=f"have {key}=.* but the graph in .*model.meta has {key}="):
            fta_tf1.load(run.path, run.params | change, to="numpy")

    def test_refuses_another_action_bound(self, run):
        with pytest.raises(ValueError, match=r"have actionBound=1, but .* has actionBound=\[2.0\]"):
            fta_tf1.load(run.path, run.params, to="numpy", action_bound=1)

    def test_shows_settings_from_another_run(self, run):
        with pytest.raises(ValueError, match=r"fta_input_max=\[0.5, 2.0\] cannot give"):
            run.load("numpy", fta_input_max=[0.5, 2.0])

    @pytest.mark.parametrize("content", [b"", json.dumps({"not": "a graph"}).encode(), None])
    def test_is_refused_when_damaged(self, run, content, tmp_path, capsys):
        meta = run.path / "model.meta"
        meta.write_bytes(meta.read_bytes()[:50_000] if content is None else content)
        with pytest.raises(ValueError, match=r"model\.meta is damaged"):
            run.load("numpy")
        options = ["--params", run.path / "Params.json", "--action-bound", 7, "--to", "torch", "--out", tmp_path / "q"]
        assert (main([str(each) for each in (run.path, *options)]), (tmp_path / "q").exists()) == (1, False)
        assert "model.meta is damaged" in capsys.readouterr().err

    def test_gives_the_loaded_networks_gradients(self, run):
        actor, (states,) = fta_tf1.load(run.path, to="torch"), run.inputs("actor")
        result = fta_conformance.compare(fta_tf1.original(run.path, outputs="actor/mul"), actor, states)
        assert (result.passed, "gradients agree" in str(result)) == (True, True), result
