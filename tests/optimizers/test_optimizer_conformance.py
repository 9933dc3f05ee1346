"""The suite's check `optimizers` fails on faults. That the library passes it is tested with the other checks."""

import pytest

import fta_conformance


@pytest.mark.parametrize(
    ("name", "fault", "case"),
    [
        ("step._gap", lambda xp, kind, loss: loss, "a linear model"),
        ("step._LEAST_SHARE", 0.5, "the squared loss"),
        ("groups._SQUARES_KEPT", 0.99, "the squared loss"),
        ("td_step._LARGEST_ERROR", 2.0, "TD"),
    ],
)
def test_a_fault_is_found(monkeypatch, name, fault, case):
    monkeypatch.setattr(f"fta._networks.{name}", fault)
    assert f"optimizer on {case}: off by" in str(fta_conformance.check(backends="torch", checks="optimizers"))
