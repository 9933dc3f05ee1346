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


def test_a_right_port_passes(conform, text):
    content = json.loads(text)
    status, printed = check(conform, content | {"cases": list(map(port, content["cases"]))})
    assert status == 0, printed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(conform, text, encoding):
    content = json.loads(text)
    assert check(conform, content | {"cases": content["cases"][:1]}, encoding=encoding)[0] == 0


def test_a_wrong_port_fails_with_the_cause(conform, text):
    content = json.loads(text)
    wrong = [port(case, lambda *arguments: np.maximum(fta.activate(*arguments), 0)) for case in content["cases"][:2]]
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
        (lambda content, case: content | {"cases": [case | {"tiles": 10**9}]}, "limit of 100,000"),
        (lambda content, case: content | {"cases": [case | {"tiles": 10**5}]}, "more than 10,000,000 outputs"),
        (lambda content, case: content | {"cases": [3]}, "a case that is no JSON object"),
    ],
)
def test_a_damaged_file_is_explained(conform, text, change, message):
    content = json.loads(text)
    status, printed = check(conform, change(content, content["cases"][0]))
    assert status == 2
    assert message in printed


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("activation", {"high": "1e999999999"}, "'high' is '1e999999999', which is past the limits"),
        ("activation", {"eta": "1E-999_999_999"}, "'eta' is '1E-999_999_999', which is past the limits"),
        ("activation", {"low": "-1e300"}, "'low' is '-1e300', which is past the limits"),
        ("activation", {"high": "1." + "3" * 2000}, "1,000 characters"),
        ("activation", {"high": "1/0"}, "'high' must be one number, or a ratio such as -3/10, but it is '1/0'"),
        ("activation", {"high": None}, "'high' must be one number"),
        ("activation", {"eta": "-1"}, "is no tiling"),
        ("activation", {"tiles": 2_000_000, "z": "00000000"}, "limit of 100,000, but it is 2000000"),
        ("activation", {"tiles": float("nan")}, "'tiles' must be one number"),
        ("updates", {"alpha": "7fc00000 " * 64}, "'alpha' must hold finite numbers of 0 or more, but has nan"),
        ("updates", {"y": "7f800000 " * 64}, "'y' must hold finite numbers, but has inf"),
        ("step-rules", {"q": "f149f2ca " * 200}, "'q' must hold finite numbers of 0 or more"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_numbers_that_cannot_be_judged_are_named(conform, text, name, change, message):
    content = json.loads(text)
    case = next(case for case in content["cases"] if case["check"] == name)
    status, printed = check(conform, content | {"cases": [case, case | change]})
    assert status == 2
    assert "Case 1 of" in printed
    assert message in printed


def test_a_file_nested_without_end_is_refused(conform):
    Path("deep.json").write_text("[" * 200_000 + "]" * 200_000)
    status, printed = conform("--check-vectors", "deep.json")
    assert status == 2
    assert "nested too deeply" in printed
