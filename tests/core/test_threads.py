"""The Numba loops on several threads."""

import sys
import threading

import pytest
import torch

import fta
from fta._tiles.kernels import threads

pytest.importorskip("numba")

TILING = fta.Tiling(-3, 3, 20, ramp="continuous")


@pytest.fixture
def use_threads(monkeypatch):
    monkeypatch.setenv("FTA_KERNELS", "1")
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("shape", [(1031, 131), (2, 70_001), (7, 149, 131)], ids=str)
def test_the_bits_do_not_depend_on_the_threads(use_threads, monkeypatch, shape):
    random = torch.Generator().manual_seed(0)
    z = torch.randn(shape, generator=random).requires_grad_()
    weight = torch.randn(shape[-1] * 20, 2, generator=random).requires_grad_()
    shared, pool = [], threads._pool()
    monkeypatch.setattr(threads, "_pool", lambda: shared.append(True) or pool)

    def results(count):
        use_threads(count)
        features, product = fta.activate(z, TILING), fta.linear(z, TILING, weight)
        of_features = torch.autograd.grad(features, z, features.detach())
        return features, product, *of_features, *torch.autograd.grad(product, (z, weight), product.detach())

    alone = results(1)
    assert not shared
    assert all(map(torch.equal, alone, results(3)))
    assert len(shared) >= 4


def test_an_error_on_another_thread_is_raised():
    taken_up = threading.Event()

    def work(start, stop):
        if start:
            taken_up.set()
            raise MemoryError
        taken_up.wait(60)

    with pytest.raises(MemoryError):
        threads.in_ranges(work, 2, 10**6, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
def test_after_a_fork_and_after_the_main_thread_has_ended(python):
    source = """
        import os, signal, threading, numpy as np, torch, fta
        torch.set_num_threads(2)
        tiling, z = fta.Tiling(-3, 3, 12), np.random.default_rng(0).normal(size=(512, 256)).astype(np.float32)

        def agrees():
            return np.array_equal(fta.activate(torch.from_numpy(z), tiling), fta.activate(z, tiling))

        print(agrees(), threading.active_count(), flush=True)
        if not os.fork():
            signal.alarm(60)
            print(agrees(), threading.active_count(), flush=True)
            os._exit(0)
        os.wait()
        threading.Thread(target=lambda: (threading.main_thread().join(), print(agrees()))).start()
    """
    assert python(source, FTA_KERNELS="1").splitlines() == ["True 2", "True 2", "True"]
