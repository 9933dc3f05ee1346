"""The suite itself, as `make conform` runs it."""

import json
import subprocess
import sys

from fta._arrays import kernels_enabled


def test_the_library_conforms_on_every_backend(tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_DISABLE_MOST_OPTIMIZATIONS")
    command = [sys.executable, "-m", "fta_conformance", "--backends", "numpy,strict,torch,jax,tensorflow,mlx"]
    done = subprocess.run([*command, "--json", "report.json"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    ran = [each for each in json.loads((tmp_path / "report.json").read_text())["results"] if each["status"] != "skip"]
    assert all(result["compared"] > 0 for result in ran)
    assert any(result["mode"] == "kernel" for result in ran) == kernels_enabled()
    ran = [result for result in ran if result["mode"] != "kernel"]
    for check, modes in {"outputs": 12, "jacobians": 10, "tf1-recordings": 11, "trajectory": 11, "network": 5}.items():
        assert sum(result["check"] == check for result in ran) == modes


def test_a_backend_that_was_asked_for_and_is_missing_fails(python):
    source = """
        import sys
        from fta_conformance._cli import main
        sys.modules["jax"] = None
        print("status", main(["--backends", "numpy,jax", "--checks", "step-rules"]))
    """
    printed = python(source)
    assert "The backend jax is not installed." in printed
    assert "status 1" in printed


def test_a_missing_device_fails(conform):
    status, printed = conform("--backends", "torch", "--checks", "step-rules", "--device", "cuda:99")
    assert status == 1
    assert "cannot run on 'cuda:99'" in printed


def test_fast_math_is_named_beside_what_it_changes(python):
    source = "import fta_conformance; print(fta_conformance.check(backends='jax', checks='step-rules'))"
    printed = python(source, XLA_FLAGS="--xla_cpu_enable_fast_math=true", JAX_DISABLE_MOST_OPTIMIZATIONS="0")
    assert "XLA_FLAGS=--xla_cpu_enable_fast_math=true trades accuracy for speed." in printed
    assert ("See: step-rules." if "FAILED" in printed else "It changed no result.") in printed
