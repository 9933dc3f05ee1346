"""The suite's check `optimizers` fails on faults. That the library passes it is tested with the other checks."""

import pytest

import fta_conformance


@pytest.mark.parametrize(
    ("name", "fault", "finding"),
    [
        ("step._LONG_WINDOW", 1.0, "learns the wrong answer"),  # The rate then follows the last batch.
        ("step._SIGNAL_FRACTION", 0.2, "on Adam's scale: off by"),
        ("step.DEFAULT_RATE", 0.0, "on steady losses: off by"),
        ("td_step._WINDOW", 5.0, "on TD: off by"),
    ],
)
def test_a_fault_is_found(monkeypatch, name, fault, finding):
    monkeypatch.setattr(f"fta._optimizer.{name}", fault)
    assert finding in str(fta_conformance.check(backends="torch", checks="optimizers"))
