"""`original`, on the graphs that program/zoo.py saved on TensorFlow 1.15 and on small ones made here."""

import copy
import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import torch
from torch import nn

import fta_conformance
import fta_tf1

ARGUMENTS = {"slim": {"feed": {"training": False}}}


def test_it_lists_the_candidates_and_what_else_it_needs(saved):
    with pytest.raises(ValueError, match=r"(?s)'value/BiasAdd' \(None, 1\), from 'x0'.*'policy' \(None, 2\)"):
        fta_tf1.original(saved("two_heads")[0])
    with pytest.raises(ValueError, match=r"also depend on 'x1' \(None, 2\)"):
        fta_tf1.original(saved("two_heads")[0], inputs="x0", outputs="policy")
    with pytest.raises(ValueError, match=r"feed=\{'training': value\}"):
        fta_tf1.original(saved("slim")[0])
    with pytest.raises(ValueError, match=r"no tensor 'value'.*'value/BiasAdd'"):
        fta_tf1.original(saved("two_heads")[0], outputs="value")


def test_named_ends_choose_the_order_the_network_and_the_part(saved):
    path, (state, action), expected = saved("two_heads")
    policy, value = fta_tf1.original(path, inputs=["x1", "x0:0"], outputs=["policy", "value/BiasAdd"])(action, state)
    np.testing.assert_allclose(policy, expected, atol=1e-5)
    assert value.shape == (16, 1)
    weights = fta_tf1.read_variables(path)
    head = fta_tf1.original(path, inputs="dense/Tanh", outputs="value/BiasAdd")
    np.testing.assert_allclose(head(np.eye(5)), weights["value/kernel"] + weights["value/bias"], atol=1e-6)
    assert fta_tf1.original(saved("dqn")[0], inputs="Placeholder").output_names == ("target_TCDQN/dense_2/BiasAdd",)


def test_a_fixed_batch_size_takes_any_number_of_rows(saved):
    path, (row,), expected = saved("one_row")
    found = fta_tf1.original(path)(np.concatenate([0 * row, row, 2 * row]))
    assert found.shape == (3, 3)
    np.testing.assert_allclose(found[1:2], expected, atol=1e-6)


def test_inputs_that_do_not_fit(saved):
    text = fta_tf1.original(saved("text")[0])
    for ids, message in [([[0.5] * 6], "takes int32"), ([[1] * 5], r"\(None, 6\), but"), ([[99] * 6], "graph fails")]:
        with pytest.raises(ValueError, match=message):
            text(ids)
    with pytest.raises(TypeError, match=r"each of \('x0',\), but got 2"):
        text([[1] * 6], [[1] * 6])


def test_a_missing_damaged_or_huge_meta_file(copied):
    with pytest.raises(FileNotFoundError, match=r"model\.meta is missing"):
        fta_tf1.original(copied)
    (copied / "model.meta").write_text("no graph")
    with pytest.raises(ValueError, match=r"model\.meta is damaged"):
        fta_tf1.original(copied)
    os.truncate(copied / "model.meta", 6 * 10**9)  # It takes no room on the disk.
    with pytest.raises(ValueError, match=r"model\.meta is damaged.*6,000,000,000 bytes"):
        fta_tf1.original(copied)


def _huge(node):
    node.attr["value"].tensor.tensor_shape.dim.add(size=10**12)


DAMAGE = {
    "no inputs": lambda node: node.ClearField("input"),
    "no attributes": lambda node: node.ClearField("attr"),
    "its own input": lambda node: node.input.insert(0, node.name),
    "an absent output": lambda node: node.input.insert(0, "x:7"),
    "an output that is no number": lambda node: node.input.insert(0, "x:y"),
    "an unknown dtype": lambda node: [setattr(node.attr[key], "type", 99) for key in ("T", "dtype")],
    "a huge value": _huge,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_operation_is_refused_or_does_no_harm(graph, damage):
    file = Path(graph(lambda x, w: tf.nn.relu(x @ tf.reshape(w, [2, 1]) + 1.0, name="y")) + ".meta")
    whole, errors = tf.MetaGraphDef.FromString(file.read_bytes()), []
    for at in range(len(whole.graph_def.node)):
        DAMAGE[damage]((meta := copy.deepcopy(whole)).graph_def.node[at])
        file.write_bytes(meta.SerializeToString())
        try:
            assert fta_tf1.original(file, inputs="x", outputs="y")([[1, 1]]) == 4
        except ValueError as error:
            errors.append(str(error))
    assert errors
    assert [each for each in errors if str(file) not in each] == []


FIXED_AT_32 = {
    "reshape": lambda x, w: tf.reshape(x, [32, -1]) @ w,
    "state": lambda x, w: (x + tf.zeros([32, 2])) @ w,
    "steps": lambda x, w: tf.reduce_mean(tf.reshape(tf.reshape(tf.stack([x, x], 1), [64, 2]) @ w, [-1, 2, 1]), 1),
}


@pytest.mark.parametrize("kind", FIXED_AT_32)
def test_a_batch_size_that_is_fixed_further_on(graph, kind):
    old = fta_tf1.original(graph(lambda x, w: tf.identity(FIXED_AT_32[kind](x, w), name="y")), outputs="y")
    for rows in 32, 5, 70:
        x = np.random.default_rng(0).standard_normal((rows, 2), np.float32)
        np.testing.assert_allclose(old(x), x @ [[1], [2]], atol=1e-6)
    by_input, by_weight = old.gradients([x], [np.ones((70, 1), np.float32)], ["w"])
    np.testing.assert_allclose([*by_input, *by_weight.T], [*[[1, 2]] * 70, x.sum(axis=0)], atol=1e-5)
    fta_conformance.copy_weights(old, model := nn.Linear(2, 1, bias=False), x)
    assert fta_conformance.compare(old, model, x).passed


@pytest.mark.parametrize("reverse", [False, True], ids=["earlier rows", "later rows"])
def test_a_batch_whose_rows_depend_on_each_other_is_not_divided(graph, reverse):
    path = graph(lambda x, w: tf.cumsum(tf.reshape(x, [32, 2]) @ w, reverse=reverse, name="y"))
    old = fta_tf1.original(path, outputs="y")
    assert old(np.ones((32, 2)))[0 if reverse else -1] == 96
    for rows in np.zeros((40, 2)), np.ones((40, 2)):
        with pytest.raises(ValueError, match="only batches of 32 rows, but got 40"):
            old(rows)


@pytest.mark.parametrize("loss", [lambda y: (y - 1) ** 2, lambda y: tf.square(2 * y + 1), lambda y: abs(1 - y / 2)])
def test_arithmetic_in_a_loss_is_not_taken_for_the_output(graph, loss):
    with pytest.raises(ValueError, match=r"(?s)not plain.*\n  'y' "):
        fta_tf1.original(graph(lambda x, w: tf.reduce_mean(loss(tf.tanh(x @ w, name="y")))))


def test_an_actor_is_listed_although_it_feeds_its_critic(graph):
    def soft_actor_critic(state, w):
        mean = tf.matmul(state, w, name="mean")
        tf.tanh(mean, name="greedy")
        sampled, critic = tf.tanh(mean + tf.random_normal(tf.shape(mean)), name="sampled"), tf.Variable(tf.ones([3, 1]))
        for action in sampled, tf.placeholder(tf.float32, [None, 1]):
            tf.matmul(tf.concat([state, action], 1), critic, name="q")

    with pytest.raises(ValueError, match=r"(?s)not plain.*'mean'.*'greedy'.*'sampled'.*'q'.*'q_1'"):
        fta_tf1.original(graph(soft_actor_critic))


def test_a_saver_that_renames_and_splits_variables(graph):
    assert fta_tf1.original(graph(lambda x, w: x @ w, names="other"))([[1, 1]]) == 3

    def split(x, _):
        parts = tf.get_variable("v", initializer=tf.constant([[5.0], [7.0]]), partitioner=tf.fixed_size_partitioner(2))
        tf.matmul(x, parts, name="y")

    assert fta_tf1.original(graph(split), outputs="y")([[1, 10]]) == 75


def test_a_loss_on_the_input_is_not_taken_for_the_output(graph):
    path = graph(lambda x, w: tf.losses.mean_squared_error(x[:, :1], tf.matmul(x, w, name="y")))
    assert fta_tf1.original(path).output_names == ("y",)
    with pytest.raises(ValueError, match=r"(?s)not plain.*'y'.*'sub'"):
        fta_tf1.original(graph(lambda x, w: tf.reduce_mean(tf.square(tf.matmul(x, w, name="y") - x))))


def test_each_call_starts_from_the_checkpoint(graph):
    def counting(x, w):
        with tf.control_dependencies([w.assign_add([[1.0], [0.0]])]):
            tf.matmul(x, w.read_value(), name="y")

    network = fta_tf1.original(graph(counting), outputs="y")
    assert [network([[1, 0]]).item() for _ in range(2)] == [2, 2]


@pytest.mark.parametrize("inside_a_cond", [False, True])
@pytest.mark.parametrize("op", ["WriteFile", "ReadFile", "PrintV2", "PyFuncStateless"])
def test_files_and_python_are_refused_between_the_ends_and_left_out_elsewhere(graph, tmp_path, op, inside_a_cond):
    file = tmp_path / "touched"
    effects = {
        "WriteFile": lambda: tf.write_file(str(file), "text"),
        "ReadFile": lambda: tf.read_file(str(file)),
        "PrintV2": lambda: tf.print("text", output_stream=f"file://{file}"),
        "PyFuncStateless": lambda: tf.py_func(file.touch, [], tf.bool, stateful=False),
    }

    def build(x, w):
        def with_effect():
            with tf.control_dependencies([effects[op]()]):
                return x + 0

        before = tf.cond(x[0, 0] > 0, with_effect, lambda: x) if inside_a_cond else with_effect()
        tf.matmul(tf.identity(before, name="after"), w, name="y")

    with pytest.raises(ValueError, match=f"a {op}. Only operations that compute"):
        fta_tf1.original(path := graph(build), outputs="y")
    assert fta_tf1.original(path, inputs="after", outputs="y")([[1, 1]]) == 3
    assert not file.exists()


class Images(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(2, 3, 3, 2, bias=False), nn.BatchNorm2d(3, 1e-3), nn.ReLU(),
            nn.Conv2d(3, 2, 3, padding="same", dilation=2), nn.ReLU(), nn.Flatten(),
            nn.Linear(24, 6), nn.ReLU(), nn.BatchNorm1d(6, 1e-3), nn.LayerNorm(6, 1e-12), nn.Linear(6, 2),
        )  # fmt: skip

    def forward(self, x):
        return self.features(x.permute(0, 3, 1, 2))


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.convolve = nn.Embedding(9, 4), nn.Sequential(nn.Conv1d(4, 3, 2), nn.BatchNorm1d(3, 1e-3))
        self.each = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.LayerNorm(5, 1e-6), nn.LayerNorm(5, 1e-3))
        self.head = nn.Linear(5, 2)

    def forward(self, ids):
        return self.head(self.each(self.convolve(self.words(ids).mT).mT).mean(1))


def three_layers(activation):
    return nn.Sequential(nn.Linear(4, 8), activation(), nn.Linear(8, 8), activation(), nn.Linear(8, 3))


@pytest.mark.parametrize(("name", "make"), [("slim", Images), ("text", Text), ("tanh", lambda: three_layers(nn.Tanh))])
def test_a_model_is_filled_from_the_graph(saved, name, make):
    (path, (x,), expected), model = saved(name), make().eval()
    old = fta_tf1.original(path, **ARGUMENTS.get(name, {}))
    fta_conformance.copy_weights(old, model, x)
    np.testing.assert_allclose(model(torch.from_numpy(x)).detach(), expected, atol=1e-4)
    assert fta_conformance.compare(old, model, x).passed


def test_the_graph_fails_a_port_with_another_activation(saved):
    (path, (x,), _), model = saved("tanh"), three_layers(nn.Tanh)
    fta_conformance.copy_weights(old := fta_tf1.original(path), model, x)
    model[3] = nn.ReLU()
    assert not fta_conformance.compare(old, model, x).passed


def test_a_variable_outside_the_known_layers_is_named(saved):
    path, inputs, _ = saved("two_heads")
    with pytest.raises(ValueError, match="log_std"):
        fta_conformance.copy_weights(fta_tf1.original(path, outputs="policy"), Pair(), tuple(inputs))


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(6, 5), nn.Tanh(), nn.Linear(5, 2))

    def forward(self, state, action):
        return self.layers(torch.cat([state, action], 1))
