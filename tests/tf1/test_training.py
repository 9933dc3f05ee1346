"""The saved graph as the judge of how a port trains."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import torch
from tensorflow.python.framework import function
from torch import nn

import fta_tf1
from fta_conformance import compare, copy_weights

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((64, 2), np.float32)


def dense(x, outputs, name, **options):
    kernel = tf.get_variable(f"{name}/kernel", [x.shape[-1], outputs], **options)
    return x @ kernel + tf.get_variable(f"{name}/bias", [outputs], **options)


class Heads(nn.Module):
    """The value's gradient does not reach the body, if `stops`."""

    def __init__(self, stops=False):
        super().__init__()
        self.body, self.policy, self.value, self.stops = nn.Linear(2, 5), nn.Linear(5, 3), nn.Linear(5, 1), stops

    def forward(self, x):
        hidden = self.body(x).tanh()
        return self.policy(hidden), self.value(hidden.detach() if self.stops else hidden)


def heads(x, *, stops=False, **of_body):
    hidden = tf.tanh(dense(x, 5, "body", **of_body))
    policy, value = dense(hidden, 3, "policy"), dense(tf.stop_gradient(hidden) if stops else hidden, 1, "value")
    return tf.reduce_sum(tf.identity(policy, name="pi")) + tf.reduce_sum(tf.identity(value, name="v"))


def verdict(old, model, x=X):
    copy_weights(old, model, x)
    return compare(old, model, x)


@pytest.mark.parametrize("in_the_port", [False, True])
@pytest.mark.parametrize("in_the_graph", [False, True])
def test_a_stop_gradient_must_be_in_both_or_neither(graph, in_the_graph, in_the_port):
    old = fta_tf1.original(graph(lambda x, _: heads(x, stops=in_the_graph)), outputs=["pi", "v"])
    result = verdict(old, Heads(in_the_port))
    assert result.passed == (in_the_graph == in_the_port), result


def left_out_of_the_optimizer(x, _):
    tf.train.AdamOptimizer().minimize(heads(x), var_list=tf.trainable_variables("policy|value"))


def loaded_through_placeholders(x, w):
    left_out_of_the_optimizer(x, w)
    for variable in tf.trainable_variables():
        variable.assign(tf.placeholder(tf.float32))


def updated_from_numpy(x, w):
    left_out_of_the_optimizer(x, w)
    for variable in tf.trainable_variables("body"):
        variable.assign(tf.reshape(tf.placeholder(tf.float32), variable.shape))


@pytest.mark.parametrize(
    ("build", "trains"),
    [
        (lambda x, _: heads(x), True),
        (lambda x, _: tf.train.AdamOptimizer().minimize(heads(x)), True),
        (updated_from_numpy, True),
        (lambda x, _: heads(x, trainable=False), False),
        (left_out_of_the_optimizer, False),
        (loaded_through_placeholders, False),
    ],
)
def test_a_layer_must_be_frozen_in_both_or_neither(graph, build, trains):
    old, model = fta_tf1.original(graph(build), outputs=["pi", "v"]), Heads()
    model.body.requires_grad_(trains)
    assert verdict(old, model).passed
    model.body.requires_grad_(not trains)
    result = compare(old, model, X)
    assert (result.passed, "frozen" in str(result), "body" in str(result)) == (False, True, True), result


class Signs(nn.Linear):
    def __init__(self, straight_through):
        super().__init__(2, 1, bias=False)
        self.straight_through = straight_through

    def forward(self, x):
        return super().forward(x.sign() + self.straight_through * (x - x.detach()))


def test_a_gradient_that_the_program_overrode(graph):
    def build(x, w):
        with tf.get_default_graph().gradient_override_map({"Sign": "Identity"}):
            tf.matmul(tf.sign(x), w)

    old = fta_tf1.original(graph(build))
    assert (verdict(old, Signs(True)).passed, verdict(old, Signs(False)).passed) == (True, False)


def test_a_loop_and_a_function_with_its_own_gradient_as_newer_programs_save_them(graph):
    @function.Defun(tf.float32, tf.float32)
    def five_times(x, above):
        return 5 * above

    @function.Defun(tf.float32, grad_func=five_times)
    def same(x):
        return tf.identity(x)

    def build(x, w):
        doubled_thrice = tf.while_loop(lambda count, _: count < 3, lambda count, y: (count + 1, 2 * y), (0, x @ w))[1]
        tf.identity(same(doubled_thrice), name="y")

    old = fta_tf1.original(graph(build), outputs="y")
    by_input, by_weight = old.gradients([[[3, 4]]], [[[1]]], ["w"])
    assert (by_input.tolist(), by_weight.tolist()) == ([[40, 80]], [[120], [160]])
    assert tf.control_flow_v2_enabled()


@tf.custom_gradient
def reversed_gradient(x):
    return tf.identity(x), tf.negative


@pytest.mark.parametrize(
    ("operation", "name"), [(reversed_gradient, "IdentityN"), (lambda x: tf.raw_ops.Snapshot(input=x), "Snapshot")]
)
def test_an_operation_without_a_gradient_is_named(graph, operation, name):
    old = fta_tf1.original(graph(lambda x, w: tf.identity(operation(x @ w), name="y")), outputs="y")
    result = verdict(old, nn.Linear(2, 1, bias=False))
    assert (result.passed, name in str(result)) == (False, True), result


def test_tied_and_transposed_weights(graph):
    class Tied(nn.Module):
        def __init__(self, stops):
            super().__init__()
            self.down, self.stops = nn.Linear(2, 1, bias=False), stops

        def forward(self, x):
            return self.down(x).tanh() @ (self.down.weight.detach() if self.stops else self.down.weight)

    old = fta_tf1.original(graph(lambda x, w: tf.matmul(tf.tanh(x @ w), w, transpose_b=True)))
    for stops in False, True:
        (model := Tied(stops)).down.weight.data = torch.tensor([[1.0, 2.0]])
        assert compare(old, model, X).passed != stops


@pytest.mark.parametrize(("kernel", "axis"), [((4, 1, 8, 6), 2), ((1, 4, 8, 6), 1), ((4, 8, 1, 6), 3)])
def test_a_one_dimensional_convolution_that_is_stored_as_two(graph, kernel, axis):
    class Pooled(nn.Module):
        def __init__(self):
            super().__init__()
            self.convolve = nn.Conv1d(8, 6, 4)

        def forward(self, x):
            return self.convolve(x.mT).tanh().mean(2)

    def build(*_):
        x = tf.expand_dims(tf.placeholder(tf.float32, [None, 9, 8], "sequence"), axis)
        hidden = tf.nn.conv2d(x, tf.get_variable("kernel", kernel), 1, "VALID") + tf.get_variable("bias", [6])
        tf.reduce_mean(tf.tanh(hidden), [1, 2], name="y")

    result = verdict(fta_tf1.original(graph(build), outputs="y"), Pooled(), RANDOM.standard_normal((32, 9, 8), "f"))
    assert result.passed, result


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("flag", [False, True])
def test_batch_norm_in_training_mode_is_refused_with_advice(graph, fused, flag):
    def build(x, _):
        hidden = dense(x, 3, "dense")
        scale, bias = tf.get_variable("gamma", [3]), tf.get_variable("beta", [3])
        averages = [tf.Variable([1.0] * 3, trainable=False) for _ in range(2)]

        def norm(training):
            if fused:
                given = [None, None] if training else averages
                return tf.nn.fused_batch_norm(hidden[:, None, None], scale, bias, *given, is_training=training)[0][
                    :, 0, 0
                ]
            return tf.nn.batch_normalization(
                hidden, *tf.nn.moments(hidden, [0]) if training else averages, bias, scale, 1e-3
            )

        training = tf.placeholder_with_default(True, [], "training")
        tf.identity(tf.cond(training, lambda: norm(True), lambda: norm(False)) if flag else norm(True), name="y")

    tf.disable_control_flow_v2()
    try:
        path, model = graph(build), nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3, 1e-3))
    finally:
        tf.enable_control_flow_v2()
    for judge in copy_weights, compare:
        with pytest.raises(ValueError, match=r"training mode.*feed=" + r".*\['training'\]" * flag):
            judge(fta_tf1.original(path, outputs="y"), model, X)
    if flag:
        assert verdict(fta_tf1.original(path, outputs="y", feed={"training": False}), model).passed


def test_noise_can_be_given_to_both(graph):
    class Sampled(nn.Linear):
        def forward(self, x, noise):
            return super().forward(x) + noise

    def build(x, w):
        tf.add(x @ w, tf.raw_ops.RandomStandardNormal(shape=tf.shape(x @ w), dtype=tf.float32, name="noise"), name="y")

    path, model = graph(build), Sampled(2, 1, bias=False)
    model.weight.data = torch.tensor([[1.0, 2.0]])
    with pytest.raises(ValueError, match=r"other outputs each time.*add \['noise'\] to inputs="):
        compare(fta_tf1.original(path, outputs="y"), nn.Linear(2, 1), X)
    assert compare(fta_tf1.original(path, inputs=["x", "noise"], outputs="y"), model, (X, X[:, :1])).passed
