import threading

import numpy as np
import pytest

import fta

NARROW, WIDE = fta.Tiling(-1, 1, 4), fta.Tiling(-4, 4, 8)
Z = np.float32([[0.5, 3.0], [-2.0, 9.0]])


def shares_out_of_range(calls):
    return [call.out_of_range for call in calls]


def test_each_call_is_recorded_once_and_in_order(xp):
    with fta.watch() as calls:
        fta.activate(xp(Z), NARROW)
        fta.linear(xp(Z), WIDE, xp(np.ones((16, 40))))
        fta.active_tiles(xp(Z), (NARROW, WIDE))
        fta.activate(xp(Z), fta.Tiling([0, -3], [4, 10], 4), axis=0)
        fta.diagnose(xp(Z), NARROW)
    fta.activate(xp(Z), NARROW)
    assert shares_out_of_range(calls) == [0.75, 0.25, 0.25, 0]


def test_a_call_that_is_being_differentiated_is_recorded(autodiff):
    with fta.watch() as calls:
        _, [(gradient,)] = autodiff.mode.pull(
            lambda z: (fta.activate(z, WIDE),), [autodiff(Z)], [[autodiff(np.tile(np.arange(8), (2, 2)))]]
        )
    assert shares_out_of_range(calls) == [0.25]
    assert autodiff.numpy(gradient)[0, 0] == 5 - 3


def test_blocks_nest_and_end_on_an_error():
    with fta.watch() as outer:
        with pytest.raises(ZeroDivisionError), fta.watch() as inner:
            fta.activate(Z, NARROW), 1 / 0
        fta.activate(Z, WIDE)
    assert (shares_out_of_range(outer), shares_out_of_range(inner)) == ([0.75, 0.25], [0.75])


def test_another_thread_is_not_recorded():
    with fta.watch() as calls:
        thread = threading.Thread(target=fta.activate, args=(Z, NARROW))
        thread.start()
        thread.join()
    assert calls == []


def test_layers_are_recorded_and_auto_fta_after_its_scaling():
    import torch

    from fta_torch import FTA, AutoFTA, FTALinear

    with fta.watch() as calls:
        for layer in (FTA(-1, 1, 4), FTALinear(2, 1, WIDE), AutoFTA()):
            layer(torch.tensor(Z, requires_grad=True))
        torch.func.grad(lambda z: fta.activate(z, WIDE).sum())(torch.tensor(Z))
    assert shares_out_of_range(calls) == [0.75, 0.25, 0, 0.25]


def test_compiled_and_mapped_calls_run_unrecorded():
    import jax
    import tensorflow as tf
    import torch

    def function(z):
        return fta.activate(z, NARROW)

    graphs, expected = [], function(Z)
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph.forward)
    with fta.watch() as calls:
        outputs = [each(torch.tensor(Z)) for each in (compiled, torch.func.vmap(function))]
        outputs += [jax.jit(function)(Z), jax.vmap(function)(jax.numpy.asarray(Z)), tf.function(function)(Z)]
    outputs.append(compiled(torch.tensor(Z)))
    assert (calls, len(graphs)) == ([], 1)
    np.testing.assert_array_equal(outputs, [expected] * 6)
