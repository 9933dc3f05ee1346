"""An example is learned whole or not at all, under an interrupt and from several threads."""

import copy
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest

from fta_streaming import AutoClassifier, AutoRegressor, Regressor, TDPredictor


def state(learner):
    header, arrays = learner.__getstate__()["learned"]
    return header, {name: array.tobytes() for name, array in arrays.items()}


def interrupted(call, line):
    """Raise KeyboardInterrupt before this many lines of the package have run. It says whether it came to that."""

    def trace(frame, event, _):
        nonlocal line
        if "fta_streaming" not in frame.f_code.co_filename:
            return None
        if event == "line" and (line := line - 1) == 0:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.parametrize("kernels", ["1", "0"])
@pytest.mark.parametrize(
    ("make", "rest"),
    [
        (lambda: AutoClassifier(max_inputs=3), ()),
        (AutoRegressor, ()),
        (lambda: Regressor(projections=2), ()),
        (lambda: TDPredictor(lam=0.5), (0.9, {"a": 1.0})),
    ],
    ids=["AutoClassifier", "AutoRegressor", "Regressor", "TDPredictor"],
)
def test_an_interrupt_leaves_the_learner_as_before_or_after(make, rest, kernels, monkeypatch):
    monkeypatch.setenv("FTA_KERNELS", kernels)
    start = make()
    for step in range(35):
        start.learn({"a": step % 5, "b": 1, "c": step}, step % 2, *rest)
    example = {"a": 1000, "c": 35, "new": 1}, 7, *rest  # A far value, a new key and a new class.
    finished = copy.deepcopy(start)
    finished.learn(*example)
    before, after, line = state(start), state(finished), 1
    while interrupted(partial((learner := copy.deepcopy(start)).learn, *example), line):
        if state(learner) == before:
            learner.learn(*example)
        assert state(learner) == after, line
        line += 3 if line < 150 else 11
    assert line > 50


@pytest.mark.parametrize("kind", [AutoClassifier, Regressor])
def test_threads_learn_every_example(kind, tmp_path):
    learner, barrier, interval = kind(), threading.Barrier(3), sys.getswitchinterval()

    def work(thread):
        barrier.wait()
        for step in range(100):
            learner.learn({f"{thread} {step}": 1, "shared": step}, step % 10 + thread)
            learner.predict({"shared": 1})
            if step % 50 == 0:
                learner.save(tmp_path / "model")

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, range(3)))
    finally:
        sys.setswitchinterval(interval)
    header, arrays = learner.__getstate__()["learned"]
    assert len(header["keys"]) == 301
    assert arrays["moments" if kind is Regressor else "ranges"]["count"].sum() == 600
    kind.load(tmp_path / "model")


def test_a_learner_that_would_not_load_replaces_no_file(tmp_path):
    learner = AutoRegressor()
    learner.save(tmp_path / "model")
    good = (tmp_path / "model").read_bytes()
    learner._state.weights["value"] = np.nan
    with pytest.raises(ValueError, match="was not written, because it would not load"):
        learner.save(tmp_path / "model")
    assert (tmp_path / "model").read_bytes() == good


def test_classes_times_inputs_are_bounded_before_anything_is_learned():
    learner, table = AutoClassifier(), pd.DataFrame({"id": [f"user {i}" for i in range(5000)]})
    with pytest.raises(ValueError, match=r"200 classes times 5,000 inputs.*400,000.*max_inputs=2_000"):
        learner.learn_many(table, np.arange(5000) % 200)
    assert state(learner) == state(AutoClassifier())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs signals and fork")
def test_ctrl_c_stops_a_long_table_between_two_rows_and_a_fork_gets_a_learner_that_works(python):
    source = """
        import os, signal, threading, numpy as np
        from fta_streaming import AutoRegressor, sklearn

        x = np.tile(np.random.default_rng(0).normal(size=(50, 1)), (20_000, 1))
        learner, twin = AutoRegressor(), AutoRegressor()
        for each in (learner, twin):
            each.learn_many(x[:100], x[:100, 0])
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
        try:
            learner.learn_many(x, x[:, 0])
        except KeyboardInterrupt:
            rows = int(learner._state.totals["steps"].item()) - 100
        twin.learn_many(x[:rows], x[:rows, 0])
        print(rows < len(x) / 2, learner.predict([1]) == twin.predict([1]))

        model, stop = sklearn.AutoClassifier().partial_fit(x[:50], x[:50, 0] > 0), threading.Event()
        def work():
            while not stop.is_set():
                learner.learn_many([[1.0]] * 300, [1.0] * 300)
                model.partial_fit(x[:300], x[:300, 0] > 0)
        threading.Thread(target=work).start()
        codes = []
        for _ in range(6):
            stop.wait(0.01)
            if not (child := os.fork()):
                signal.alarm(20)
                learner.predict([1]), model.predict([[1]])
                os._exit(0)
            codes.append(os.waitpid(child, 0)[1])
        stop.set()
        print(any(codes))
    """
    assert python(source).split() == ["True", "True", "False"]
