"""Updates on sharded arrays, unknown sizes, bad indices, data frames and SciPy's arrays, and steps added in place."""

import importlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fta

RANDOM = np.random.default_rng(0)
W, VALUES = (RANDOM.standard_normal((2, size)).astype(np.float32) for size in (20, 3))
INDICES = np.int32([[3, 19, 3], [0, 7, 4]])
CODER = fta.TileCoder([-2] * 2, 2, 1, 2, actions=2)


def everything(w, indices, values):
    x, shared, dense = fta.Sparse(indices, values), fta.Sparse([1, 1, 5], [1.0, 2.0, 3.0]), [0.25] * 20
    both = {"alpha": 0.3, "rates": [0.5, 2.0] * 10}
    traced, trace = fta.td_lambda_update(w, None, x, 1.0, [0.5, 0.9], shared, lam=0.9, **both)
    return (
        fta.sgd_update(w, x, [0, 1], loss="hinge", **both),
        fta.add_step(w * 1, fta.residual_gradient_step(w, shared, 1.0, 0.9, x, alpha=0.3)),
        fta.tabular_td_update(w, indices[:, 0], 1.0, 0.9, 2, alpha=[0.1, 1.0], kappa=dense),
        fta.td_lambda_update(traced, trace, dense, 1.0, 0.9, x, alpha=[0.1, 1.0], lam=[0.9, 0.5])[0],
        fta.tune_rates(fta.TunedRates.start(w, dense), x, 1.0, trace=trace, lam=0.9).memory,
        fta.predict(w, CODER(values[:, :2], indices[:, 0] % 2)),
        fta.predict(w, CODER(values[:, :2], [[0], [1], [0]])),
    )


def assert_as_in_numpy(results):
    for actual, expected in zip(results, everything(W, INDICES, VALUES), strict=True):
        assert_allclose(actual, expected, atol=1e-5)


def test_a_jax_mesh_with_explicit_axes(python):
    source = """
        import jax, numpy as np, fta
        from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
        from tests.core.test_update_arrays import INDICES, VALUES, W, assert_as_in_numpy, everything

        mesh = jax.make_mesh((2,), ("d",), axis_types=(AxisType.Explicit,))

        def put(array, *axes):
            return jax.device_put(array, NamedSharding(mesh, P(*axes)))

        for of_weights, of_features in [(("d",), ("d",)), ((None, "d"), ())]:
            w = put(W, *of_weights)
            results = jax.jit(everything)(w, put(INDICES, *of_features), put(VALUES, *of_features))
            assert_as_in_numpy(results)
            assert all(each.sharding.is_equivalent_to(w.sharding, 2) for each in results[:-2])
        many = fta.Sparse(np.tile(INDICES, 11), np.tile(VALUES, 11))  # Enough to be merged by sorting.
        update = jax.jit(lambda w, x: fta.sgd_update(w, x, 1.0, alpha=1.0))
        sharded = update(put(W, "d"), fta.Sparse(*(put(each, "d") for each in many)))
        np.testing.assert_allclose(sharded, fta.sgd_update(W, many, 1.0, alpha=1.0), atol=1e-5)
        for w, indices, values in [(put(W, "d"), INDICES, VALUES), (put(W[0], "d"), INDICES[0], VALUES[0])]:
            eager = fta.add_step(w, fta.Sparse(indices.tolist(), values.tolist()))
            print(eager.sharding.spec[0], np.allclose(eager, fta.add_step(np.array(w), fta.Sparse(indices, values))))
            print(np.allclose(fta.predict(w, fta.Sparse([3], [1.0])), np.array(w)[..., 3]))
    """
    assert python(source, XLA_FLAGS="--xla_force_host_platform_device_count=2").split() == ["d", "True", "True"] * 2


def test_jax_with_every_strict_setting():
    import jax

    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        assert_as_in_numpy(jax.jit(everything)(W, INDICES, VALUES))
        stacked = jax.eval_shape(lambda w, *x: everything(w, *x)[3], np.stack([W] * 3), INDICES, VALUES)
        assert stacked.shape == (3, 2, 20)
        assert fta.follow_on(jax.numpy.ones((1, 2)), jax.numpy.ones(2), 0.5).tolist() == [[1.5, 1.5]]
        with jax.debug_infs(True), jax.debug_nans(True):
            w = fta.sgd_update(jax.numpy.zeros(2), fta.Sparse([1], [1e10]), 1.0, alpha=1e30)  # alpha * q overflows.
    assert_allclose(w, [0, 1e-10])


@pytest.mark.parametrize("dimension", [0, 1])
def test_a_distributed_tensor(dimension):
    import torch
    from torch import distributed
    from torch.distributed.tensor import Shard, distribute_tensor

    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        mesh = distributed.device_mesh.init_device_mesh("cpu", (1,))
        arrays = [distribute_tensor(torch.tensor(each), mesh, [Shard(dimension)]) for each in (W, INDICES, VALUES)]
        results = everything(*arrays)
        assert_as_in_numpy([each.full_tensor() for each in results])
        assert [each.placements for each in results[:4]] == [arrays[0].placements] * 4
    finally:
        distributed.destroy_process_group()


def test_every_device_of_array_api_strict():
    import array_api_strict as strict

    for device in strict.__array_namespace_info__().devices():
        results = everything(*(strict.asarray(each, device=device) for each in (W, INDICES, VALUES)))
        assert all(each.device == device for each in results)
        assert_as_in_numpy([np.from_dlpack(each.to_device(strict.Device("CPU_DEVICE"))) for each in results])


def test_tensorflow_with_unknown_sizes():
    import tensorflow as tf

    signature = [tf.TensorSpec([None, None], each.dtype) for each in (W, INDICES, VALUES)]
    assert_as_in_numpy(tf.function(everything, input_signature=signature, autograph=False)(W, INDICES, VALUES))


@pytest.mark.parametrize("jit_compile", [False, True])
def test_tensorflow_checks_unknown_sizes_when_it_runs(jit_compile):
    import tensorflow as tf

    def update(w, x, y):
        return fta.sgd_update(w, x, y, alpha=0.1)

    signature = [tf.TensorSpec([None] * rank) for rank in (2, 2, 1)]
    traced = tf.function(update, input_signature=signature, jit_compile=jit_compile)
    assert_allclose(traced(W, W[:1], W[0, :2]), update(W, W[:1], W[0, :2]), atol=1e-6)
    for arguments, message in [
        ((W[:1], W, W[0, :1]), "x has shape .* one example per learner"),
        ((W[:1], W[:1], W[0, :2]), "y has shape .* one example per learner"),
        ((W, W[:, :1], W[0, :2]), "Their last axes must agree"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="shapes_must_fit" if jit_compile else message):
            traced(*arguments)


def with_index(w, indices):
    x = fta.Sparse(indices, [[1.0], [1.0]])
    table = fta.tabular_td_update(w, 0, 1.0, 0.9, indices[:, 0], alpha=1.0)
    return fta.sgd_update(w, x, 1.0, alpha=1.0), fta.add_step(w * 1, x), table, fta.predict(w, x)[:, None]


@pytest.mark.parametrize("framework", ["jax", "tensorflow", "torch"])
def test_compiled_code_gives_nan_to_the_learner_with_a_bad_index_and_no_other(framework):
    library = __import__(framework)
    if framework == "torch":
        compiled, put = library.compile(with_index, fullgraph=True, backend="aot_eager"), library.tensor
    else:
        compiled = library.jit(with_index) if framework == "jax" else library.function(with_index, jit_compile=True)
        put = np.asarray
    for bad in (20, -1, 10**6):
        results = compiled(put(W), put(np.int32([[bad], [3]])))
        for actual, expected in zip(results, with_index(W, np.array([[0], [3]])), strict=True):
            assert np.isnan(np.asarray(actual[0])).any()
            assert_allclose(actual[1], expected[1], atol=1e-6)


@pytest.mark.parametrize("bad", [20, -1])
def test_eager_code_refuses_a_bad_index_and_changes_nothing(bad):
    import tensorflow as tf
    import torch

    for put, error in [
        (np.array, IndexError),
        (torch.tensor, (IndexError, RuntimeError)),
        (tf.Variable, tf.errors.OpError),
    ]:
        for rows in (0, slice(None)):
            w, x = put(W[rows]), fta.Sparse(put(np.array([[3, bad], [3, 4]])[rows]), put(VALUES[rows, :2]))
            for function in (fta.predict, fta.add_step):
                with pytest.raises(error, match=r"(?i)ind(ex|ices)"):
                    function(w, x)
            assert_array_equal(w, W[rows])


@pytest.mark.parametrize("bad", [20, -1])
def test_a_bad_index_among_many_states_never_reads_another_weight(xp, bad):
    x = fta.Sparse(xp.integers([[[3]], [[bad]]]), xp(np.ones((2, 1, 1))))
    for w in W, W[0]:
        if xp.name in ("numpy", "torch", "tensorflow"):
            with pytest.raises(Exception, match=r"(?i)ind(ex|ices)"):
                fta.predict(xp(w), x)
        else:
            assert_array_equal(xp.numpy(fta.predict(xp(w), x)), np.reshape([w[..., 3], w[..., 3] * np.nan], (2, -1)))


def test_booleans_are_no_indices_and_a_list_is_always_checked(xp):
    with pytest.raises(TypeError, match=r"x\.indices must hold integers"):
        fta.predict(xp([1, 2]), fta.Sparse(xp.integers([True, False]), xp([1, 1])))
    with pytest.raises(TypeError, match="state must hold integers"):
        fta.tabular_td_update(xp([1, 2]), True, 1.0, 1.0, 0, alpha=0.1)
    with pytest.raises(IndexError, match=r"x\.indices=-1 is out of range"):
        fta.predict(xp([1, 2]), fta.Sparse([-1], [1.0]))


def test_data_frames_and_series_count_as_numpy():
    import pandas as pd

    frame = pd.DataFrame({"a": [0.5, 2.0], "b": [True, False], "c": [3, 4]}).astype({"a": "Float64"})
    x, w, y = np.array([[0.5, 1, 3], [2, 0, 4]]), W[:, :3], pd.Series([True, False])
    options = {"alpha": 0.1, "loss": "logistic"}
    assert_array_equal(fta.sgd_update(w, frame, y, **options), fta.sgd_update(w, x, [1, -1], **options))
    assert_array_equal(fta.predict(pd.Series(w[0]), frame.iloc[1]), fta.predict(w[0], x[1]))
    assert fta.predict(w[0], fta.Sparse(pd.Series([2]), pd.Series([1.0]))) == w[0, 2]
    with pytest.raises(TypeError, match="masked array"):
        fta.sgd_update(w[0], np.ma.array(x[0], mask=[0, 1, 0]), 1.0, alpha=0.1)


@pytest.mark.parametrize("kind", ["csr_matrix", "csc_array", "coo_array"])
def test_scipy_rows_are_sparse_features(kind):
    from scipy import sparse

    dense = np.where(np.abs(W) > 1.2, W, 0)
    make = getattr(sparse, kind)
    for w, rows, x in [
        (W, dense, dense),
        (W, dense[:1], dense[0]),
        (W[0], dense[1:], dense[1]),
        (W, 0 * dense, 0 * dense),
    ]:
        step = fta.sgd_step(w, make(rows), 1.0, alpha=0.1)
        assert step.indices.shape[-1] == np.count_nonzero(rows, axis=1).max()
        assert_allclose(fta.add_step(w.copy(), step), fta.sgd_update(w, x, 1.0, alpha=0.1), atol=1e-6)
    assert fta.predict(W[0], sparse.csr_array(dense)[0]) == pytest.approx(W[0] @ dense[0])
    assert_allclose(fta.predict(W[0], make(dense)), dense @ W[0], rtol=1e-6)
    with pytest.raises(ValueError, match="one example per learner"):
        fta.sgd_update(W[0], make(dense), 1.0, alpha=0.1)
    with pytest.raises(ValueError, match="last axes must agree"):
        fta.predict(W[0], make(dense[:1, :5]))


@pytest.mark.parametrize("sparse", [False, True])
def test_a_step_is_added_in_place_where_that_is_possible(sparse):
    import tensorflow as tf
    import torch

    step = fta.Sparse([[1, 1], [0, 2]], [[1.0, 2.0], [4.0, 8.0]]) if sparse else [[0.0, 3.0, 0.0], [4.0, 0.0, 8.0]]
    zeros = np.zeros((2, 3))
    in_place = [zeros.copy(), np.zeros((3, 2), np.float16).T, torch.zeros(2, 3), tf.Variable(zeros)]
    copied = [
        zeros.astype(int),
        np.broadcast_to(0.0, (2, 3)),
        torch.zeros(2, 3, requires_grad=True),
        tf.constant(zeros),
    ]
    for w in in_place + copied:
        new = fta.add_step(w, step)
        assert (new is w) == any(w is each for each in in_place)
        assert (new.tolist() if hasattr(new, "tolist") else new.numpy().tolist()) == [[0, 3, 0], [4, 0, 8]]
    assert fta.add_step(copied[2], step).requires_grad


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("library", ["numpy", "torch", "mlx.core"])
@pytest.mark.parametrize(
    "step_of",
    [
        lambda w, x, y: fta.sgd_step(w, x, y, alpha=1e6),
        lambda w, x, y: fta.td_step(w, x, y, 0.5, x, alpha=1e6),
        lambda w, x, y: fta.residual_gradient_step(w, x, y, 0.0, x, alpha=1e6),
        lambda w, x, y: fta.tabular_td_step(w, x.indices.reshape(()), y, 0.0, 0, alpha=1e6),
        lambda w, x, y: fta.td_lambda_step(w, None, x, y, 0.0, x, alpha=1e6, lam=0.5, horizon=1)[0],
    ],
    ids=["sgd", "td", "residual", "tabular", "trace"],
)
def test_steps_can_be_kept_while_their_features_are_refilled(library, step_of):
    library = importlib.import_module(library)
    w, x, steps = library.zeros(4), fta.Sparse(library.zeros(1, dtype=library.int64), library.ones(1)), []
    for index, y in enumerate([2.0, 4.0, 8.0]):
        x.indices[0] = index
        steps.append(step_of(w, x, y))
    x.values[0] = 0
    for step in steps:
        w = fta.add_step(w, step)
    assert w.tolist() == [2, 4, 8, 0]


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize(
    ("learners", "leading"),
    [((), (5,)), ((), (4, 1)), ((), (0,)), ((2,), (5, 2)), ((2,), (3, 4, 1)), ((2, 3), (4, 1, 3))],
)
def test_predictions_for_many_states(xp, learners, leading):
    w, values = RANDOM.integers(-9, 9, (*learners, 20)), RANDOM.integers(-9, 9, (*leading, 3))
    indices = RANDOM.integers(20, size=values.shape)
    dense = (np.eye(20)[indices] * values[..., None]).sum(-2)
    for x in xp(dense), fta.Sparse(xp.integers(indices), xp(values)):
        assert_array_equal(xp.numpy(xp.quick(fta.predict)(xp(w), x)), np.float32((w * dense).sum(-1)), strict=True)


def test_states_in_place_of_the_learners_are_refused(xp):
    with pytest.raises(ValueError, match=r"x has shape \(5, 20\).* states' axes come before the learners'"):
        fta.predict(xp(W), xp(np.ones((5, 20))))


def test_a_sparse_step_on_one_learner_allocates_nothing_of_its_size():
    import tracemalloc

    w, x = np.zeros(10**6), fta.Sparse(np.array([5, 900_000, 5]), np.ones(3))
    tracemalloc.start()
    fta.add_step(w, fta.td_step(w, x, 5.0, 0.0, x, alpha=1e9, rates=w[:1] + 1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < w.nbytes / 10
    assert w[[5, 900_000]].tolist() == pytest.approx([2, 1])
