"""The suite's check `optimizers` fails on faults. That the library passes it is tested with the other checks."""

import pytest

import fta_conformance


@pytest.mark.parametrize(
    ("name", "fault", "finding"),
    [
        ("step._LEAST_SHARE", 1000.0, "learns the wrong answer"),  # Each batch is then sized by its own q.
        ("step._MOST_SHARE", 0.5, "on Adam's scale: off by"),
        ("td_step._Q_SPAN", 5.0, "on TD: off by"),
    ],
)
def test_a_fault_is_found(monkeypatch, name, fault, finding):
    monkeypatch.setattr(f"fta._optimizer.{name}", fault)
    assert finding in str(fta_conformance.check(backends="torch", checks="optimizers"))
