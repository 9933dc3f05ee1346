"""The command `fta-port`, and the files that it writes."""

import io
import json
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import keras
import numpy as np
import pytest
import safetensors.numpy

import fta_tf1
from fta_tf1._port import check, main

FRAMEWORKS = ["torch", "keras", "flax"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def port(acrobot, params_file, capsys):
    def run(to, out, *options, checkpoint=acrobot, params=params_file):
        status = main([str(checkpoint), "--params", str(params), "--to", to, "--out", str(out), *options])
        return status, *capsys.readouterr()

    return run


def python(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_printed_lines_load_each_file_without_tensorflow(port, folder, recorded, monkeypatch):
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    monkeypatch.setenv("FTA_KERNELS", "0")  # Spares the new interpreter their compilation.
    code = ["import json, sys", "sys.modules['tensorflow'] = None", "import numpy, torch", "found = []"]
    for to in FRAMEWORKS:
        status, printed, _ = port(to, folder / f"""it's a "net"\\n {{0}}.{to}""")
        assert status == 0
        assert float(re.search(r"Largest difference.*: (\S+)", printed)[1]) < 1e-3
        states = f"{'torch.tensor' if to == 'torch' else 'numpy.float32'}(json.loads(sys.argv[1]))"
        code += [printed.partition("Load it with:")[2], f"found.append(network({states}).tolist())"]
    found = python("\n".join([*code, "print(json.dumps(found))"]), json.dumps(recorded["states"]))
    np.testing.assert_allclose(found, [recorded["q_values"]] * 3, rtol=0, atol=1e-3)
    assert len(list(folder.iterdir())) == 3


def test_the_installed_command(acrobot, folder):
    command = [Path(sysconfig.get_path("scripts"), "fta-port"), acrobot, "--params", "Params.json", "--to", "keras"]
    done = subprocess.run([*command, "--out", "q.keras"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch("fta-port: error: .*Params.json.*\n", done.stderr)


def test_a_warning_is_one_line_and_keras_itself_opens_the_file(port, params, folder, gives_recorded_q_values):
    (folder / "Params.json").write_text(json.dumps(params | {"individual_tiling": True}))
    status, _, error = port("keras", folder / "q.keras", params=folder / "Params.json")
    assert (status, error.count("fta-port: warning: individual_tiling=True has no effect")) == (0, 1)
    gives_recorded_q_values(keras.saving.load_model(folder / "q.keras"), "keras")


def test_an_ascii_console_gets_lines_that_still_name_the_file(port, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
        assert port("torch", folder / "größe")[0] == 0
    names = {}
    exec(console.buffer.getvalue().partition(b"Load it with:")[2], names)
    assert names["network"][0].in_features == 6


def test_other_names(port, folder, acrobot, save_variables, gives_recorded_q_values):
    variables = fta_tf1.read_variables(acrobot).items()
    prefix = save_variables({name.replace("kernel", "w").replace("dense/", "fc/"): x for name, x in variables})
    assert port("torch", folder / "q", "--names", "dense=fc", "kernel=w", checkpoint=prefix)[0] == 0
    gives_recorded_q_values(fta_tf1.restore(folder / "q", to="torch"), "torch")


def test_the_torch_file_is_a_plain_state_dict(port, folder, acrobot):
    port("torch", folder / "q.safetensors")
    state = safetensors.numpy.load_file(folder / "q.safetensors")
    assert sorted(state) == ["0.bias", "0.weight", "2.bias", "2.weight", "4.bias", "4.weight"]
    np.testing.assert_array_equal(state["4.weight"].T, fta_tf1.read_variables(acrobot)["NoTargetTCDQN/dense_2/kernel"])


def test_a_file_is_replaced_only_when_asked_and_only_by_a_whole_one(port, folder, copied, gives_recorded_q_values):
    out = folder / "q.safetensors"
    out.write_text("mine")
    status, _, error = port("torch", out)
    assert (status, "--force" in error, out.read_text()) == (1, True, "mine")
    (copied / "model.data-00000-of-00001").write_bytes(b"cut")
    status, _, error = port("torch", out, "--force", checkpoint=copied)
    assert (status, "truncated" in error, out.read_text()) == (1, True, "mine")
    assert port("torch", out, "--force")[0] == 0
    gives_recorded_q_values(fta_tf1.restore(out, to="torch"), "torch")
    assert list(folder.iterdir()) == [out]


@pytest.mark.parametrize("name", ["model.index", "model.data-00000-of-00001", "checkpoint", "Params.json"])
def test_the_inputs_are_never_replaced(port, copied, params, name):
    (copied / "Params.json").write_text(json.dumps(params))
    before = (copied / name).read_bytes()
    status, _, error = port("torch", copied / name, "--force", checkpoint=copied, params=copied / "Params.json")
    assert (status, "one of the files to port" in error, (copied / name).read_bytes()) == (1, True, before)


@pytest.mark.parametrize(
    ("to", "name", "message"),
    [("torch", "", "regular file"), ("torch", "missing/q", "does not exist"), ("keras", "q.h5", "ends in .keras")],
)
def test_a_bad_destination(port, folder, to, name, message):
    status, printed, error = port(to, folder / name, "--force")
    assert (status, printed, list(folder.iterdir())) == (1, "", [])
    assert re.fullmatch(f"fta-port: error: .*{message}.*\n", error)


def test_a_failed_check_leaves_no_file(port, folder, acrobot, save_variables):
    variables = fta_tf1.read_variables(acrobot)
    variables["NoTargetTCDQN/dense_2/bias"][0] = np.nan
    status, _, error = port("torch", folder / "q.safetensors", checkpoint=save_variables(variables))
    assert (status, "diverged" in error, list(folder.iterdir())) == (1, True, [])


def test_the_check_refuses_a_network_with_another_eta(acrobot, params):
    right, wrong = (fta_tf1.load(acrobot, params | {"fta_eta": eta}, to="numpy") for eta in (2.0, 1.99))
    with pytest.raises(ValueError, match=r"(?s)differs from the checkpoint.*eta is 2.0 in a and 1.99 in b"):
        check(right, wrong, [6])


@pytest.mark.parametrize("to", FRAMEWORKS)
def test_restore_names_a_missing_or_damaged_file(port, folder, to):
    out = folder / f"q.{to}"
    with pytest.raises(FileNotFoundError, match="no file at"):
        fta_tf1.restore(out, to=to)
    port(to, out)
    out.write_bytes(out.read_bytes()[:5000])
    with pytest.raises(ValueError, match=f"q.{to} is damaged"):
        fta_tf1.restore(out, to=to)


def test_a_missing_framework_names_its_extra(acrobot, params_file):
    code = """
import json, sys
import fta_tf1
frameworks = ["torch", "keras", "flax", "jax", "tensorflow"]
assert not sys.modules.keys() & frameworks
sys.modules.update(dict.fromkeys(frameworks))
errors = []
for to in "torch", "keras", "flax", "numpy":
    try:
        fta_tf1.load(*sys.argv[1:], to=to)
    except ImportError as error:
        errors.append(str(error))
print(json.dumps(errors))
"""
    for error, extra in zip(python(code, acrobot, params_file), [*FRAMEWORKS, "tensorflow"], strict=True):
        assert f"pip install '.[{extra}]'" in error
