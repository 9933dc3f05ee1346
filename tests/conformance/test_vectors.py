import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import fta
from fta_conformance._vectors import vectors


@pytest.fixture(scope="module")
def text():
    return vectors()


def read(case, key):
    return np.frombuffer(bytes.fromhex(case[key]), np.dtype(case["dtype"]).newbyteorder(">")).astype(case["dtype"])


def words(values):
    return " ".join(value.tobytes()[::-1].hex() for value in np.ravel(values))


def port(case, activate=fta.activate):
    """Fill in a case's answers as a port would, from the documented format alone."""
    if case["check"] == "activation":
        low, high, eta = (float(Fraction(case[key])) for key in ("low", "high", "eta"))
        arguments = read(case, "z"), fta.Tiling(low, high, case["tiles"], eta, ramp=case["ramp"])
        return case | {"output": words(activate(*arguments)), "derivative": words(fta.derivative(*arguments))}
    if case["check"] == "step-rules":
        return case | {"step": words(getattr(fta.step_rules, case["rule"])(read(case, "a"), read(case, "q")))}
    y, discount, alpha, importance = (read(case, key) for key in ("y", "discount", "alpha", "importance"))
    w, x, x_next = (read(case, key).reshape(len(y), -1) for key in ("w", "x", "x_next"))
    update = getattr(fta, f"{case['method'].replace('-', '_')}_update")
    rest = () if case["method"] == "sgd" else (discount, x_next)
    return case | {"w_next": words(update(w, x, y, *rest, alpha=alpha, importance=importance))}


def check(conform, content, **options):
    Path("port.json").write_text(json.dumps(content), **options)
    return conform("--check-vectors", "port.json")


def test_the_command_writes_vectors_that_pass(conform, text):
    assert conform("--write-vectors", "vectors.json")[0] == 0
    assert Path("vectors.json").read_text() == text
    assert conform("--check-vectors", "vectors.json")[0] == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_right_port_passes(conform, text, encoding):
    content = json.loads(text)
    status, printed = check(conform, content | {"cases": list(map(port, content["cases"]))}, encoding=encoding)
    assert status == 0, printed


def test_a_wrong_port_fails_with_the_cause(conform, text):
    content = json.loads(text)
    wrong = [port(case, lambda *arguments: np.maximum(fta.activate(*arguments), 0)) for case in content["cases"]]
    status, printed = check(conform, content | {"cases": wrong})
    assert status == 1
    assert "clipped negatives" in printed


@pytest.mark.parametrize(("name", "key"), [("activation", "output"), ("step-rules", "step"), ("updates", "w_next")])
def test_one_wrong_number_fails(conform, text, name, key):
    content = json.loads(text)
    case = next(case for case in content["cases"] if case["check"] == name)
    values = read(case, key)
    values[np.nanargmax(values)] *= 1.0001
    assert check(conform, content | {"cases": [case | {key: words(values)}]})[0] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content, case: [], "not a file of test vectors"),
        (lambda content, case: content | {"version": 2}, "format version 2"),
        (lambda content, case: content | {"cases": []}, "holds no cases"),
        (lambda content, case: content | {"cases": [case | {"output": "00000000"}]}, "'output' must hold 2304 words"),
        (lambda content, case: content | {"cases": [case | {"z": "0.5"}]}, "8 hexadecimal digits"),
        (lambda content, case: content | {"cases": [case | {"ramp": "Paper"}]}, "'ramp' must be one of"),
        (lambda content, case: content | {"cases": [case | {"tiles": "4"}]}, "'tiles' must be a whole number"),
        (lambda content, case: content | {"cases": [case | {"dtype": "int"}]}, "'int' is missing or unknown"),
        (lambda content, case: content | {"cases": [case | {"tiles": 10**9}]}, "more than 10,000,000 outputs"),
    ],
)
def test_a_damaged_file_is_explained(conform, text, change, message):
    content = json.loads(text)
    status, printed = check(conform, change(content, content["cases"][0]))
    assert status == 2
    assert message in printed
