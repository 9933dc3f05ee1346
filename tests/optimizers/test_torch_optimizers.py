import contextlib
import copy
import io
import math
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import fta
from fta_torch import Sliding, SlidingTD

X = torch.randn(16, 3, generator=torch.Generator().manual_seed(0))
Y = X[:, :1] * X[:, 1:2]


@pytest.fixture(params=["loops", "lists", "tensors"])
def path(request, monkeypatch):
    """Each way to take a step: the Numba loops, PyTorch's operations with Python's numbers, and that of a GPU."""
    monkeypatch.setenv("FTA_KERNELS", str(int(request.param == "loops")))
    with NoReads() if request.param == "tensors" else contextlib.nullcontext():
        yield


class NoReads(TorchDispatchMode):
    forbidden = False

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        reads = function in (torch.ops.aten._local_scalar_dense.default, torch.ops.aten.is_nonzero.default)
        assert not (reads and self.forbidden)
        return function(*arguments, **options or {})


def network(dtype=torch.float32):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1)).to(dtype)


def with_gradient(w):
    w.grad = w.clone()
    return w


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
    """All but the count of dropped steps."""
    stored = optimizer.state_dict()
    return copy.deepcopy([model.state_dict(), stored["state"], stored["param_groups"][0]["history"][1:]])


def assert_same(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("rule", [fta.step_rules.sliding, fta.step_rules.normalized(0.5), lambda a, q: a / (2 + a * q)])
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


@pytest.mark.parametrize(("eps", "clip"), [(1e-8, math.inf), (0.1, 0.05)])
def test_a_small_rate_without_momentum_is_adamw(eps, clip, path):
    ours, theirs = network(torch.float64), network(torch.float64)
    train(ours, Sliding(ours.parameters(), 1e-7, momentum=0.0, weight_decay=0.5, eps=eps, max_grad_norm=clip), 5)
    adam = torch.optim.AdamW(theirs.parameters(), 1e-7, betas=(0.0, 0.999), weight_decay=0.5, eps=eps)
    for _ in range(5):
        adam.zero_grad()
        loss_of(theirs).backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), clip)
        adam.step()
    assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-10)


@pytest.mark.parametrize("lr", [0.1, 1e6])
def test_it_learns_at_rates_far_apart(lr):
    model = network()
    assert train(model, Sliding(model.parameters(), lr), 100) < 0.1 * loss_of(network()).item()


@pytest.mark.parametrize("adaptive", [True, False])
def test_a_clip_does_not_weaken_the_brake(adaptive, path):
    w = torch.zeros(())
    w.grad = torch.tensor(-6.0)
    Sliding([w], 1000.0, momentum=0.0, adaptive=adaptive, max_grad_norm=0.5).step(loss=9.0)
    assert w.item() == pytest.approx(3)


@pytest.mark.parametrize(("adaptive", "braked"), [(True, 3), (False, 0.5)])
def test_the_rate_is_the_one_that_was_taken(adaptive, braked, path):
    # On (w - 3)² from 0, P ⊙ g is -1, or -6 without adaptation.
    for lr, expected in ((1e-4, 1e-4), (1000.0, braked)):
        w = torch.zeros(())
        w.grad, optimizer = torch.tensor(-6.0), Sliding([w], lr, adaptive=adaptive, momentum=0.0)
        assert optimizer.rate == 0
        optimizer.step(loss=9.0)
        assert optimizer.rate == pytest.approx(expected, rel=1e-3)


def test_noise_does_not_brake_the_default_rate():
    # 100 weights, each at the mean of its noise. A tenth of the rate that would overshoot is about 0.001.
    w, noise = torch.zeros(100, requires_grad=True), torch.Generator().manual_seed(0)
    optimizer = Sliding([w])
    for _ in range(200):
        optimizer.zero_grad()
        loss = (w - 0.01 * torch.randn(100, generator=noise)).square().sum()
        loss.backward()
        optimizer.step(loss=loss)
    assert 0.8 * 0.003 < optimizer.rate < 0.003


@pytest.mark.parametrize("make", [Sliding, lambda *given: Sliding(*given, adaptive=False), SlidingTD])
@pytest.mark.parametrize("stopped", [[0], [1], [0, 1]])
def test_a_group_whose_rate_is_set_to_zero_stays(make, stopped, path):
    model = network()
    layers = model[0], model[2]
    optimizer = make([{"params": each.parameters()} for each in layers], 0.03)
    train(model, optimizer, 10)
    before = [each.weight.clone() for each in layers]
    for index in stopped:
        optimizer.param_groups[index]["lr"] = 0.0
    train(model, optimizer, 3)
    assert [index for index in (0, 1) if torch.equal(layers[index].weight, before[index])] == stopped


def test_a_cut_in_the_rate_acts_at_once():
    w = with_gradient(torch.ones((), dtype=torch.float64))
    optimizer = Sliding([w], 1e-4)
    for lr in [1e-4] * 100 + [1e-9]:
        before, optimizer.param_groups[0]["lr"] = w.item(), lr
        optimizer.step(loss=1.0)
    assert before - w.item() == pytest.approx(1e-9, rel=1e-3)  # Adam's step on a constant gradient.


def test_an_exact_log_loss_step_moves_the_margin_by_less_than_one():
    w, x = torch.tensor([-2.0, 0.0], requires_grad=True), torch.tensor([3.0, 50.0])
    loss = nn.functional.softplus(-w @ x)
    loss.backward()
    Sliding([w], 1e6, kind="log", momentum=0.0, adaptive=False).step(loss=loss, importance=100.0)
    assert (w @ x).item() == pytest.approx(-6 + 1, abs=1e-4)


def test_groups_have_their_own_rates_and_share_one_size(path):
    a, b = (torch.zeros((), dtype=torch.float64, requires_grad=True) for _ in range(2))
    optimizer = Sliding([{"params": [a]}, {"params": [b], "lr": 2.0}], 0.5, momentum=0.0, adaptive=False)
    torch.optim.lr_scheduler.ConstantLR(optimizer, 0.25)

    def closure():
        loss = (3 * a - b - 4) ** 2 / 2
        loss.backward()
        return loss

    assert optimizer.step(closure).item() == 8
    assert_allclose([a.item(), b.item()], fta.sgd_update([0.0, 0.0], [3.0, -1.0], 4.0, alpha=0.25, rates=[0.5, 2.0]))


def test_a_parameter_without_a_gradient_waits_and_then_starts_afresh(path):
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
def test_a_state_dict_resumes_exactly(make, dtype, path):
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


@pytest.mark.parametrize("make", [Sliding, SlidingTD])
def test_a_bad_loss_or_gradient_changes_nothing_and_is_counted(make, path):
    model = network()
    optimizer = make(model.parameters(), 0.1, **({"weight_decay": 0.1} if make is Sliding else {}))
    train(model, optimizer, 3)
    before = snapshot(model, optimizer)
    for loss, gradient in ((math.nan, 1.0), (-math.inf, 1.0), (math.inf, math.inf), (1.0, math.nan), (1.0, 1e30)):
        model[0].bias.grad.fill_(gradient)
        optimizer.step(**({"loss": torch.tensor(loss)} if make is Sliding else {"error": loss, "decay": 0.5}))
    assert_same(snapshot(model, optimizer), before)
    assert optimizer.dropped == 5


@pytest.mark.parametrize("adaptive", [True, False])
def test_a_batch_without_error_or_importance_moves_nothing(adaptive, path):
    w = with_gradient(torch.ones(2))
    optimizer = Sliding([w], 1000.0, adaptive=adaptive, weight_decay=0.1)
    optimizer.step(loss=1.0, importance=0.0)
    w.grad.zero_()
    optimizer.step(loss=0.0)
    assert (w.tolist(), optimizer.dropped) == ([1, 1], 0)


def test_weights_decay_at_the_braked_rate(path):
    # On (w - 3)² from 1, the step that ends on the target has a rate of 2.
    w, unused, spared = (torch.ones(()) for _ in range(3))
    w.grad, unused.grad, spared.grad = torch.tensor([-4.0, 0, 0])
    groups = [{"params": [w, spared]}, {"params": [unused], "weight_decay": 0.01}]
    Sliding(groups, 1000.0, momentum=0.0).step(loss=4.0)
    assert [w.item(), unused.item(), spared.item()] == pytest.approx([3, 0.98, 1])


def test_a_layout_that_the_loops_cannot_take_gives_the_same_steps():
    models = network(), network()
    models[1][0].weight.data = models[1][0].weight.data.T.contiguous().T
    for model in models:
        train(model, Sliding(model.parameters()), 5)
    assert_close(*(model.state_dict() for model in models))


def test_gradients_whose_values_are_not_in_their_memory(path):
    w, unused = torch.zeros(1, requires_grad=True), torch.ones(3, requires_grad=True)
    loss = (torch.complex(0 * w.detach(), w).conj() - 2j).abs().square().sum() + 0 * torch.sgn(unused).sum()
    w.grad, unused.grad = torch.autograd.grad(loss, [w, unused])
    assert w.grad.is_neg()
    assert unused.grad._is_zerotensor()
    Sliding([w, unused], 1000.0, momentum=0.0).step(loss=loss)
    assert [w.item(), *unused.tolist()] == pytest.approx([-2, 1, 1, 1])


@pytest.mark.parametrize("make", [Sliding, SlidingTD])
@pytest.mark.parametrize("shape", [(6, 4), (1, 6), (2, 2)])
def test_a_state_of_another_shape_is_refused(make, shape, path):
    arguments, w = {"loss": 1.0} if make is Sliding else {"error": 1.0, "decay": 0.0}, with_gradient(torch.ones(4, 6))
    other, optimizer = make([with_gradient(torch.ones(shape))]), make([w])
    other.step(**arguments)
    optimizer.load_state_dict(other.state_dict())
    with pytest.raises(ValueError, match=r"shape \(4, 6\) has a state of another shape"):
        optimizer.step(**arguments)
    assert w.eq(1).all()


@pytest.mark.filterwarnings("ignore:optimizer contains a parameter group with duplicate")
def test_a_parameter_that_is_listed_twice_steps_once(path):
    w = torch.zeros(())
    w.grad = torch.tensor(-6.0)
    Sliding([w, w], 1000.0, momentum=0.0).step(loss=9.0)
    assert w.item() == pytest.approx(3)


def test_eps_is_kept_in_a_state_dict_and_a_group_may_have_its_own():
    a, b = (with_gradient(torch.ones(())) for _ in range(2))
    optimizer = Sliding([{"params": [a]}, {"params": [b]}])
    optimizer.load_state_dict(
        Sliding([{"params": [a]}, {"params": [b], "eps": 3.0}], momentum=0.0, eps=1.0).state_dict()
    )
    optimizer.step(loss=1e6)
    assert [1 - a.item(), 1 - b.item()] == pytest.approx([0.003 / 2, 0.003 / 4], rel=1e-3)


def test_autograd_sees_that_a_step_changed_the_weights():
    model = network()
    optimizer, stale = Sliding(model.parameters()), loss_of(model)
    train(model, optimizer, 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()


@pytest.mark.parametrize("to_none", [True, False])
@pytest.mark.parametrize(
    ("order", "parts"),
    [
        *((each, 1) for each in ("ZBRS", "ZRBS", "RZBS", "BRSZ", "RBSM", "RMBS", "RGBSM")),
        *((each, 1) for each in ("RZBRZBS", "ZBRZBRS", "ZRBZRBS", "RMBRMBS", "MBRMBRS", "MRBMRBS", "BRMBRMBRSM")),
        *((each, 2) for each in ("MBRBRS", "MRBRBS", "MRRBS", "MBRBRMBRBRS", "MRBRBMRBRBS", "RMBRBS")),
    ],
)
def test_a_recorded_loss_lasts_as_long_as_its_gradients(order, parts, to_none):
    # The calls are zero_grad, the model's zero_grad, backward, autograd.grad, record and step. A step may be skipped.
    model = network()
    optimizer = Sliding(model.parameters())
    calls = {
        "Z": lambda: optimizer.zero_grad(to_none),
        "M": lambda: model.zero_grad(to_none),
        "B": lambda: loss_of(model).backward(),
        "G": lambda: torch.autograd.grad(loss_of(model), model.parameters()),
        "R": lambda: optimizer.record(2.0),
        "S": optimizer.step,
    }
    for _ in range(3):
        assert [calls[each]() for each in order][order.index("S")] == 2 * parts


def test_accumulated_losses_are_kept_though_a_gradient_is_zero():
    dead, w = (torch.ones((), requires_grad=True) for _ in range(2))
    optimizer = Sliding([dead, w])
    for _ in range(3):
        (0 * dead + w).backward()
        optimizer.record(1.0)
    assert optimizer.step() == 3


def test_the_losses_of_steps_that_a_grad_scaler_skips_do_not_add_up():
    model, scaler, used = network(), torch.amp.GradScaler("cpu", 2.0**127), []
    optimizer = Sliding(model.parameters())
    for _ in range(20):
        loss = 1000 * loss_of(model)
        scaler.scale(loss).backward()
        optimizer.record(loss)
        stepped = scaler.step(optimizer)
        used.append(None if stepped is None else (stepped / loss).item())
        scaler.update()
        model.zero_grad()
    assert (used[:3], set(used)) == ([None] * 3, {None, 1})


def test_hooks_and_the_profiler_see_a_step():
    optimizer, calls = Sliding([with_gradient(torch.ones(2))]), []
    for register in (optimizer.register_step_pre_hook, register_optimizer_step_post_hook):
        with register(lambda *_: calls.append(1)):
            optimizer.step(loss=1.0)
    with torch.profiler.profile() as profile:
        optimizer.step(loss=1.0)
    assert calls == [1, 1]
    assert "Optimizer.step#Sliding.step" in [event.name for event in profile.events()]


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
    model = network()
    loss = loss_of(model)
    loss.backward()
    gradients = [each.grad.clone() for each in model.parameters()]
    with NoReads() as mode:
        mode.forbidden, optimizer = True, Sliding(model.parameters(), weight_decay=0.1, max_grad_norm=0.01)
        optimizer.record(loss, importance=torch.tensor(2.0))
        optimizer.step()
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
        (lambda w: Sliding([{"params": [w], "maximize": True}]), "does not read 'maximize'"),
        (lambda w: SlidingTD([{"params": [w], "weight_decay": 0.1}]), "does not read 'weight_decay'"),
        (lambda w: Sliding([w], weight_decay=-1), "weight_decay=-1"),
        (lambda w: Sliding([w]).record(w), r"one number, but has shape \(2,\)"),
        (lambda w: SlidingTD([w]).step(w, 0.5), "own trace, so do not pass their mean"),
        (lambda w: Sliding([w], 0.1, rule="sliding"), "rule must be a function"),
        (lambda w: Sliding([with_gradient(w.half())]).step(loss=1.0), "keep the parameters in float32"),
        (lambda w: SlidingTD([{"params": [w], "alpha": -1}]), "alpha=-1"),
        (lambda w: SlidingTD([w]).step(1.0, -1.0), "decay=-1.0"),
        (lambda w: Sliding([w], eps=0), "epsilon must be above 0"),
        (lambda w: Sliding([w], max_grad_norm=0), "max_grad_norm=0"),
        (lambda w: Sliding([{"params": [w], "max_grad_norm": 1.0}]), "cannot have its own max_grad_norm"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(with_gradient(torch.ones(2)))


def test_td_on_a_table_is_the_linear_update(path):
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
    assert [head.item() for head in heads] == pytest.approx([7 * decay, 7.0])


def test_td_learns_from_two_environments_with_an_optimizer_for_each():
    # Each is a chain of two states, whose one reward reaches the first state only through its own trace.
    w = torch.zeros(2, 2, requires_grad=True)
    optimizers = [SlidingTD([w], 1e6, adaptive=False) for _ in range(2)]
    for state in range(2):
        for chain, optimizer in enumerate(optimizers):
            optimizer.zero_grad()
            w[chain, state].backward()
            optimizer.step(state * (1.0 + chain), decay=0.5 * state)
    assert w.tolist() == [[0.5, 1], [1, 2]]


@pytest.mark.parametrize("alpha", [0.1, 1e6])
@pytest.mark.parametrize("adaptive", [True, False])
def test_td_moves_a_weight_by_no_more_than_the_error_where_the_output_is_flat(alpha, adaptive, path):
    w = torch.tensor(-10.0, requires_grad=True)
    w.sigmoid().backward()
    SlidingTD([w], alpha, adaptive=adaptive).step(1 - w.sigmoid(), 0.0)
    assert w.item() == pytest.approx(-9, abs=0.01)


def test_td_learns_the_values_of_another_policy():
    # A walk on five states pays 1 for leaving on the right. The behaviour goes each way alike, and the target policy
    # goes right with probability 0.8. Its values are those of the gambler's ruin.
    w, rng, path = torch.zeros(7, requires_grad=True), np.random.default_rng(0), []
    optimizer, state, decay = SlidingTD([w], 0.02), 3, 0.0
    for move in rng.choice([-1, 1], 6000):
        ratio, value = (0.8 if move == 1 else 0.2) / 0.5, w[state]
        state += move
        optimizer.zero_grad()
        value.backward()
        optimizer.step(ratio * ((state == 6) + w[state] - value), decay)
        state, decay = (3, 0.0) if state in (0, 6) else (state, 0.8 * ratio)
        path.append(w.tolist()[1:6])
    assert_allclose(np.mean(path[3000:], axis=0), (1 - 0.25 ** np.arange(1, 6)) / (1 - 0.25**6), atol=0.03)


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))["main"]


def test_the_streaming_example_learns():
    returns = example("streaming_q_torch")(steps=2000)
    assert np.mean(returns[-5:]) > 2 * np.mean(returns[:10])


def test_the_actor_critic_example_learns():
    returns = example("streaming_actor_critic_torch")(steps=2500)
    assert np.mean(returns[-5:]) > 3 * 22  # Random actions return about 22.


def test_the_ppo_example_learns():
    returns = example("ppo_torch")(rounds=12)
    assert np.mean(returns[-10:]) > 3 * np.mean(returns[:10])
