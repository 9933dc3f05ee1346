"""Finding a checkpoint, reading it, and choosing a network in it."""

import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import fta_tf1

DATA_FILE = "model.data-00000-of-00001"


@pytest.fixture
def network_in(acrobot):
    """The real online network's variables, under another scope."""
    variables = fta_tf1.read_variables(acrobot)
    names = [f"{layer}/{part}" for layer in ("dense", "dense_1", "dense_2") for part in ("kernel", "bias")]
    return lambda prefix: {prefix + name: variables[f"NoTargetTCDQN/{name}"] for name in names}


@pytest.mark.parametrize("name", ["", "model", "model.index", DATA_FILE, "checkpoint"])
def test_a_moved_checkpoint_loads_by_any_of_its_names(copied, params, name, gives_recorded_q_values):
    (copied / "checkpoint").write_text('model_checkpoint_path: "/gone/model"\n')
    gives_recorded_q_values(fta_tf1.load(copied / name, params, to="numpy"))


@pytest.mark.parametrize("folder", ["my run (1)", "größe", "run[1]", "run*", "a\\b", "a:b"])
def test_unusual_folder_names(copied, params, folder, monkeypatch, gives_recorded_q_values):
    monkeypatch.chdir(copied.parent)
    copied.rename(folder)
    gives_recorded_q_values(fta_tf1.load(folder, params, to="numpy"))


def test_a_folder_with_the_prefixs_name_is_not_in_the_way(copied, params, gives_recorded_q_values):
    (copied / "model").mkdir()
    gives_recorded_q_values(fta_tf1.load(copied / "model.index", params, to="numpy"))


def test_a_folder_of_several_checkpoints_gives_the_latest_or_lists_them(copied, params, gives_recorded_q_values):
    shutil.copy(copied / "model.index", copied / "model-9.index")
    (copied / "checkpoint").write_text('model_checkpoint_path: "C:\\\\runs\\\\model"\n')
    gives_recorded_q_values(fta_tf1.load(copied, params, to="numpy"))
    (copied / "checkpoint").unlink()
    with pytest.raises(ValueError, match="several checkpoints: model, model-9"):
        fta_tf1.read_variables(copied)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (DATA_FILE, lambda data: data[:1000], r"truncated.*00001 \(1,000 bytes\)"),
        (DATA_FILE, lambda data: data[:-1], "truncated"),
        (DATA_FILE, lambda data: b"", r"truncated.*\(0 bytes\)"),
        (DATA_FILE, lambda data: data[::-1], "damaged"),
        ("model.index", lambda data: data[:100], "model.index is damaged"),
        ("model.index", lambda data: b"", "model.index is damaged"),
    ],
)
def test_a_damaged_file_is_named(copied, name, damage, message):
    (copied / name).write_bytes(damage((copied / name).read_bytes()))
    with pytest.raises(ValueError, match=message):
        fta_tf1.read_variables(copied)


@pytest.mark.parametrize(
    ("removed", "given", "message"),
    [
        (DATA_FILE, "", f"{DATA_FILE}, is missing"),
        ("model.index", "", "has no .index file"),
        ("model.index", DATA_FILE, "model.index is missing"),
        ("checkpoint", "elsewhere/model", "no checkpoint at"),
    ],
)
def test_a_missing_file_is_named(copied, removed, given, message):
    (copied / removed).unlink()
    with pytest.raises(FileNotFoundError, match=message):
        fta_tf1.read_variables(copied / given)


def test_several_possible_scopes_are_listed(save_variables, network_in, params, gives_recorded_q_values):
    zeros = {name: 0 * value for name, value in network_in("left/").items()}
    prefix = save_variables(zeros | network_in("right/"))
    with pytest.raises(ValueError, match="scope= or --scope from 'left', 'right'"):
        fta_tf1.load(prefix, params, to="numpy")
    with pytest.raises(ValueError, match=r"no network in scope 'middle'.*'left', 'right'"):
        fta_tf1.load(prefix, params, to="numpy", scope="middle")
    gives_recorded_q_values(fta_tf1.load(prefix, params, to="numpy", scope="right/"))


@pytest.mark.parametrize("scope", ["", "fork/q/"])
def test_a_forks_scope_and_optimizer(save_variables, network_in, params, scope, gives_recorded_q_values):
    slots = {f"{scope}{name}/Adam": value + 1 for name, value in network_in(scope).items()}
    prefix = save_variables(network_in(scope) | slots | {f"{scope}beta1_power": np.float32(0.9)})
    with pytest.warns(UserWarning, match="'Mine' is none of the authors' agents. Its weights show a tiling"):
        gives_recorded_q_values(fta_tf1.load(prefix, params | {"name": "Mine"}, to="numpy"))


SLIM = {f"dense{n}": f"fully_connected{n}" for n in ("", "_1", "_2")} | {"kernel": "weights", "bias": "biases"}


@pytest.mark.parametrize(
    ("names", "saved"),
    [
        (
            {"dense": "fc1", "dense_1": "fc2", "dense_2": "head/out", "kernel": "w", "bias": "b"},
            "q/fc1/w q/fc1/b q/fc2/w q/fc2/b q/head/out/w q/head/out/b",
        ),
        (SLIM, " ".join(f"fully_connected{n}/{part}" for n in ("", "_1", "_2") for part in ("weights", "biases"))),
        (
            {"dense": "dense_1", "dense_1": "dense_2", "dense_2/kernel": "W", "dense_2/bias": "W_1"},
            "q/dense_1/kernel q/dense_1/bias q/dense_2/kernel q/dense_2/bias q/W q/W_1",
        ),
    ],
)
def test_other_names_load_with_their_adam(save_variables, network_in, params, names, saved, gives_recorded_q_values):
    weights = dict(zip(saved.split(), network_in("").values(), strict=True))
    slots = {f"{name}/{slot}": x + n for name, x in weights.items() for n, slot in enumerate(["Adam", "Adam_1"])}
    prefix = save_variables(weights | slots | {"beta1_power": np.float32(0.9), "beta2_power": np.float32(0.999)})
    network = fta_tf1.load(prefix, params, to="numpy", names=names)
    gives_recorded_q_values(network)
    state = fta_tf1.load_adam(prefix, params, network, names=names, learning_rate=0.1)
    np.testing.assert_array_equal(state.square[-1], network.weights[-1][1] + 1)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"fc1": "dense"}, "its keys are dense, .* Got 'fc1'"),
        ({"kernel": "w"}, "dense/kernel is 'dense/w', but the checkpoint only has"),
        ({"dense": "dense_1"}, "the same name"),
        ({"dense_2": "dense_3"}, "would be 'q/dense_2/bias': it has further layers"),
        (["fc1"], "must be a dict"),
    ],
)
def test_names_that_do_not_fit(save_variables, network_in, params, names, message):
    prefix = save_variables(network_in("q/") | {"q/dense_3/kernel": np.eye(3), "q/dense_3/bias": np.ones(3)})
    with pytest.raises((ValueError, TypeError), match=message):
        fta_tf1.load(prefix, params, to="numpy", names=names)


@pytest.mark.parametrize("sharded", [False, True])
def test_the_oldest_format_loads_by_any_of_its_names(tmp_path, sharded):
    (tmp_path / "saved").mkdir()
    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        for number in range(2):
            with tf.device(f"/cpu:{number}"):
                tf.Variable([number + 0.5], name=f"v{number}")
        session.run(tf.global_variables_initializer())
        saver = tf.train.Saver(write_version=1, sharded=sharded)
        for step in 1, 2:
            saver.save(session, str(tmp_path / "saved" / "model.ckpt"), step)
    folder = (tmp_path / "saved").rename(tmp_path / "moved [1]")
    files = list(folder.glob("model.ckpt-2*"))
    assert len(files) == 2 + sharded
    for path in folder, folder / "model.ckpt-2", *files:
        assert fta_tf1.read_variables(path) == {"v0": [0.5], "v1": [1.5]}
    weights = next(file for file in files if file.suffix != ".meta")
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises((ValueError, FileNotFoundError), match=r"is damaged|no whole file of the oldest format"):
        fta_tf1.read_variables(weights)


def test_another_architecture_is_refused_and_its_variables_come_by_name(save_variables, network_in, params):
    arrays = network_in("q/") | {"q/dense_3/kernel": np.eye(3), "step": np.int64(7)}
    prefix = save_variables(arrays)
    with pytest.raises(ValueError, match=r"dense_3/kernel \(3, 3\).*read_variables"):
        fta_tf1.load(prefix, params, to="numpy")
    found = fta_tf1.read_variables(prefix)
    assert list(found) == sorted(arrays)
    for name, value in arrays.items():
        np.testing.assert_array_equal(found[name], value, strict=True)


def test_a_checkpoint_without_dense_layers(save_variables, params):
    with pytest.raises(ValueError, match=r"no dense/kernel.*\['conv/W'\].*names=.*read_variables"):
        fta_tf1.load(save_variables({"conv/W": np.ones((2, 2))}), params, to="numpy")
