"""Each fault is written into a copy of the core, and the named check has to fail on it."""

import shutil
from pathlib import Path

import pytest

import fta

FAULTS = [
    ("outputs", "_pieces.py", "before = z < tiles.left", "before = z <= tiles.left"),
    ("outputs", "_breakpoints.py", "_above(right), _above(end)", "_above(right), end"),
    ("outputs", "_breakpoints.py", "-largest_subnormal, points", "0 * largest_subnormal, points"),
    ("outputs", "_breakpoints.py", "(start + stride * j) / denominator", "float(first) + float(step) * j"),
    ("outputs", "_cells.py", "_BUCKET_SLACK = 0.25", "_BUCKET_SLACK = -0.25"),
    ("outputs", "_shortcut.py", 'z.take(unsure), "right"', 'z.take(unsure), "left"'),
    ("outputs", "_lookup.py", "return xp.clip(z, -BEYOND, BEYOND)", "return z"),
    ("outputs", "_lookup.py", "if constants.shows_subnormals else z", "if False else z"),
    ("outputs", "_namespaces/numpy.py", "dense[np.isnan(z)] = np.nan", "pass"),
    ("outputs", "_tiling.py", "half_widths * width / 2", "eta.value"),
    ("jacobians", "_lookup.py", "fixed = xp.stop_gradient(z)", "fixed = z"),
    ("guarantees", "_tiling.py", "self._double.window)", "self._double.window) - 1"),
    ("layouts", "_layout.py", "-1, axis + 1)", "-1, axis)"),
    ("layouts", "_gather.py", "before += tiling.tiles", "before += 0"),
    ("tf1-recordings", "_radial.py", "[..., :-1]", "[..., 1:]"),
    ("toolkit", "_lookup.py", "above & (z >= tiles.past_right", "above & (z >= tiles.past_end"),
    ("toolkit", "_measures.py", "sample[:, None] < sample", "sample[:, None] <= sample"),
    ("auto-bounds", "_rescale.py", "(square - mean) / count", "(square - mean) / 2"),
    ("auto-bounds", "_rescale.py", "    if training:", "    if True:"),
    ("linear", "_gather.py", "return out + bias", "return out"),
    ("step-rules", "step_rules.py", "_SINGLE_TERMS = 11", "_SINGLE_TERMS = 8"),
    ("step-rules", "step_rules.py", "near = xp.abs(u) < 1\n", "near = xp.abs(u) < 0.01\n"),
    ("updates", "_losses.py", "_NEWTON_STEPS = 5", "_NEWTON_STEPS = 2"),
    ("updates", "_change.py", "else 2.0**40", "else float('inf')"),
    ("updates", "_learners.py", "return merge_repeats(self.xp, x) if", "return x if"),
    ("updates", "_td.py", "x.values, kappa, None", "x.values, kappa * 0 + 1, None"),
    ("updates", "_td.py", "discount_previous * rho_previous * previous", "discount_previous * previous"),
    ("update-gradients", "step_rules.py", "u = a * q\n        near", "u = xp.stop_gradient(a) * q\n        near"),
    ("update-properties", "step_rules.py", "(1 - xp.exp(-u))", "(1.001 - xp.exp(-u))"),
    ("trajectory", "_learners.py", "return base + change", "return base * (1 - 1e-6) + change"),
]


@pytest.mark.parametrize(("check", "file", "right", "wrong"), FAULTS, ids=[f"{f[0]}-{i}" for i, f in enumerate(FAULTS)])
def test_the_fault_is_caught(python, tmp_path, check, file, right, wrong):
    shutil.copytree(Path(fta.__file__).parent, tmp_path / "fta", ignore=shutil.ignore_patterns("__pycache__"))
    source = (tmp_path / "fta" / file).read_text(encoding="utf-8")
    assert source.count(right) == 1
    (tmp_path / "fta" / file).write_text(source.replace(right, wrong), encoding="utf-8")
    script = """
        import sys, fta_conformance
        result = fta_conformance.cases(backends=sys.argv[1], checks=sys.argv[2])[0].run()
        print(result.status, *[finding.cause for finding in result.findings])
    """
    backend = "torch" if check in ("jacobians", "update-gradients") else "numpy"
    status, *cause = python(script, backend, check, cwd=tmp_path).split()
    assert status == "fail"
    assert cause != ["raises"]
