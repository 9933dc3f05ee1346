"""`fta-sweep`: the authors' numbering, settings and file names."""

import itertools
import json
import os
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import fta_tf1
from fta import Tiling
from fta_experiments import Network
from fta_experiments._control.layers import forward, initial
from fta_experiments._sweep import agents, main, results
from fta_experiments._sweep.agents import plan
from fta_experiments._sweep.file import Sweep

SHARED = {"warmUpSteps": 20, "bufferSize": 500, "batchSize": 8, "evalEverySteps": 50, "numEvalEpisodes": 1}
FOREVER = "own_tasks:Forever-v0"


def content(agent="DQN", environment="CartPole-v1", **swept):
    top = {"environment_names": [environment], "agent_names": [agent], "nruns": 2, "maxTotalSamples": 200, **SHARED}
    return top | {agent: {"sweeps": {key: [value] for key, value in ({"n_h1": 4, "n_h2": 3} | swept).items()}}}


@pytest.fixture
def saved(tmp_path):
    def save(sweep):
        path = tmp_path / "sweep.json"
        path.write_bytes(sweep if isinstance(sweep, bytes) else json.dumps(sweep).encode())
        return path

    return save


@pytest.fixture
def command(saved, tmp_path, capsys):
    def run(sweep, *arguments, status=0):
        path = sweep if isinstance(sweep, Path) else saved(sweep)
        assert main([str(path), *map(str, arguments), "--jobs", "1", "--out", str(tmp_path / "out")]) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def authors():
    if "FTA_SWEEP_DIR" not in os.environ:
        pytest.skip("FTA_SWEEP_DIR does not name the folder of the authors' sweep files")
    return Path(os.environ["FTA_SWEEP_DIR"])


def test_jobs_go_by_environment_agent_run_and_sorted_keys(command):
    sweep = {"environment_names": ["A", "B"], "agent_names": ["X", "Y", "X"], "nruns": 2}
    sweep |= {"X": {"sweeps": {"b": [1, 2, 3], "c": [0], "a": [0.5, "u"]}}, "Y": {"sweeps": {}}}
    settings = {"X": [f" a={a} b={b}" for b in (1, 2, 3) for a in (0.5, '"u"')], "Y": [""]}
    expected = [
        f"{environment} {agent} setting={number} run={run}{words}"
        for environment, agent, run in itertools.product("AB", "XYX", range(2))
        for number, words in enumerate(settings[agent])
    ]
    assert command(sweep, "--list").out.splitlines() == [f"{index} {line}" for index, line in enumerate(expected)]
    assert command(sweep, 13, "--list").out == "13 A Y setting=0 run=1\n"


def test_a_swept_value_beats_the_agents_then_the_environments_then_the_top_levels(saved):
    sweep = content(batchSize=2) | {"CartPole-v1": {"batchSize": 4, "bufferSize": 40, "warmUpSteps": 41}}
    sweep["DQN"] |= {"batchSize": 3, "bufferSize": 30}
    training = plan(Sweep(saved(sweep)).job(0), None).training
    assert (training.batch, training.buffer, training.warm_up, training.eval_every) == (2, 30, 41, 50)


@pytest.mark.parametrize(("given", "limit"), [(0, 500), (100, 500), (700, 700)])
def test_the_longer_episode_limit_counts(saved, given, limit):
    sweep = content() | {"CartPole-v1": {"EpisodeSamples": given}}
    assert plan(Sweep(saved(sweep)).job(0), None).training.episode_limit == limit


def test_each_agent_gets_its_network(saved):
    def planned(agent, environment="MountainCar-v0", **swept):
        return plan(Sweep(saved(content(agent, environment, **swept))).job(1), None)

    assert planned("DQN", usetanh=1).design.activations == ("tanh", "tanh")
    assert (planned("DQNSpReg-L1", reg=0.5).design.l1, planned("DQNSpReg-L2", reg=0.25).design.l2) == (0.5, 0.25)
    assert planned("TCDQN").design.tilings == ((), (Tiling(-1, 1, 20),))
    bins = planned("TCNN", fta_eta=0.0, n_tiles=5).design.input_bins
    assert (*bins.low, *bins.high, bins.tiles, *bins.eta) == pytest.approx((-1.2, -0.07, 0.6, 0.07, 5, 0, 0))
    for agent, target in (("TCDDPG", True), ("NoTargetTCDDPG", False)):
        given = planned(agent, "Pendulum-v1", sparseactor=int(target)).new_agent.keywords
        assert (given["target"], given["seed"], given["critic"].activations[1]) == (target, 1, "fta")
        assert given["actor"].activations[1] == ("fta" if target else "relu")


@pytest.mark.filterwarnings("ignore:.*has no effect")
@pytest.mark.parametrize(
    ("agent", "swept"),
    [
        *(("TCDQN", {"actfunctypeFTA": name}) for name in ("linear", "tanh", "relu", "sigmoid", "clip", "sin")),
        ("RBFTCDQN", {"fta_eta": 0.7}),
        ("TCDQN", {"n_tilings": 2, "fta_input_max": [0.25, 0.5, 2]}),
        ("TCDQN", {"n_tilings": 3, "fta_input_max": [0.25, 0.5, 2], "individual_tiling": True}),
    ],
    ids=str,
)
def test_tiling_settings_mean_what_they_do_in_the_authors_class(saved, agent, swept):
    swept = {"fta_input_max": 0.25, "n_tiles": 4, "outofbound_reg": 0.5} | swept
    design = plan(Sweep(saved(content(agent, **swept))).job(1), None).design
    rng, shapes = np.random.default_rng(0), jax.eval_shape(lambda: initial(design, jax.random.key(0), 4, 2))
    layers = [
        jax.tree.map(lambda each, size=size: rng.uniform(-size, size, each.shape).astype(np.float32), layer)
        for layer, size in zip(shapes, (1, 1, 0.003), strict=True)
    ]
    x, theirs = rng.normal(size=(30, 4)).astype(np.float32), {"name": agent} | swept
    layer = fta_tf1.FTA(theirs, seed=1)
    expected = layers[2](layer.func(layers[1](np.maximum(layers[0](x), 0))))
    outputs, _, cost = jax.jit(forward, static_argnums=0)(design, layers, x)
    np.testing.assert_allclose(outputs, expected, atol=1e-7)
    assert np.mean(cost) == pytest.approx(layer.fta_loss, rel=1e-5)


def test_results_have_the_authors_names_and_units(command, tmp_path):
    sweep = content("NoTargetTCDQN", FOREVER, fta_input_max=20.0) | {FOREVER: {"EpisodeSamples": 8}}
    command(sweep, 1, "--steps", 150)
    folder, start = tmp_path / "out" / "own_tasks_Forever-v0results", "own_tasks_Forever-v0_NoTargetTCDQN_setting_0"

    def series(name):
        return list(np.loadtxt(folder / f"{start}_run_1_{name}.txt", delimiter=","))

    assert series("EpisodeEvalLC") == [8] * 3
    assert series("EpisodeLC") == [8] * (150 // 8)
    assert series("InstanceSparse") == series("OverlapSparse") == [9, 9]  # Three units, each on or beside three tiles.
    assert fta_tf1.FTA(folder / f"{start}_Params.json").tiling == Tiling(-20, 20, 20)
    assert Network.load(tmp_path / "out" / "networks" / f"{start}_run_1.safetensors")([1]).shape == (2,)

    finished = (tmp_path / "out" / "jobs" / "00001.npz").stat().st_mtime_ns
    command(sweep, "--steps", 150)
    assert (tmp_path / "out" / "jobs" / "00001.npz").stat().st_mtime_ns == finished
    assert list(pd.read_csv(tmp_path / "out" / "results.csv")["seed"]) == [0, 1]
    command(json.loads(json.dumps(sweep), parse_int=float), "--steps", 150)
    assert "--steps was 150" in command(sweep, status=2).err


@pytest.mark.parametrize(
    ("agent", "retired", "today"),
    [
        ("DQN", "LunarLander-v2", "LunarLander-v3"),
        ("DDPG", "Hopper-v2", "Hopper-v5"),
        ("DDPG", "Pendulum-v0", "Pendulum-v1"),
    ],
)
def test_a_retired_environment_runs_as_todays(command, tmp_path, agent, retired, today):
    assert f"{retired} is retired, so {today} runs" in command(content(agent, retired), 0, "--steps", 30).err
    path = tmp_path / "out" / f"{retired}results" / f"{retired}_{agent}_setting_0_run_0_EpisodeEvalLC.txt"
    assert np.isfinite(float(path.read_text()))


def test_names_stay_inside_the_folder_and_unread_settings_get_a_notice(command, tmp_path):
    sweep = content(environment=FOREVER, alhpa=0.1) | {"nrun": 3}
    sweep["DQN"]["saveName"] = "/../../../x"
    said = command(sweep, 0, "--steps", 10).err
    assert all(words in said for words in ("alhpa is no setting", "nrun has no effect", "ends before it can learn"))
    assert {path.parent.parent for path in tmp_path.rglob("*_run_0*")} == {tmp_path / "out"}


def test_a_block_that_nothing_reads_is_named(command):
    said = command(content() | {"Cartpole-v1": {"batchSize": 4}, "DDPG": {}, "Hopper-v2": {}}, "--list").err
    assert "The block Cartpole-v1 has no effect. If it is meant for CartPole-v1" in said
    assert "does not list their names: DDPG, Hopper-v2." in said
    assert command(content() | {"CartPole-v1": {}}, "--list").err == ""


@pytest.mark.parametrize("bounded", [True, False])
def test_state_bounded_gets_a_notice_where_it_would_matter(saved, capsys, bounded):
    plan(Sweep(saved(content() | {"CartPole-v1": {"stateBounded": bounded}})).job(0), None)
    assert ("stateBounded has no effect" in capsys.readouterr().err) == bounded


def test_whole_numbers_written_as_floats_give_the_same_plan(saved):
    sweep = content("TCDQN", n_tiles=4, n_tilings=1, fta_input_max=2, usetanh=1)
    whole, floats = (
        plan(Sweep(saved(json.loads(json.dumps(sweep), parse_int=kind))).job(1), None) for kind in (int, float)
    )
    assert whole[:2] == floats[:2]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"saveName": "mine"}, {"saveName": "mine"}),
        ({}, {"saveName": "DQN"}),
        ({"saveName": "a/b"}, {"saveName": "A:B"}),
        ({"saveName": "mine"}, {"sweeps": {"saveName": ["mine", "other"]}}),
    ],
)
def test_agents_that_would_write_the_same_files_are_refused(command, tmp_path, first, second):
    sweep = content() | {
        "agent_names": ["DQN", "TCDQN"],
        "DQN": {"sweeps": {}} | first,
        "TCDQN": {"sweeps": {}} | second,
    }
    for index in ((), (0,)):
        assert "DQN on CartPole-v1 and TCDQN on CartPole-v1 would both write" in command(sweep, *index, status=2).err
    assert not (tmp_path / "out").exists()


def million(**swept):
    sweep = content() | {"nruns": 1, "agent_names": ["DQN"]}
    sweep["DQN"]["sweeps"] |= {key: list(range(1, 101)) for key in ("n_h1", "n_h2", "planningSteps")} | swept
    return sweep


@pytest.mark.parametrize("sweep", [content() | {"nruns": 10**6}, million()], ids=["runs", "settings"])
def test_a_million_jobs_are_not_planned_before_the_first_starts(command, monkeypatch, sweep):
    planned, real = [], agents._plan

    def ctrl_c(job, plan):
        raise KeyboardInterrupt

    monkeypatch.setattr(agents, "_plan", lambda *arguments: planned.append(1) or real(*arguments))
    monkeypatch.setattr(results, "run", ctrl_c)
    assert "0/1000000" in command(sweep, status=130).err
    assert len(planned) <= 101


def test_one_bad_value_among_a_million_settings_is_refused_first(command, tmp_path):
    assert "n_h2 must be from 1" in command(million(n_h2=[*range(1, 100), 0]), status=2).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_lists_the_same_jobs(command, encoding):
    text = json.dumps(content(), indent=2).replace("\n", "\r\n")
    assert command(text.encode(encoding), "--list") == command(content(), "--list")


@pytest.mark.parametrize(
    ("sweep", "index", "message"),
    [
        (content(), 2, "There is no job 2. The 2 jobs are numbered from 0 to 1"),
        (content(), -1, "There is no job -1"),
        (content("ModelDQN"), 0, "ModelDQN on CartPole-v1: It is no agent of the FTA paper"),
        (content("DDPG"), 0, "DDPG needs a bounded Box"),
        (content(environment="GridWorld"), 0, "Cannot make the environment 'GridWorld'"),
        (content(alpha="0.1"), 0, "alpha must be a finite number, but got alpha='0.1'"),
        (content(n_h1=0), 0, "n_h1 must be from 1"),
        (content(usetanh="yes"), 0, "usetanh must be 0 or 1"),
        (content("DQNSpReg-L1"), 0, "reg, the weight"),
        (content("TCDQN", n_tiles=0), 0, "n_tiles must be"),
        (content("TCDQN", n_tilings=2), 0, "fta_input_max must be a list"),
        (content("TCDQN", n_tilings=2, fta_input_max=[1], individual_tiling=True), 0, "bounds for 2 units"),
        (content("TCNN", n_tilings=2), 0, "TCNN bins each input once"),
        (content() | {"maxTotalSamples": 0}, 0, "maxTotalSamples must be 1 or more"),
        ({key: value for key, value in content().items() if key != "batchSize"}, 0, "batchSize is missing"),
        (content() | {"nruns": 1.5}, 0, "nruns must be a whole number"),
        (content() | {"nruns": 1e12}, 0, "the limit is"),
        (content() | {"agent_names": ["TCDQN"]}, 0, "names the agent TCDQN, but has no"),
        (content() | {"agent_names": "DQN"}, 0, "agent_names must be a list"),
        (content() | {"CartPole-v1": 5}, 0, "CartPole-v1 must be an object"),
        (content() | {"DQN": {"sweeps": {"alpha": 0.1}}}, 0, "must sweep alpha over a list"),
        (b'{"nruns": 1, "nruns": 2}', 0, "gives nruns twice"),
        (b'{\n"nruns": 1,}', 0, "line 2"),
        (b"[]", 0, "must hold a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_run_is_refused_before_anything_is_written(command, tmp_path, sweep, index, message):
    assert message in command(sweep, index, status=2).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("name", "jobs"), [("fta.json", 5 * 4 * 20), ("ftamujoco.json", 13 * (1 + 2) * 10)])
def test_every_agent_and_environment_of_the_authors_files_can_run(authors, saved, capsys, name, jobs):
    sweep = Sweep(authors / name)
    assert sweep.jobs == jobs
    agents = [key for key, block in sweep.content.items() if isinstance(block, dict) and "sweeps" in block]
    every = Sweep(saved(sweep.content | {"agent_names": agents, "nruns": 1}))
    trainings = [plan(every.job(index), None).training for index in range(every.jobs)]
    assert {(each.buffer, each.learning_rate, each.gamma) for each in trainings} == {(1_000_000, 1e-4, 0.99)}
    assert "no setting" not in capsys.readouterr().err


def test_a_job_of_the_authors_file(authors, command, tmp_path):
    command(authors / "fta.json", 243, "--steps", 6000)
    path = tmp_path / "out/Acrobot-v1results/Acrobot-v1_NoTargetTCDQN_setting_0_run_3_EpisodeEvalLC.txt"
    assert np.loadtxt(path, delimiter=",").shape == (6,)
