"""Honest copies of the sliding step pass. Broken ones fail, and the cause is named."""

import numpy as np
import pytest
import torch

import fta
from fta_conformance import cases, check


def sliding(a, q):
    return (1 - np.exp(-a * q)) / q


def td(size=lambda alpha, h, x, d: sliding(alpha * h, x @ x), discounts=True, along_x=True):
    def update(w, x, reward, discount, x_next, alpha, importance):
        error = reward + (discount if discounts else 1) * (w @ x_next) - w @ x
        difference = x - discount * x_next
        return w + size(alpha, importance, x, difference) * error * (x if along_x else difference)

    return update


def sgd(w, x, y, alpha, importance):
    return w + sliding(alpha * importance, x @ x) * (y - w @ x) * x


def sgd_in_place(w, x, y, alpha, importance):
    w[:] = sgd(w, x, y, alpha, importance)
    return w


RESIDUAL = td(lambda alpha, h, x, d: sliding(alpha * h, d @ d), along_x=False)


@pytest.mark.parametrize(
    ("kind", "function"),
    [
        ("sliding", sliding),
        ("implicit", lambda a, q: a / (1 + a * q)),
        ("capped", lambda a, q: np.minimum(a, 1 / q)),
        ("sgd", sgd),
        ("td", td()),
        ("residual-gradient", RESIDUAL),
    ],
)
def test_an_honest_copy_passes_at_the_paper_level(kind, function):
    report = check(function, backends="numpy", kind=kind)
    assert report.passed, report


@pytest.mark.parametrize(
    ("kind", "function", "cause"),
    [
        ("sliding", lambda a, q: a, "plain step"),
        ("sliding", lambda a, q: 1 - np.exp(-a * q), "not divided by q"),
        ("sliding", lambda a, q: np.expm1(-a * q) / q, "wrong sign"),
        ("sliding", lambda a, q: sliding(2 * a, q), "factor of two"),
        ("sliding", lambda a, q: a / (1 + a * q), "another rule"),
        ("sliding", lambda a, q: sliding(a, q).mean(), "wrong shape"),
        ("td", td(lambda alpha, h, x, d: alpha * h), "plain step"),
        ("td", td(lambda alpha, h, x, d: min(alpha * h, 1 / (x @ x))), "another rule"),
        ("td", td(lambda alpha, h, x, d: h * sliding(alpha, x @ x)), "importance outside the rule"),
        ("td", td(lambda alpha, h, x, d: sliding(alpha, x @ x)), "importance ignored"),
        ("td", td(lambda alpha, h, x, d: sliding(alpha * h, np.sqrt(x @ x))), "norm not squared"),
        ("td", td(lambda alpha, h, x, d: sliding(2 * alpha * h, x @ x)), "factor of two"),
        ("td", td(lambda alpha, h, x, d: sliding(alpha * h, d @ x)), "rejected q"),
        ("td", td(discounts=False), "missing discount"),
        ("td", RESIDUAL, "wrong direction"),
        ("sgd", lambda w, *rest: 2 * w - sgd(w, *rest), "wrong sign"),
        ("sgd", lambda w, *rest: sgd(w, *rest)[:, None], "wrong shape"),
        ("sgd", sgd_in_place, "changed input"),
    ],
)
def test_a_broken_copy_is_caught_and_its_cause_named(kind, function, cause):
    report = check(function, backends="numpy", kind=kind)
    assert report.causes == [cause], report


def batched(rule):
    def update(w, x, y, alpha, importance):
        return w + (rule(alpha * importance, (x * x).sum(-1)) * (y - (w * x).sum(-1)))[..., None] * x

    return update


@pytest.mark.parametrize(
    ("kind", "function", "cause"),
    [
        ("sliding", sliding, "cancellation"),
        ("sliding", lambda a, q: -np.expm1(-a * q) / q, "division by zero"),
        ("sgd", batched(sliding), "cancellation"),
        ("sgd", batched(lambda a, q: -np.expm1(-a * q) / q), "division by zero"),
        ("sgd", batched(fta.step_rules.sliding), "overflow"),
    ],
)
def test_the_exact_level_finds_numerical_faults(kind, function, cause):
    report = check(function, backends="numpy", kind=kind, level="exact")
    assert report.causes == [cause], report


def td_lambda(mistake=None):
    """True online TD(λ) as textbooks lay it out, with the sliding step in place of α."""

    def update(w, trace, x, reward, discount, x_next, alpha, lam, rho, importance):
        z, v_old, last_discount = trace or (0 * w, 0, 0)
        v, v_next = w @ x, w @ x_next
        a = alpha * rho * (1 if mistake == "no importance" else importance)
        size = a if mistake == "plain" else sliding(a, x @ x)
        decay = lam * (1 if mistake == "rho misses the trace" else rho)
        decay *= 0.9 if mistake == "trace outlives the episode" else last_discount
        z = decay * z + size * (1 - decay * (z @ x) * (mistake != "accumulating")) * x
        drift = 0 if mistake == "no old prediction" else v - v_old
        return w + (reward + discount * v_next - v + drift) * z - size * drift * x, (z, v_next, discount)

    return update


def test_an_honest_td_lambda_passes_with_a_trace_of_its_own():
    report = check(td_lambda(), backends="numpy", kind="td-lambda")
    assert report.passed, report


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (td_lambda("plain"), "plain step"),
        (td_lambda("accumulating"), "on policy, with one λ and one discount"),
        (td_lambda("no old prediction"), "on policy, with one λ and one discount"),
        (td_lambda("trace outlives the episode"), "episodes that end"),
        (td_lambda("rho misses the trace"), "off policy"),
        (td_lambda("no importance"), "importance ignored"),
        (lambda *arguments: td_lambda()(*arguments)[0], "(w, trace)"),
    ],
)
def test_a_broken_td_lambda_is_caught_at_the_first_thing_that_it_gets_wrong(function, words):
    report = check(function, backends="numpy", kind="td-lambda")
    assert not report.passed
    assert words in str(report)


@pytest.mark.parametrize("cut_off", [None, "alpha", "lam"])
def test_td_lambda_needs_both_gradients_at_the_exact_level(cut_off):
    def update(*arguments):
        named = dict(zip(("alpha", "lam", "rho", "importance"), arguments[6:], strict=True))
        return fta.td_lambda_update(*arguments[:6], **{k: v.detach() if k == cut_off else v for k, v in named.items()})

    result = cases(update, backends="torch", kind="td-lambda", level="exact")[0].run()
    assert [finding.cause for finding in result.findings] == (["no gradient"] if cut_off else [])


def test_a_step_size_without_a_gradient_is_caught():
    function = batched(lambda a, q: fta.step_rules.sliding(a.detach(), q))
    case = cases(function, backends="torch", kind="sgd", level="exact", checks="update-gradients")[0]
    assert case.run().findings[0].cause == "no gradient"


def test_compiled_expm1_is_caught_where_eager_passes():
    def rule(a, q):
        return torch.where(q == 0, a, -torch.expm1(-a * q) / q)

    report = check(rule, backends="torch", kind="sliding", level="exact")
    assert [result.status for result in report.results] == ["pass", "fail"]
    assert report.causes == ["cancellation"]


def test_the_library_is_exact_as_a_candidate():
    def update(*arrays):
        return fta.td_update(*arrays[:5], alpha=arrays[5], importance=arrays[6])

    report = check(update, backends="numpy", kind="td", level="exact")
    assert report.passed, report
