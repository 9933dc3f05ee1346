"""What users stored with a release opens, and gives the results that it gave then."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import fta
from tests.released import samples

# Two commits were released as version 0.1.0.
FIRST, SECOND, THIRD = RELEASES = [Path(__file__).parent / name for name in ("0.1.0", "0.1.0-c739b92", "0.2.0")]
PICKLES = sorted(file for release in RELEASES for file in (release / "pickles").iterdir())


def short(path):
    return path.relative_to(FIRST.parent).as_posix()


@pytest.fixture(params=RELEASES, ids=short)
def release(request):
    return request.param


def assert_as_released(release, name, actual):
    expected = np.load(release / "expected.npz")[name]
    # A matrix product's last bits depend on the processor.
    single = name.startswith(("torch", "keras", "nnx", "linen", "tf1", "network", "interference", "trace"))
    tolerance = (1e-5 if single else 1e-12) * np.abs(expected).max()
    np.testing.assert_allclose(np.asarray(actual, float), expected, rtol=0, atol=tolerance, strict=True)


def test_pickled_functions_and_classes_are_todays(release):
    today = samples.public_names()
    for name, stored in pickle.loads((release / "names.pickle").read_bytes()).items():
        assert stored == today[name], name


@pytest.mark.parametrize("file", PICKLES, ids=short)
def test_pickled_objects(file):
    assert_as_released(file.parents[1], file.stem, samples.USES[file.stem](pickle.loads(file.read_bytes())))


def test_a_pickle_opens_before_any_import(release, python):
    source = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')))"
    assert python(source, release / "pickles" / "quantile.pickle").strip() == "quantile(0.9)"


@pytest.mark.parametrize("name", ["regressor", "projecting-regressor", "td-predictor", "river-regressor"])
def test_streaming_files_continue(release, name):
    from fta_streaming import Regressor, TDPredictor
    from fta_streaming.river import FTARegressor

    kind = {"td-predictor": TDPredictor, "river-regressor": FTARegressor}.get(name, Regressor)
    assert_as_released(release, name, samples.continued(kind.load(release / f"{name}.npz")))


@pytest.mark.parametrize("weights_only", [False, True])
def test_a_whole_pytorch_model(release, weights_only):
    import torch

    from fta_torch import FTA, AutoFTA, FTALinear

    with torch.serialization.safe_globals([torch.nn.Sequential, torch.nn.Linear, FTA, AutoFTA, FTALinear, fta.Tiling]):
        model = torch.load(release / "model.pt", weights_only=weights_only)
    assert_as_released(release, "torch-model", samples.torch_outputs(model))


@pytest.mark.filterwarnings("error")
def test_a_state_dict(release):
    import torch

    model = samples.torch_model()
    model.load_state_dict(torch.load(release / "state-dict.pt"))
    assert_as_released(release, "torch-model", samples.torch_outputs(model))


def test_a_keras_model_and_its_config(release):
    import keras

    import fta_keras  # noqa: F401

    model = keras.saving.load_model(release / "model.keras")
    assert_as_released(release, "keras-model", model(samples.Z))
    rebuilt = keras.models.model_from_json((release / "keras-config.json").read_text())
    rebuilt.set_weights(model.get_weights())
    assert_as_released(release, "keras-model", rebuilt(samples.Z))
    assert rebuilt.layers[0].penalty == 0.5


@pytest.mark.parametrize(("to", "suffix"), [("torch", "safetensors"), ("keras", "keras"), ("flax", "msgpack")])
def test_files_of_fta_port(release, to, suffix):
    import fta_tf1

    assert_as_released(
        release, "tf1-numpy", samples.ported_outputs(fta_tf1.restore(release / f"ported.{suffix}", to=to), to)
    )


@pytest.mark.parametrize(("to", "suffix"), [("torch", "safetensors"), ("keras", "keras")])
@pytest.mark.parametrize("release", [SECOND, THIRD], ids=short)
def test_ported_files_keep_the_jumps_of_tensorflow_1(release, to, suffix):
    import fta_tf1

    network = fta_tf1.restore(release / f"ported.{suffix}", to=to)
    (tiling,) = [layer.tiling for layer in getattr(network, "layers", network) if hasattr(layer, "tiling")]
    assert_as_released(release, "tf1-tiling", samples.USES["tf1-tiling"](tiling))


def test_a_network_file(release):
    from fta_experiments import Network

    assert_as_released(release, "network", Network.load(release / "network.safetensors")(samples.STATES))


def test_a_results_folder_continues(release, tmp_path):
    import pandas as pd

    from fta_experiments._reproduce import main

    folder = shutil.copytree(release / "results-folder", tmp_path / "folder")
    kept, lost = sorted((folder / "jobs").iterdir())
    before = kept.read_bytes()
    lost.unlink()
    (folder / "results.csv").unlink()
    assert main([*samples.TWO_STATE, "--out", str(folder)]) == 0
    assert kept.read_bytes() == before
    expected = pd.read_csv(release / "results-folder" / "results.csv")
    pd.testing.assert_frame_equal(pd.read_csv(folder / "results.csv"), expected, rtol=1e-9)


def test_a_vectors_file(release, tmp_path):
    from fta_conformance._cli import main

    assert main(["--check-vectors", str(release / "vectors.json"), "--json", str(tmp_path / "report.json")]) == 0
    results = json.loads((tmp_path / "report.json").read_bytes())["results"]
    assert {each["check"] for each in results if each["compared"]} == {"activation", "step-rules", "updates"}
