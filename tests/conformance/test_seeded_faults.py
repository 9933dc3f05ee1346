"""Each fault is written into a copy of the core, and the named check has to fail on it.

A fault is found by its text, wherever in the package that stands, so moving code does not disturb it.
"""

import multiprocessing
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

FAULTS = {
    "numpy-eager-outputs": [
        ("before = z < tiles.left", "before = z <= tiles.left"),
        ("_above(right), _above(end)", "_above(right), end"),
        ("-largest_subnormal, points", "0 * largest_subnormal, points"),
        ("(start + stride * j) / denominator", "float(first) + float(step) * j"),
        ("half_widths * width / 2", "eta.value"),
        ("z > BEYOND, np.nan", "z > BEYOND, 0.0"),
        ("np.abs(z) < tiles.zero_below", "np.abs(z) < 0"),
        ('searchsorted(x, "right")', 'searchsorted(x, "left")'),
        ("intercept[0] = np.nan", "intercept[0] = 0"),
    ],
    "numpy-eager-guarantees": [("self._double.window)", "self._double.window) - 1")],
    "numpy-eager-layouts": [
        ("-1, axis + 1)", "-1, axis)"),
        ("before += tiling.tiles", "before += 0"),
        ("_BUCKET_SLACK = 0.25", "_BUCKET_SLACK = -0.25"),
    ],
    "numpy-eager-tf1-recordings": [("[..., :-1], len(z.shape) + 1)", "[..., 1:], len(z.shape) + 1)")],
    "numpy-eager-toolkit": [
        ("above & (flushed > high)", "above & (flushed >= high)"),
        ("sample[:, None] < sample", "sample[:, None] <= sample"),
    ],
    "numpy-eager-auto-bounds": [("(square - mean) / count", "(square - mean) / 2")],
    "numpy-eager-linear": [("return out + xp.with_rank(bias, len(out.shape))", "return out")],
    "numpy-eager-step-rules": [("_SINGLE_TERMS = 11", "_SINGLE_TERMS = 8"), ("xp.abs(u) < 1\n", "xp.abs(u) < 0.01\n")],
    "numpy-eager-updates": [
        ("NEWTON_STEPS = 5", "NEWTON_STEPS = 2"),
        ("= 2.0**40, ", "= float('inf'), "),
        ("x = merge_repeats(self.xp, x)", "pass"),
        ("x.values, kappa, None", "x.values, kappa * 0 + 1, None"),
        ("product(xp, discount, rho)", "discount"),
    ],
    "numpy-eager-update-properties": [("(1 - xp.exp(-u))", "(1.001 - xp.exp(-u))")],
    "numpy-eager-trajectory": [("return base + self.xp.with_rank(", "return base * (1 - 1e-6) + self.xp.with_rank(")],
    "numpy-eager-traces": [
        ("present - past * overlap, step", "present, step"),
        ("target - earlier_prediction", "target - learners.predict(x)"),
        ("past=discount * decay", "past=decay"),
    ],
    "numpy-eager-horizon": [("place + half) <= wanted", "place + half) < wanted")],
    "numpy-kernel-updates": [("return a / (1 + a * q)", "return a / (1.001 + a * q)")],
    "numpy-kernel-outputs": [("z[row, unit] >= ends[", "z[row, unit] > ends[")],
    "strict-eager-outputs": [
        ("size > BEYOND, 0.0, z", "size < 0, 0.0, z"),
        ("size < zero_below", "1 + size < zero_below"),
    ],
    "torch-eager-outputs": [("ends.view(size), x, right=True", "ends.view(size), x, right=False")],
    "torch-eager-jacobians": [("z = xp.where(xp.is_zero(z), 0.0, z)\n        z =", "z =")],
    "torch-eager-update-gradients": [("u = a * q\n        near", "u = xp.stop_gradient(a) * q\n        near")],
    "torch-kernel-jacobians": [("total += slope[i, cell] * out_gradient", "total -= slope[i, cell] * out_gradient")],
    "torch-kernel-linear": [("weight_gradient[start + i, output] +=", "weight_gradient[start + i, output] =")],
    "jax-jit-jacobians": [("jnp.concat([x] * size,", "jnp.concat([x] + [self.stop_gradient(x)] * (size - 1),")],
    "jax-jit-layouts": [("table.at[index].get(", "table.at[index - 1].get(")],
    "tensorflow-xla-outputs": [("tf.zeros([count], out.dtype)", "tf.ones([count], out.dtype)")],
    "tensorflow-graph-outputs": [
        ("tf.where(condition, a, self.like(b, a))", "tf.where(condition, self.like(b, a), a)"),
        ("xp.sign(z - edge * self.width)", "xp.sign(z * (1 / self.width) - edge)"),  # TensorFlow flushes the product.
    ],
}


def run_case(folder, name, results):
    import fta_conformance

    sys.path.insert(0, folder)
    backend, _, check = name.split("-", 2)
    (case,) = [each for each in fta_conformance.cases(backends=backend, checks=check) if str(each) == name]
    result = case.run()
    results.put((sys.modules["fta"].__file__, result.status, [finding.cause for finding in result.findings]))


@pytest.mark.parametrize(
    ("case", "right", "wrong"),
    [pytest.param(case, *fault, id=f"{case}-{i}") for case, faults in FAULTS.items() for i, fault in enumerate(faults)],
)
def test_the_fault_is_caught(tmp_path, case, right, wrong):
    if "kernel" in case and not pytest.importorskip("fta._arrays").kernels_enabled():
        pytest.skip("The kernel is off.")
    core = Path(find_spec("fta").origin).parent
    copy = shutil.copytree(core, tmp_path / "fta", ignore=shutil.ignore_patterns("*.nb?"))  # With its bytecode.
    (file,) = [each for each in copy.rglob("*.py") if right in each.read_text(encoding="utf-8")]
    source = file.read_text(encoding="utf-8")
    assert source.count(right) == 1
    file.write_text(source.replace(right, wrong), encoding="utf-8")

    # Each fault needs a process that has not imported `fta`. They are forked from one that has the frameworks.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "numba", "torch._dynamo", "jax", "tensorflow", "fta_conformance"])
    results = context.SimpleQueue()
    process = context.Process(target=run_case, args=(str(tmp_path), case, results))
    process.start()
    process.join()
    assert process.exitcode == 0
    imported, status, causes = results.get()
    assert (imported, status) == (str(copy / "__init__.py"), "fail")
    assert causes != ["raises"]
