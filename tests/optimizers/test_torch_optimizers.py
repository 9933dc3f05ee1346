import copy
import io
import math
import os
import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import fta
from fta_torch import Sliding, SlidingTD

X = torch.randn(16, 3, generator=torch.Generator().manual_seed(0))
Y = X[:, :1] * X[:, 1:2]


def network(dtype=torch.float32):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1)).to(dtype)


def loss_of(model):
    dtype = model[0].weight.dtype
    return nn.functional.mse_loss(model(X.to(dtype)), Y.to(dtype))


def train(model, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_of(model)
        loss.backward()
        if isinstance(optimizer, SlidingTD):
            optimizer.step(-loss, 0.5)
        else:
            optimizer.step(loss=loss)
    return loss.item()


def snapshot(model, optimizer):
    return copy.deepcopy([model.state_dict(), {str(k): v for k, v in optimizer.state_dict()["state"].items()}])


def assert_same(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("rule", [fta.step_rules.sliding, fta.step_rules.capped, lambda a, q: a / (2 + a * q)])
def test_one_example_on_a_linear_model_is_sgd_update(rule):
    w, expected = torch.zeros(3, dtype=torch.float64, requires_grad=True), np.zeros(3)
    optimizer = Sliding([w], 0.3, momentum=0.0, adaptive=False, rule=rule)
    for importance, (x, y) in enumerate(zip(X.double(), Y.double()[:, 0], strict=True)):
        optimizer.zero_grad()
        loss = (w @ x - y) ** 2 / 2
        loss.backward()
        optimizer.step(loss=loss, importance=importance)
        expected = fta.sgd_update(expected, x.numpy(), y.item(), alpha=0.3, importance=importance, rule=rule)
    assert_allclose(w.detach(), expected, rtol=1e-13)


def test_a_small_rate_without_momentum_is_adam():
    ours, theirs = network(torch.float64), network(torch.float64)
    train(ours, Sliding(ours.parameters(), 1e-7, momentum=0.0), 5)
    adam = torch.optim.Adam(theirs.parameters(), 1e-7, betas=(0.0, 0.999))
    for _ in range(5):
        adam.zero_grad()
        loss_of(theirs).backward()
        adam.step()
    assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-11)


@pytest.mark.parametrize("lr", [0.1, 1e6])
def test_it_learns_at_rates_far_apart(lr):
    model = network()
    assert train(model, Sliding(model.parameters(), lr), 100) < 0.1 * loss_of(network()).item()


def test_a_log_loss_step_moves_the_margin_by_less_than_one():
    w, x = torch.tensor([-2.0, 0.0], requires_grad=True), torch.tensor([3.0, 50.0])
    loss = nn.functional.softplus(-w @ x)
    loss.backward()
    Sliding([w], 1e6, kind="log", momentum=0.0).step(loss=loss, importance=100.0)
    assert (w @ x).item() == pytest.approx(-6 + 1, abs=1e-4)


def test_groups_have_their_own_rates_and_share_one_size():
    a, b = (torch.zeros((), dtype=torch.float64, requires_grad=True) for _ in range(2))
    optimizer = Sliding([{"params": [a]}, {"params": [b], "lr": 2.0}], 0.5, momentum=0.0, adaptive=False)
    torch.optim.lr_scheduler.ConstantLR(optimizer, 0.25)

    def closure():
        loss = (3 * a - b - 4) ** 2 / 2
        loss.backward()
        return loss

    assert optimizer.step(closure).item() == 8
    assert_allclose([a.item(), b.item()], fta.sgd_update([0.0, 0.0], [3.0, -1.0], 4.0, alpha=0.25, rates=[0.5, 2.0]))


def test_a_parameter_without_a_gradient_waits_and_then_starts_afresh():
    model = network(torch.float64)
    optimizer, before = Sliding(model.parameters(), 1e-7, momentum=0.0), model[0].weight.detach().clone()
    model[0].requires_grad_(False)
    train(model, optimizer, 20)
    assert model[0].weight not in optimizer.state
    assert_same(model[0].weight.detach(), before)
    model[0].requires_grad_(True)
    train(model, optimizer, 1)
    assert_close(before - model[0].weight, 1e-7 * model[0].weight.grad.sign(), rtol=1e-3, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("make", [Sliding, SlidingTD])
def test_a_state_dict_resumes_exactly(make, dtype):
    model = network(dtype)
    optimizer, file = make(model.parameters(), 0.5), io.BytesIO()
    train(model, optimizer, 5)
    torch.save(optimizer.state_dict(), file)
    resumed = copy.deepcopy(model)
    other = make(resumed.parameters(), 123.0)
    other.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    pickled = pickle.loads(pickle.dumps((model, optimizer)))
    for pair in ((model, optimizer), (resumed, other), pickled):
        train(*pair, 5)
        assert_same(snapshot(*pair), snapshot(model, optimizer))


@pytest.mark.parametrize(
    ("loss", "gradient"), [(-1.0, 1.0), (math.nan, math.nan), (math.inf, math.inf), (1.0, math.nan), (1.0, 1e30)]
)
def test_a_bad_loss_or_gradient_changes_nothing(loss, gradient):
    model = network()
    optimizer = Sliding(model.parameters(), 0.1)
    train(model, optimizer, 3)
    before = snapshot(model, optimizer)
    model[0].bias.grad.fill_(gradient)
    optimizer.step(loss=torch.tensor(loss))
    assert_same(snapshot(model, optimizer), before)


@pytest.mark.parametrize("kind", ["squared", "log"])
@pytest.mark.parametrize("gradient", [0.0, 1.0])
def test_a_loss_of_zero_takes_no_step(kind, gradient):
    w = torch.ones(2)
    w.grad, optimizer = torch.full((2,), gradient), Sliding([w], 1.0, kind=kind)
    optimizer.step(loss=0.0)
    assert w.tolist() == [1, 1]
    assert all(each.isfinite().all() for own in optimizer.state.values() for each in own.values())


def test_grad_scaler_gives_the_unscaled_steps():
    scaled, plain, scaler = network(), network(), torch.amp.GradScaler("cpu")
    optimizer = Sliding(scaled.parameters(), 1.0)
    for _ in range(3):
        optimizer.zero_grad()
        loss = loss_of(scaled)
        scaler.scale(loss).backward()
        scaler.step(optimizer, loss=loss)
        scaler.update()
    train(plain, Sliding(plain.parameters(), 1.0), 3)
    assert_same(scaled.state_dict(), plain.state_dict())


def test_a_step_reads_no_value_and_keeps_the_gradients():
    class Reads(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            assert function not in (torch.ops.aten._local_scalar_dense.default, torch.ops.aten.is_nonzero.default)
            return function(*arguments, **options or {})

    model = network()
    loss = loss_of(model)
    loss.backward()
    gradients = [each.grad.clone() for each in model.parameters()]
    with Reads():
        Sliding(model.parameters(), 0.1, kind="log").step(loss=loss, importance=torch.tensor(2.0))
        SlidingTD(model.parameters()).step(loss, torch.tensor(0.5))
    assert_same([each.grad for each in model.parameters()], gradients)


def test_sparse_gradients_are_taken_as_dense():
    tables = [nn.Embedding.from_pretrained(X.clone(), freeze=False, sparse=sparse) for sparse in (True, False)]
    for table in tables:
        loss = table(torch.tensor([1, 1, 4])).square().mean()
        loss.backward()
        Sliding(table.parameters(), 0.1).step(loss=loss)
    assert_close(*(table.weight for table in tables))
    assert not torch.equal(tables[0].weight, X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: Sliding([w], 0.1).step(), r"step\(loss=loss\)"),
        (lambda w: Sliding([w], 0.1).step(lambda: None), "closure that returns the loss"),
        (lambda w: Sliding([w], 0.1).step(loss=w), r"one number, but has shape \(2,\)"),
        (lambda w: Sliding([w], 0.1).step(loss=1.0, importance=-1), "importance=-1"),
        (lambda w: Sliding([w], -0.1), "lr=-0.1"),
        (lambda w: Sliding([w], 0.1, kind="mse"), "'squared', 'log'"),
        (lambda w: Sliding([{"params": [w], "momentum": 1.0}], 0.1), "momentum=1.0"),
        (lambda w: Sliding([{"params": [w], "kind": "log"}], 0.1), "cannot have its own kind"),
        (lambda w: Sliding([w], 0.1, rule="sliding"), "rule must be a function"),
        (lambda w: Sliding([w], 0.1).step(loss=1.0), "keep the parameters in float32"),
        (lambda w: SlidingTD([{"params": [w], "alpha": -1}]), "alpha=-1"),
        (lambda w: SlidingTD([w]).step(1.0, 2.0), "decay=2.0"),
    ],
)
def test_mistakes_are_named(call, message):
    w = torch.ones(2, dtype=torch.float16)
    w.grad = w.clone()
    with pytest.raises((ValueError, TypeError), match=message):
        call(w)


def test_td_on_a_table_is_the_linear_update():
    # With features of length 1 the running mean of q is 1, and no state is seen twice, so no prediction is revised.
    w, trace, expected = torch.zeros(5, dtype=torch.float64, requires_grad=True), None, np.zeros(5)
    optimizer, states = SlidingTD([w], 0.7, adaptive=False), np.eye(5)
    for state, reward in enumerate([0.5, -0.25, 1.0, 0.75]):
        optimizer.zero_grad()
        w[state].backward()
        optimizer.step(reward + 0.9 * w[state + 1] - w[state], 0.9 * 0.8)
        expected, trace = fta.td_lambda_update(
            expected, trace, states[state], reward, 0.9, states[state + 1], alpha=0.7, lam=0.8
        )
    assert_allclose(w.detach(), expected, rtol=1e-14)


@pytest.mark.parametrize("decay", [0.0, 0.5])
def test_td_credits_a_parameter_that_the_last_prediction_did_not_use(decay):
    heads = [torch.zeros((), requires_grad=True) for _ in range(2)]
    optimizer = SlidingTD(heads, 1e6)
    for head, error in zip(heads, (0.0, 7.0), strict=True):
        optimizer.zero_grad()
        head.backward()
        optimizer.step(error, decay)
    assert [head.item() for head in heads] == pytest.approx([decay, 1.0])


def test_the_example_learns():
    main = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "streaming_q_torch.py"))["main"]
    returns = main(steps=2500)
    assert np.mean(returns[-5:]) > 2 * np.mean(returns[:10])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="The second replica is a fork.")
def test_replicas_take_the_steps_of_one_large_batch(python, tmp_path):
    source = """
        import os, sys, torch, fta_torch
        from torch import distributed

        def train(rows, wrap, **options):
            torch.manual_seed(0)
            x, model = torch.randn(8, 3).double(), torch.nn.Linear(3, 1).double()
            wrapped, optimizer = wrap(model), fta_torch.Sliding(model.parameters(), 10.0, **options)
            for _ in range(5):
                optimizer.zero_grad()
                loss = (wrapped(x[rows]) - x[rows, :1] ** 2).square().mean()
                loss.backward()
                optimizer.step(loss=loss)
            return model.weight.detach(), optimizer

        torch.set_num_threads(1)
        torch.optim.SGD([torch.zeros(1)])  # The first optimizer imports much, which one process can do for both.
        rank = int(os.fork() == 0)
        distributed.init_process_group("gloo", "file://" + sys.argv[1], rank=rank, world_size=2)
        weight, optimizer = train(slice(4 * rank, 4 * rank + 4), torch.nn.parallel.DistributedDataParallel)
        before = weight.clone()
        optimizer.step(loss=[5.0, -1.0][rank])
        print(torch.equal(weight, before), flush=True)
        print(torch.allclose(weight, train(slice(8), lambda model: model, replicas=False)[0], 1e-12, 0), flush=True)
        distributed.destroy_process_group()
        os._exit(0 if rank else os.waitstatus_to_exitcode(os.wait()[1]))
    """
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    assert python(source, tmp_path / "store", GLOO_SOCKET_IFNAME=loopback).count("True") == 4
