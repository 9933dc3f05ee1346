"""What is particular to MLX. The suite, and every test that takes `xp`, also run on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fta

mx = pytest.importorskip("mlx.core")

FINE = fta.Tiling(-3, 3, 100)
Z = np.random.default_rng(0).normal(size=(5, 2)).astype(np.float32)


def test_per_sample_gradients_through_gathered_rows():
    gradient = mx.grad(lambda weight, z: fta.linear(z, FINE, weight).sum())
    found = mx.vmap(gradient, (None, 0))(mx.ones((200, 1)), mx.array(Z))
    assert_array_equal(found[..., 0], fta.activate(Z, FINE))


def test_the_gradient_of_an_update_whose_indices_come_from_the_input():
    def total(z):
        return fta.sgd_update(mx.zeros(200), fta.active_tiles(z, FINE), 1.0, alpha=0.5, rule=fta.step_rules.plain).sum()

    assert_allclose(mx.grad(total)(mx.array(Z[0])), 0.5 * fta.derivative(Z[0], FINE, flatten=False).sum(-1), atol=1e-6)


def test_an_index_past_32_bits_does_not_wrap_into_range():
    x = fta.Sparse(mx.array([2**32 + 1], mx.int64), mx.ones(1))
    assert mx.isnan(fta.sgd_update(mx.zeros(3), x, 1.0, alpha=1.0)).any()


def test_a_large_batch_has_its_mean_square():
    assert_allclose(fta.rescale(mx.full((2048, 1024), 0.3))[1], [1, 0.09], rtol=1e-4)


def test_watch_sees_what_is_not_traced():
    def total(z):
        return fta.activate(z.astype(mx.bfloat16), FINE).sum()

    for run, seen in {total: 1, mx.grad(total): 1, mx.vmap(total): 0}.items():
        with fta.watch() as calls:
            run(mx.array(Z))
        assert len(calls) == seen
