import math
import pickle
from functools import partial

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


@pytest.mark.parametrize("low", [1_700_000_000, -(2**31) + 5, 2**31 - 120, 1_700_000_000.5])
def test_large_integers_keep_their_digits(xp, low):
    inside = math.ceil(low) + np.arange(100)
    points = xp.integers(np.int32([-(2**31), *inside, 2**31 - 1])[:, None])
    indices = fta.TileCoder(low, low + 100, 10, 1)(points).indices
    assert xp.numpy(indices)[:, 0].tolist() == [0, *np.arange(100) // 10, 9]


def test_nanoseconds_keep_their_digits_and_what_would_lose_them_is_refused():
    import torch

    start = 1_700_000_000 * 10**9
    coder, times = fta.TileCoder(start, start + 2560, 256, 1), start + np.arange(2560)[:, None]
    for points in times, times.astype(np.uint64), torch.tensor(times):
        assert coder(points).indices[:, 0].tolist() == list(np.arange(2560) // 10)
    with pytest.raises(ValueError, match="float64 cannot hold low"):
        fta.TileCoder(start + 100, start + 2660, 256, 1)
    for points in np.float32([1.7e9]), torch.tensor([1.7e9]):
        with pytest.raises(ValueError, match="float32 cannot tell apart"):
            fta.TileCoder(1_700_000_000, 1_700_000_100, 10, 1)(points)


@pytest.mark.parametrize(("inputs", "size"), [(1, 7), (6, 2**20), (300, 2**31 - 1)])
def test_every_framework_hashes_alike(xp, inputs, size):
    coder = fta.TileCoder([0] * inputs, 1, 9, 32, size=size)
    points = np.random.default_rng(0).random((2, 5, inputs), np.float32)
    indices = xp.numpy(coder(xp(points)).indices)
    assert_array_equal(indices, coder(points).indices)
    assert 0 <= indices.min() < indices.max() < coder.size == size


def test_the_hash_never_changes():
    """Saved weights depend on it."""
    assert fta.TileCoder([0, 0, 0], 1, 4, 4, size=10**9)([0.1, 0.5, 0.9]).indices.tolist() == [
        803754398,
        689695498,
        296421244,
        787891508,
    ]


@pytest.mark.parametrize(("inputs", "tiles", "tilings"), [(1, 2000, 16), (2, 40, 32), (4, 8, 8), (12, 1, 4)])
@pytest.mark.parametrize("size", [2**14, 50_021, 2**20])
def test_tiles_collide_as_often_as_by_chance(inputs, tiles, tilings, size):
    points = np.random.default_rng(0).random((20_000, inputs))
    exact, hashed = (fta.TileCoder([0] * inputs, 1, tiles, tilings, size=each)(points).indices for each in (None, size))
    distinct, first, again = np.unique(exact, return_index=True, return_inverse=True)
    features = hashed.ravel()[first]
    assert_array_equal(hashed, features[again])  # A tile always has the same feature.
    counts, pairs = np.bincount(features), len(distinct) * (len(distinct) - 1) / 2
    assert abs(counts @ (counts - 1) / 2 - pairs / size) < 4 * math.sqrt(pairs / size)


def test_far_points_that_collide_in_one_tiling_do_not_in_the_others():
    indices = fta.TileCoder([0, 0], 1000, 1000, 8, size=500)(np.mgrid[:120:3, :120:3].reshape(2, -1).T).indices
    in_common = (indices[:, None] == indices).sum(-1)[np.triu_indices(len(indices), 1)]
    expected = len(in_common) * math.comb(8, 2) / 500**2
    assert abs(np.sum(in_common >= 2) - expected) < 4 * math.sqrt(expected)


@pytest.mark.parametrize("size", [None, 1000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_loop_gives_the_same_bits(monkeypatch, size, dtype):
    coder = fta.TileCoder(CODER.low, CODER.high, CODER.tiles, 8, size=size)
    edges = np.linspace(CODER.low, CODER.high, 321, dtype=dtype)
    odd = [[math.nan, 0], [math.inf, -math.inf], [3e38, -3e38]]
    points = np.concatenate([POINTS, edges, np.nextafter(edges, -1), odd]).astype(dtype)[::-1]
    results = []
    for switch in "01":
        monkeypatch.setenv("FTA_KERNELS", switch)
        results.append([*coder(points), *coder(points[5]), *coder(points[:0])])
    for defined, looped in zip(*results, strict=True):
        assert_array_equal(looped, defined, strict=True)


@pytest.mark.parametrize("size", [None, CODER.size])
def test_a_coder_can_be_saved_compared_and_compiled(size):
    import jax
    import torch

    coder, points = fta.TileCoder(CODER.low, CODER.high, CODER.tiles, 8, size=size), np.float32(POINTS)
    assert pickle.loads(pickle.dumps(coder)) == coder == eval(repr(coder), vars(fta))
    assert (coder == CODER) == (size is None)
    jitted = jax.jit(lambda coder, x: coder(x), static_argnums=0)
    compiled = torch.compile(lambda x: coder(x), fullgraph=True, backend="eager")
    assert_array_equal(jitted(coder, points).indices, coder(points).indices)
    assert_array_equal(compiled(torch.tensor(points)).indices, coder(points).indices)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, 0, 4, 4), "high must be above low"),
        (([0, -math.inf], 1, 4, 4), r"low must be finite.* inputs \[1\] unbounded. Choose a bound"),
        ((0, np.finfo(np.float32).max, 4, 4), "high must be finite.* Choose a bound"),
        ((math.nan, 1, 4, 4), "low=nan"),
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


@pytest.mark.parametrize("size", [0, -5, 2**31, 100.5, True])
def test_a_bad_size_is_named(size):
    with pytest.raises(ValueError, match=f"size={size}"):
        fta.TileCoder(0, 1, 4, 4, size=size)


@pytest.mark.parametrize("x", [0.5, [0.5], np.zeros((2, 3))])
def test_points_of_the_wrong_shape_are_refused(x):
    with pytest.raises(ValueError, match=r"takes points of shape \(..., 2\)"):
        CODER(x)


@pytest.mark.usefixtures("both_paths")
def test_a_coder_of_one_input_takes_a_number(xp):
    coder = fta.TileCoder(0, 10, 5, 1)
    for x in 7, 7.5, np.float32(7):
        assert coder(x).indices.tolist() == [3]
    assert xp.numpy(coder(xp(7.5)).indices).tolist() == [3]


def with_actions(size=None):
    return fta.TileCoder(CODER.low, CODER.high, CODER.tiles, 8, size=size, actions=3)


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize(("size", "block"), [(None, None), (2**31 - 1, 715_827_882)])
def test_each_action_has_its_own_block_of_features(xp, size, block):
    coder, one = with_actions(size), fta.TileCoder(CODER.low, CODER.high, CODER.tiles, 8, size=block)
    assert coder.size == (size or 3 * 8 * 9 * 6)
    points = np.float32(POINTS[:3])
    every = one(points).indices[:, None] + one.size * np.arange(3)[:, None]
    for x, action, expected in [
        (xp(points[:, None]), xp.integers([0, 1, 2]), every),
        (xp(points[1]), [0, 1, 2], every[1]),
        (points[1].tolist(), xp.integers([0, 1, 2]), every[1]),
        (xp(points), np.int64(2), every[:, 2]),
        (xp(points), xp.integers([2, 0, 1]), every[[0, 1, 2], [2, 0, 1]]),
    ]:
        indices, values = xp.quick(partial(coder, x, action))()
        assert_array_equal(xp.numpy(indices), expected)
        assert xp.numpy(values).tolist() == np.ones(expected.shape).tolist()


@pytest.mark.parametrize("size", [None, 10_000])
def test_learning_one_actions_value_leaves_the_others(size):
    coder = with_actions(size)
    w = fta.sgd_update(np.zeros(coder.size), coder(POINTS[0], 1), 5.0, alpha=1e6)
    assert fta.predict(w, coder(POINTS[0], [0, 1, 2])).tolist() == pytest.approx([0, 5, 0])


def test_a_coder_with_actions_can_be_saved_compared_and_compiled():
    import jax
    import torch

    coder, point, actions = with_actions(1000), np.float32(POINTS[0]), np.array([2, 0, 3, -1])
    assert pickle.loads(pickle.dumps(coder)) == coder == eval(repr(coder), vars(fta))
    assert coder != fta.TileCoder(CODER.low, CODER.high, CODER.tiles, 8, size=1000)
    compiled = torch.compile(lambda *given: coder(*given), fullgraph=True, backend="eager")
    for indices, values in jax.jit(coder)(point, actions), compiled(torch.tensor(point), torch.tensor(actions)):
        assert_array_equal(indices[:2], coder(point, actions[:2]).indices)
        assert_array_equal(values[:, 0], [1, 1, math.nan, math.nan])
    for bad in actions[2:]:
        with pytest.raises((IndexError, RuntimeError), match="out of"):
            coder(torch.tensor(point), torch.tensor(bad))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: with_actions()(POINTS), TypeError, "has actions=3, but got action=None"),
        (lambda: CODER(POINTS, 0), TypeError, "has actions=None, but got action=0"),
        (lambda: with_actions()(POINTS, 3), IndexError, "action=3 is out of range: actions=3"),
        (lambda: with_actions()(POINTS[0], [0, -1]), IndexError, "action=-1"),
        (lambda: with_actions()(POINTS, 1.0), TypeError, "action must hold integers"),
        (lambda: with_actions()(POINTS, [0, 1, 2]), ValueError, r"action has shape \(3,\).* x\[..., None, :\]"),
        (lambda: with_actions(2), ValueError, "size must be from 3"),
        (lambda: fta.TileCoder(0, 1, 4, 4, actions=0), ValueError, "actions=0"),
        (lambda: fta.TileCoder([0] * 9, 1, 9, 2, actions=2), ValueError, "more than the limit"),
    ],
)
def test_bad_actions_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
