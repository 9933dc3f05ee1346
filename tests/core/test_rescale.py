import jax
import numpy as np
import pytest
import tensorflow as tf
import torch
from numpy.testing import assert_allclose, assert_array_equal

import fta
from fta_conformance._reference.floats import FLOAT16

Z = np.random.default_rng(0).normal(size=(6, 5, 4)).astype(np.float32)


@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
def test_the_size_of_the_input_makes_no_difference(xp, factor):
    assert_array_equal(xp.numpy(fta.rescale(xp(factor * Z))[0]), xp.numpy(fta.rescale(xp(Z))[0]))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("z", [np.zeros((0, 4)), [1e30, 1.0], [np.nan, 1.0]], ids=["empty", "huge", "nan"])
def test_a_batch_without_a_finite_mean_square_is_scaled_but_not_remembered(xp, z):
    scaled, state = fta.rescale(xp(z), xp([3, 4]))
    assert_array_equal(xp.numpy(scaled), np.float32(z) / 2)
    assert xp.numpy(state).tolist() == [3, 4]


def scales_after(batches, state=None):
    scales = []
    for z in batches:
        state = fta.rescale(z, state)[1]
        scales.append(np.sqrt(state[1]))
    return np.array(scales)


def normals(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("shape", [(32, 64), (1, 64), (8, 1)], ids=str)
@pytest.mark.parametrize("when", [[0], [1], [0, 1, 2], [1, 2], [20]], ids=str)
@pytest.mark.parametrize("where", [np.s_[0, 0], np.s_[0], np.s_[:]], ids=["value", "row", "batch"])
def test_the_scale_is_right_100_batches_after_wild_inputs(shape, when, where):
    for size in (15, 300, 99_999, -1e15):
        batches = normals(when[-1] + 101, *shape)
        for each in when:
            batches[each][where] = size
        # Values under the limit count in full, so each such batch adds its share.
        assert 0.5 < scales_after(batches)[-1] < 2 * len(when) ** 0.5, size


@pytest.mark.parametrize(("rows", "every"), [(32, 1), (1, 200)])
def test_a_wild_row_that_keeps_coming_back_does_not_build_up(rows, every):
    batches = normals(2000, rows, 16)
    batches[1::every, 0] = 99_999
    assert 0.9 < scales_after(batches)[-1] < 1.5


@pytest.mark.parametrize("share", [1, 0.25])
@pytest.mark.parametrize("factor", [100, 1e4])
def test_a_lasting_jump_is_followed(factor, share):
    batches = normals(600, 8, 16) * (normals(600, 8, 16) > 0)  # Half are zeros, as after a ReLU.
    batches[100:, : int(8 * share)] *= factor
    assert 0.7 < scales_after(batches)[-1] / np.sqrt(np.mean(batches**2)) < 1.1


def test_one_tiny_batch_at_the_start_is_soon_forgotten():
    batches = normals(110, 8, 16)
    batches[9] *= 1e-6
    assert 0.7 < scales_after(batches)[-1] < 1.1


@pytest.mark.parametrize("density", [1, 0.01])
def test_ordinary_inputs_that_drift_have_their_plain_root_mean_square(density):
    batches = normals(300, 32, 64) * np.linspace(0.1, 3, 300, dtype=np.float32)[:, None, None]
    batches *= np.random.default_rng(1).random(batches.shape) < density
    assert_allclose(scales_after(batches)[-1], np.sqrt(np.mean(np.float64(batches) ** 2)), rtol=1e-5)


def test_half_precision_is_squared_in_float32():
    scaled, state = fta.rescale(np.float16([1000, -7000]))
    assert_array_equal(scaled, np.float16([0.2, -1.4]), strict=True)
    assert_array_equal(state, np.float32([1, 5000**2]), strict=True)


def test_the_state_keeps_its_dtype():
    scaled, state = fta.rescale(np.float64(-3), np.zeros(2, np.float32))
    assert (scaled, scaled.dtype, state.dtype) == (-1, np.float64, np.float32)


def test_a_million_batches_under_scan():
    z = np.random.default_rng(0).normal(size=(10**6, 2)).astype(np.float32)
    state, _ = jax.lax.scan(lambda state, z: (fta.rescale(z, state)[1], None), np.zeros(2, np.float32), z)
    assert_allclose(state, [10**6, np.mean(np.float64(z) ** 2)], rtol=1e-3)


def test_a_graph_with_an_unknown_batch_size():
    run = tf.function(lambda z: fta.rescale(z), input_signature=[tf.TensorSpec([None, None, 4])])
    assert_allclose(run(Z)[1], [1, np.mean(Z**2)], rtol=1e-6)


def test_bad_states_are_refused(xp):
    with pytest.raises(ValueError, match=r"state must have shape \(2,\).*\(3,\)"):
        fta.rescale(xp(Z), xp([0, 0, 0]))
    with pytest.raises(TypeError, match=r"state has dtype.*int"):
        fta.rescale(xp(Z), xp.integers([0, 0]))
    if FLOAT16 in xp.mode.formats:
        with pytest.raises(TypeError, match=r"state has dtype.*float16"):
            fta.rescale(xp(Z), xp([0, 0], FLOAT16))


def test_a_state_of_another_framework_is_refused():
    with pytest.raises(TypeError, match="z comes from PyTorch, but state comes from NumPy"):
        fta.rescale(torch.ones(3), np.zeros(2))
