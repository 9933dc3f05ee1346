import copy
import io
import pickle

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

import fta
from fta._tiles import MovedTiling
from fta_conformance._reference.floats import FLOAT32
from fta_conformance._trials.probes import PLAIN, special_probe
from fta_torch import FTA, AutoFTA, FTALinear

USUAL, FINE = fta.Tiling(-20, 20, 20), fta.Tiling(-20, 20, 400)
Z = torch.tensor(np.random.default_rng(0).uniform(-24, 24, (300, 16)), dtype=torch.float32)


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


def test_fta_has_no_state_and_says_what_it_is():
    layer = FTA(-20, 20, 20)
    assert (layer.state_dict(), list(layer.parameters()), layer.tiling) == ({}, [], USUAL)
    assert repr(layer) == "FTA(low=-20.0, high=20.0, tiles=20, eta=2.0, ramp='paper', axis=-1)"
    assert "in_features=16, out_features=3, tiling=Tiling(low=-20.0" in repr(FTALinear(16, 3, USUAL))


@pytest.mark.parametrize("tiling", [USUAL, FINE, (USUAL, FINE)], ids=["dense", "gathered", "several"])
@pytest.mark.parametrize("bias", [True, False])
def test_fta_linear_trades_weights_and_gradients_with_linear(tiling, bias):
    fused = FTALinear(16, 3, tiling, bias)
    dense = nn.Linear(fused.weight.shape[1], 3, bias)
    dense.load_state_dict(fused.state_dict())
    outputs = fused(Z), dense(FTA.from_tiling(tiling)(Z))
    torch.testing.assert_close(*outputs)
    sum(out.square().mean() for out in outputs).backward()
    torch.testing.assert_close(fused.weight.grad, dense.weight.grad)


def test_copies_give_the_same_outputs():
    model = nn.Sequential(FTA([-20] * 16, 20, 2, ramp="continuous"), FTALinear(32, 3, (USUAL, FINE)))
    file = io.BytesIO()
    torch.save(model, file)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), loaded):
        assert torch.equal(other(Z), model(Z))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_a_cast_does_not_round_the_edges(dtype):
    z = Z.to(dtype)
    wide = z.numpy() if dtype == torch.float64 else z.float().numpy()
    assert torch.equal(FTA.from_tiling(FINE).to(dtype)(z), torch.tensor(fta.activate(wide, FINE)).to(dtype))
    assert FTALinear(16, 3, FINE).to(dtype)(z).dtype == dtype


@pytest.mark.parametrize("tiling", [USUAL, FINE], ids=["dense", "gathered"])
def test_autocast(tiling):
    model = nn.Sequential(nn.Linear(16, 16), FTALinear(16, 3, tiling))
    with torch.autocast("cpu", torch.bfloat16):
        hidden, out = model[0](Z), model(Z)
    assert out.dtype == torch.bfloat16
    torch.testing.assert_close(out.float(), model[1](hidden.float()), atol=0.01, rtol=0.01)
    out.sum().backward()
    assert all(parameter.grad.dtype == torch.float32 and parameter.grad.any() for parameter in model.parameters())


def test_a_model_made_on_the_meta_device():
    with torch.device("meta"):
        model = nn.Sequential(FTA(-20, 20, 2), FTALinear(32, 3, USUAL))
        assert model(torch.empty(5, 16)).shape == (5, 3)
    model.to_empty(device="cpu")[1].reset_parameters()
    assert model(Z).isfinite().all()


@pytest.mark.parametrize("make", [FTA.from_tiling, lambda tiling: FTALinear(16, 3, tiling)], ids=["FTA", "FTALinear"])
def test_more_layers_than_the_recompile_limit_compile_whole_at_three_batch_sizes(make):
    for eta in np.linspace(0, 5, torch._dynamo.config.recompile_limit + 2).tolist():
        layer = make(fta.Tiling(-20, 20, 20, eta))
        compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
        for batch in (1, 7, 64):
            torch.testing.assert_close(compiled(Z[:batch]), layer(Z[:batch]))


@pytest.mark.parametrize("ramp", ["paper", "continuous"])
def test_first_made_and_called_in_inference_mode_then_trained(ramp):
    with torch.inference_mode():
        layer = FTA(-20, 20, 20, ramp=ramp)
        layer(Z)
    z = Z.clone().requires_grad_()
    layer(z).sum().backward()
    assert_array_equal(z.grad, fta.derivative(Z.numpy(), layer.tiling, flatten=False).sum(-1))


def test_per_sample_gradients_with_torch_func():
    layer = FTALinear(16, 1, USUAL)

    def output(parameters, z):
        return torch.func.functional_call(layer, parameters, z)[0]

    gradients = torch.func.vmap(torch.func.grad(output), (None, 0))(dict(layer.named_parameters()), Z)
    assert_array_equal(gradients["weight"][:, 0].detach(), fta.activate(Z.numpy(), USUAL))


def test_strict_export_with_any_batch_size():
    model = nn.Sequential(FTA(-20, 20, 2), FTALinear(32, 3, FINE))
    program = torch.export.export(model, (Z[:4],), dynamic_shapes=[{0: torch.export.Dim("batch")}], strict=True)
    file = io.BytesIO()
    torch.export.save(program, file)
    torch.testing.assert_close(torch.export.load(io.BytesIO(file.getvalue())).module()(Z), model(Z))


def run_in_onnxruntime(model, z, path):
    torch.onnx.export(model.eval(), (z[:4],), path, dynamic_shapes=[{0: "batch"}], input_names=["z"], verbose=False)
    return onnxruntime.InferenceSession(path).run(None, {"z": z.numpy()})[0]


def test_onnx_has_the_references_outputs(tmp_path):
    case = special_probe(PLAIN[3], FLOAT32)
    out = run_in_onnxruntime(FTA(*case.setting.arguments), torch.tensor(case.z), tmp_path / "fta.onnx")
    assert_array_equal(out, case.values.reshape(len(case.z), -1))


@pytest.mark.parametrize(
    ("key", "edges"),
    [("c", torch.arange(-1, 1, 0.1)), ("_c", torch.linspace(-1, 0.9, 20)), ("c_mat", torch.arange(-1, 1, 0.1)[None])],
)
def test_another_implementations_state_dict(key, edges):
    def model(bound):
        return nn.Sequential(nn.Linear(2, 2), FTA(-bound, bound, 20))

    stored = model(1).state_dict() | {f"1.{key}": edges}
    loaded = model(1)
    loaded.load_state_dict(stored)
    assert torch.equal(loaded[0].weight, stored["0.weight"])
    assert f"1.{key}" in stored
    with pytest.raises(RuntimeError, match=f'"1.{key}" holds another.*from -1 to 0.9.*low=-2.0'):
        model(2).load_state_dict(stored)


def test_another_implementations_edges_on_a_device_without_float64():
    class OnMetal(torch.Tensor):
        def double(self):
            raise TypeError("This device has no float64.")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    edges = {"c": torch.arange(-1, 1, 0.1).as_subclass(OnMetal)}
    FTA(-1, 1, 20).load_state_dict(edges)
    with pytest.raises(RuntimeError, match=r"from -1 to 0\.9"):
        FTA(-2, 2, 20).load_state_dict(edges)


def trained_auto_fta():
    layer = AutoFTA()
    layer(Z), layer(3 * Z)
    return layer.eval()


def test_auto_fta_learns_its_scale_in_training_and_keeps_it_in_the_state_dict():
    layer, mean_square = AutoFTA().eval(), 5 * Z.double().square().mean().item()
    layer.load_state_dict(trained_auto_fta().state_dict())
    assert_allclose(layer(Z), fta.activate(Z.numpy() / mean_square**0.5, fta.Tiling(-4, 4, 20)), atol=1e-5)
    assert_allclose(layer.running_state, [2, mean_square], rtol=1e-6)
    assert list(layer.parameters()) == []
    assert torch.equal(pickle.loads(pickle.dumps(layer))(Z), layer(Z))
    layer.reset_parameters()
    assert torch.equal(layer(Z), FTA(-4, 4, 20)(Z))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_a_cast_does_not_round_the_scale(dtype):
    layer = trained_auto_fta().to(dtype)
    assert layer.running_state.tolist() == trained_auto_fta().running_state.tolist()
    assert layer.train()(Z.to(dtype)).dtype == dtype


def test_onnx_of_fta_linear_and_auto_fta(tmp_path):
    class Branches(nn.ModuleList):
        def forward(self, z):
            return torch.cat([branch(z) for branch in self], dim=-1)

    model = Branches([FTALinear(16, 3, USUAL), FTALinear(16, 3, FINE), trained_auto_fta()])
    assert_allclose(run_in_onnxruntime(model, Z, tmp_path / "model.onnx"), model(Z).detach(), atol=1e-6)


def test_channels_keep_the_memory_format_of_the_input():
    z = torch.randn(2, 3, 5, 5)
    for layer in (FTA(-1, 1, 4, axis=1), AutoFTA(4, axis=1)):
        assert layer(z).view(2, -1).shape == (2, 300)
        assert layer(z.to(memory_format=torch.channels_last)).is_contiguous(memory_format=torch.channels_last)


# torch.fx and TorchScript

EACH_LAYER = pytest.mark.parametrize(
    "make", [lambda: FTA(-20, 20, 20), lambda: FTALinear(16, 3, USUAL), AutoFTA], ids=["FTA", "FTALinear", "AutoFTA"]
)


@EACH_LAYER
def test_fx_keeps_a_layer_whole(make):
    model = nn.Sequential(nn.Linear(16, 16), make()).eval()
    traced = torch.fx.symbolic_trace(model)
    assert [node.target for node in traced.graph.nodes if node.op == "call_module"] == ["0", "1"]
    assert list(traced.state_dict()) == list(model.state_dict())
    assert torch.equal(pickle.loads(pickle.dumps(traced))(Z), model(Z))


@EACH_LAYER
def test_fx_traces_a_layer_by_itself(make):
    layer = make()
    assert torch.equal(torch.fx.symbolic_trace(copy.deepcopy(layer))(Z), layer(Z))


def test_fx_runs_a_hook_once():
    model = nn.Sequential(FTA(-20, 20, 20))
    model[0].register_forward_hook(lambda layer, inputs, out: out + 1)
    assert_array_equal(torch.fx.symbolic_trace(model)(Z), fta.activate(Z.numpy(), USUAL) + 1)


@EACH_LAYER
def test_script_is_refused_with_the_alternative(make):
    for model in (make(), nn.Sequential(nn.ReLU(), nn.Sequential(make()))):
        with pytest.raises(NotImplementedError, match=r"Use torch\.export"):
            torch.jit.script(model)


# The tiling of a state dict


def through_a_file(state_dict):
    file = io.BytesIO()
    torch.save(state_dict, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def moved(shift):
    return MovedTiling(0, 2, 2, 1, thresholds=np.float32([[-1, 0], [0, 1], [1, 2], [2, 3]]) + shift)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", [FTA.from_tiling, lambda tiling: FTALinear(2, 3, tiling)], ids=["FTA", "FTALinear"])
@pytest.mark.parametrize(
    ("saved", "other", "message"),
    [
        (USUAL, fta.Tiling(-1, 1, 20), r'has \(low=-20.0, high=20.0.*layer "1" has \(low=-1.0, high=1.0'),
        (USUAL, fta.Tiling(-20, 20, 20, ramp="continuous"), "'paper'.*'continuous'"),
        (fta.Tiling([-1, -2], 1, 20), fta.Tiling([-1, -3], 1, 20), r"-2.0\).*-3.0\)"),
        ((USUAL, FINE), (FINE, USUAL), "tiles=20.* and .*tiles=400"),
        (moved(0), moved(0.25), "thresholds"),
    ],
    ids=["bounds", "ramp", "units", "order", "thresholds"],
)
def test_a_state_dict_of_another_tiling_warns(make, saved, other, message):
    stored = through_a_file(nn.Sequential(nn.Linear(2, 2), make(saved)).state_dict())
    nn.Sequential(nn.Linear(2, 2), make(saved)).load_state_dict(stored)
    model = nn.Sequential(nn.Linear(2, 2), make(other))
    with pytest.warns(UserWarning, match=message):
        model.load_state_dict(stored)
    assert torch.equal(model[0].weight, stored["0.weight"])


def test_a_state_dict_of_another_auto_fta_warns():
    with pytest.warns(UserWarning, match="eta=0.4.*eta=1.0"):
        AutoFTA(20, 1.0).load_state_dict(AutoFTA(20).state_dict())


@pytest.mark.filterwarnings("error")
def test_a_state_dict_holds_only_what_a_dense_layer_has():
    fused, dense = FTALinear(2, 3, USUAL), nn.Linear(40, 3)
    fused.load_state_dict(dense.state_dict())
    assert torch.equal(fused.weight, dense.weight)
    dense.load_state_dict(fused.state_dict())
    fused.load_state_dict(safetensors.torch.load(safetensors.torch.save(fused.state_dict())))


def test_given_thresholds_stay_out_of_the_repr():
    assert repr(FTA.from_tiling(moved(0))) == repr(FTA(0, 2, 2, 1))
