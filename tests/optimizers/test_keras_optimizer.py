"""These run on Keras's configured backend. tests/layers/test_keras.py runs them again on the other two."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fta
from fta_keras import Sliding, SlidingModel

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((6, 3), np.float32), RNG.standard_normal((6, 1), np.float32)
WEIGHTS = np.float32([1, 100, 0, 0.5, 2, 1])
ONE_BY_ONE = {"batch_size": 1, "shuffle": False, "verbose": 0}


def linear(model_class, optimizer, loss):
    inputs = keras.Input((3,))
    model = model_class(inputs, keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")(inputs))
    model.compile(optimizer, loss)
    return model


def everything(model):
    return [keras.ops.convert_to_numpy(each).copy() for each in (*model.weights, *model.optimizer.variables)]


def test_fit_with_sample_weights_is_sgd_update():
    rates = keras.optimizers.schedules.PiecewiseConstantDecay([1], [0.25, 0.125])
    model = linear(keras.Model, Sliding(rates, momentum=0.0, adaptive=False, rule=fta.step_rules.implicit), "mse")
    model.fit(X, Y, sample_weight=WEIGHTS, **ONE_BY_ONE)
    w = np.zeros(3)
    for x, y, weight, alpha in zip(X, Y[:, 0], WEIGHTS, [0.5] * 2 + [0.25] * 4, strict=True):  # "mse" has no half.
        w = fta.sgd_update(w, x, y, alpha=alpha, importance=weight, rule=fta.step_rules.implicit)
    assert_allclose(model.get_weights()[0][:, 0], w, rtol=1e-5)


def test_a_sliding_model_passes_importance_refuses_bad_batches_and_resumes(tmp_path):
    optimizer = Sliding(0.1, kind="log", momentum=0.0, adaptive=False, rule=fta.step_rules.substeps(2**20))
    model = linear(SlidingModel, optimizer, keras.losses.BinaryCrossentropy(from_logits=True))
    # At a margin of 0, the loss's slope against the margin and the gap are both 1/2.
    model.train_on_batch(X[:1], np.ones((1, 1)), sample_weight=np.float32([5]))
    assert X[0] @ model.get_weights()[0] == pytest.approx(1 - np.exp(-5 * 0.1 * X[0] @ X[0] / 2), rel=1e-4)

    before = everything(model)
    for label, weight in ((np.nan, 1), (1, 0)):
        model.train_on_batch(X[:1], np.full((1, 1), label, float), sample_weight=np.float32([weight]))
    assert model.optimizer.dropped == 1
    before[-1][0] = 1
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert isinstance(loaded, SlidingModel)
    assert loaded.optimizer.get_config() == optimizer.get_config()
    for each, expected in zip(everything(loaded), before, strict=True):
        assert_array_equal(each, expected)

    for each in (model, loaded):
        each.train_on_batch(X[1:2], np.ones((1, 1)), sample_weight=np.float32([3]))
    for each, expected, old in zip(everything(loaded), everything(model), before, strict=True):
        assert_array_equal(each, expected)
        assert not np.array_equal(each, old) or each == np.float32(0.1)


def test_mixed_float16_with_an_embedding():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        inputs = keras.Input((), dtype="int32")
        model = SlidingModel(inputs, keras.layers.Embedding(3, 1, embeddings_initializer="zeros")(inputs))
        model.compile(Sliding(1000, momentum=0.0), "mse")
    finally:
        keras.config.set_dtype_policy("float32")
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    model.train_on_batch(np.array([1]), np.array([[0.5]]))
    assert_allclose(model.get_weights()[0][:, 0], [0, 0.5, 0], rtol=1e-3)


@pytest.mark.parametrize(
    "options", [{"clipnorm": 0.5}, {"global_clipnorm": 0.5}, {"clipvalue": 0.5}, {"use_ema": True}]
)
def test_no_option_weakens_the_brake(options):
    w = keras.Variable([0.0])
    Sliding(1000.0, momentum=0.0, **options).apply([keras.ops.convert_to_tensor([-6.0])], [w], loss=9.0)
    assert_allclose(w.numpy(), [3], 1e-6)


def test_weights_decay_at_the_braked_rate_and_not_on_a_bad_batch():
    # On (w - 3)² from 1, the step that ends on the target has a rate of 2.
    weights, optimizer = [keras.Variable(1.0) for _ in range(3)], Sliding(1000.0, momentum=0.0, weight_decay=0.01)
    optimizer.exclude_from_weight_decay(weights[::2])
    for loss in (4.0, np.nan):
        optimizer.apply([keras.ops.convert_to_tensor(each) for each in (-4.0, 0.0, 0.0)], weights, loss=loss)
        assert_allclose([each.numpy() for each in weights], [3, 0.98, 1], 1e-6)


def test_a_loss_that_is_negative_is_learned():
    inputs = keras.Input((3,))
    model = keras.Model(inputs, keras.layers.Dense(3, kernel_initializer="identity")(inputs))
    model.compile(Sliding(0.03), "cosine_similarity")
    x = np.tile(X, (200, 1))
    model.fit(x, x + x[:, [1, 2, 0]], batch_size=12, shuffle=False, verbose=0)
    assert model.evaluate(X, X + X[:, [1, 2, 0]], verbose=0) < -0.99


def test_functional_models_and_subclasses_in_any_order():
    class Graph(SlidingModel):
        def __init__(self):
            inputs = keras.Input((3,))
            super().__init__(inputs, keras.layers.Dense(1)(inputs))

    graphs = linear(SlidingModel, Sliding(0.1), "mse"), Graph(), Graph()

    class Own(SlidingModel):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(1)

        def call(self, x):
            return self.dense(x)

    for model in (*graphs, Own()):
        assert isinstance(model, SlidingModel)
        assert tuple(model(X).shape) == (6, 1)


def test_a_loss_serves_one_step_and_a_missing_one_is_named():
    w, optimizer = keras.Variable([0.0]), Sliding(1000.0, momentum=0.0, adaptive=False)
    gradients = [keras.ops.convert_to_tensor([-2.0])]
    optimizer.apply(gradients, [w], loss=2.0)
    assert_allclose(w.numpy(), [2.0])
    with pytest.raises(ValueError, match="loss=loss"):
        optimizer.apply(gradients, [w])
    with pytest.raises(ValueError, match="larger batch"):
        Sliding(0.1, gradient_accumulation_steps=2)


def test_the_default_rate_epsilon_and_a_rate_of_zero():
    w, optimizer = keras.Variable([0.0]), Sliding.from_config(Sliding(epsilon=2.0, momentum=0.5).get_config())
    for rate in (0.003, 0.0):
        optimizer.apply([keras.ops.convert_to_tensor([-2.0])], [w], loss=1e6)
        assert_allclose(w.numpy(), [0.5 * 0.003 * 2 / (2 + 2)], 1e-4)
        assert optimizer.rate == pytest.approx(rate)
        optimizer.learning_rate = 0.0


@pytest.mark.skipif(not hasattr(keras.optimizers, "MultiOptimizer"), reason="The oldest supported Keras has none.")
def test_a_multi_optimizer_is_refused_by_name():
    model = linear(keras.Model, keras.optimizers.MultiOptimizer(keras.optimizers.OptimizerMap(Sliding())), "mse")
    with pytest.raises(ValueError, match=r"cannot be used in a keras\.optimizers\.MultiOptimizer"):
        model.train_on_batch(X, Y)
