import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fta

CODER = fta.TileCoder([-1.2, -0.07], [0.6, 0.07], tiles=[8, 5], tilings=8)
POINTS = np.random.default_rng(0).uniform([-1.2, -0.07], [0.6, 0.07], (300, 2))


def shared(coder, a, b):
    return len(set(coder(a).indices.tolist()) & set(coder(b).indices.tolist()))


def test_two_points_share_a_feature_where_they_share_a_shifted_tile():
    place = (POINTS - [-1.2, -0.07]) / [1.8 / 8, 0.14 / 5]
    tiles = np.floor(place[:, None] + np.arange(8)[:, None] * [1, 3] % 8 / 8)
    indices, values = CODER(POINTS)
    assert_array_equal(
        (indices[:, None, :, None] == indices[None, :, None, :]).sum((2, 3)), (tiles[:, None] == tiles).all(-1).sum(-1)
    )
    assert 0 <= indices.min() < indices.max() < CODER.size == 8 * 9 * 6
    assert_array_equal(values, np.ones((300, 8)))


@pytest.mark.parametrize("tilings", [1, 6, 9, 16])
def test_sharing_falls_evenly_with_distance_along_every_input(tilings):
    coder, start = fta.TileCoder(0, [3 * tilings] * 3, 3, tilings), np.full(3, 0.5)
    for direction in np.eye(3):
        assert [shared(coder, start, start + k * direction) for k in range(tilings + 1)] == list(range(tilings, -1, -1))


def test_every_framework_gives_the_same_features(xp):
    points = np.float32([[[0.1, 0.01], [-5, math.inf], [0.6, math.nan]]])
    indices, values = CODER(xp(points))
    assert xp.owns(indices)
    assert_array_equal(xp.numpy(indices), CODER(points).indices)
    assert_array_equal(xp.numpy(indices)[0, 1], CODER([-1.2, 0.07]).indices)
    assert_array_equal(xp.numpy(values)[0, :, 0], np.float32([1, 1, math.nan]), strict=True)


@pytest.mark.parametrize("dtype", [int, np.float32])
def test_a_point_on_an_edge_is_in_the_upper_tile(dtype):
    for width in range(1, 120):
        coder = fta.TileCoder(0, 7 * width, tiles=7, tilings=1)
        assert coder(np.arange(8, dtype=dtype)[:, None] * width).indices[:, 0].tolist() == [0, 1, 2, 3, 4, 5, 6, 6]


def test_a_coder_can_be_saved_compared_and_compiled():
    import jax
    import torch

    assert pickle.loads(pickle.dumps(CODER)) == CODER == eval(repr(CODER), vars(fta))
    points = np.float32(POINTS)
    assert_array_equal(
        jax.jit(lambda coder, x: coder(x), static_argnums=0)(CODER, points).indices, CODER(points).indices
    )
    compiled = torch.compile(lambda x: CODER(x), fullgraph=True, backend="eager")
    assert_array_equal(compiled(torch.tensor(points)).indices, CODER(points).indices)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, 0, 4, 4), "high must be above low"),
        (([0, -math.inf], 1, 4, 4), "low must be finite"),
        ((0, 1, 0, 4), "tiles=0"),
        ((0, 1, 2.5, 4), "tiles must be an integer"),
        ((0, 1, 4, 0), "tilings=0"),
        (([0, 0], [1, 1, 1], 4, 4), r"shapes \(2,\), \(3,\), \(1,\)"),
        (([], [], 4, 4), "one per input"),
        (([0] * 20, 1, 8, 8), "more than the limit of 2,147,483,647 features"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fta.TileCoder(*arguments)


@pytest.mark.parametrize("x", [0.5, [0.5], np.zeros((2, 3))])
def test_points_of_the_wrong_shape_are_refused(x):
    with pytest.raises(ValueError, match=r"takes points of shape \(..., 2\)"):
        CODER(x)
