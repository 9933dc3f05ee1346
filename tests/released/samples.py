"""Things that users store, and what each must still give when it is opened.

As a script, this writes a release's files. Run it with that release installed, and never over an existing folder:

    python -m tests.released.samples tests/released/VERSION
"""

import importlib
import inspect
import itertools
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

import fta
from tests.released import learning

PACKAGES = ["fta", "fta.step_rules", "fta_conformance", "fta_experiments", "fta_flax", "fta_flax.linen", "fta_keras"]
PACKAGES += ["fta_optax", "fta_streaming", "fta_streaming.river", "fta_streaming.sklearn", "fta_tf1", "fta_torch"]
TF1_DATA = Path(__file__).parent.parent / "tf1" / "data"
TWO_STATE = ["two-state", "--jobs=1", "--set=seeds=6", "--set=steps=20", "--set=long_steps=40", "--set=alphas=0.128,1"]
TWO_STATE += ["--set=rules=plain,sliding"]
STUDIES = {
    "optimizer": "optimizer tasks=noisy optimizers=sliding,adam rates=0.01,1 seeds=3 length=0.05",
    "streaming-rl": "streaming-rl updates=sliding,obgd seeds=2 steps=1000 units=4",
    "streaming-groups": "streaming streams=sample steps=100 timed=20",
    "streaming-step-sizes": "streaming streams=walk,diabetes alphas=0.01,1 seeds=1 steps=100 timed=20 projections=0",
    "streaming-both": "streaming streams=diabetes,sample alphas=0.01,1 steps=100 timed=20 projections=0",
    "traces": "traces problems=five-state-X1 methods=sliding seeds=2 choosing_seeds=1 steps=100 sizes=0.1,1",
}
"""For each results folder, the experiment and its settings as the second release spelled them."""
LATER_STUDIES = {
    "optimizer": STUDIES["optimizer"],
    "streaming-rl": STUDIES["streaming-rl"],
    "streaming": "streaming streams=sample steps=100",
    "streaming-step-sizes": "streaming-step-sizes streams=diabetes alphas=0.01,1 steps=100 timed=20 projections=0",
    "settings": "settings candidates=relu,norm+fta:-3:3:12:continuous tasks=regression choosing_seeds=1 seeds=2 "
    "units=4 length=0.01 probes=fta:-1:1:20 probe_tasks=regression",
    "where-fta-helps": "where-fta-helps parts=regression networks=norm-relu,norm-fta rates=0.001,0.01 tuning_seeds=1 "
    "seeds=2 units=4 inputs=2 difficulties=0.88 regression_steps=200",
}
"""The same, for the releases from 0.2.0 on."""

Z = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
STATES = np.random.default_rng(1).uniform(-1, 1, size=(5, 6)).astype(np.float32)
STREAM = [
    ({"a": a, 7: b, ("c", 1): a * b}, a - b * b) for a, b in np.random.default_rng(2).normal(size=(60, 2)).tolist()
]
SHARED = fta.Tiling(-2, 2, 8, 0.3)
PER_UNIT = fta.Tiling([-1, -2, -3], [1, 2, 4], 5, ramp="continuous")


def public_names():
    """Every public name as "package:name", with its object."""
    modules = map(importlib.import_module, PACKAGES)
    found = {f"{module.__name__}:{name}": getattr(module, name) for module in modules for name in module.__all__}
    return {name: each for name, each in found.items() if not inspect.ismodule(each)}


def parameters(function):
    """Each parameter's name, kind and default. Only plain defaults are spelled out."""

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return repr(value) if isinstance(value, int | float | str | tuple | range | None) else "optional"

    return [
        [each.name, each.kind.name, default(each.default)] for each in inspect.signature(function).parameters.values()
    ]


def own_members(cls):
    """The names of the public methods and properties that this project defines."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("fta")]
    names = {name for base in ours for name in vars(base) if not name.startswith("_") or name == "__call__"}
    return sorted(name for name in names if inspect.isroutine(m := getattr(cls, name)) or isinstance(m, property))


def signatures():
    found = {}
    for name, each in public_names().items():
        found[name] = parameters(each)
        for member in own_members(each) if inspect.isclass(each) else ():
            value = getattr(each, member)
            found[f"{name}.{member}"] = parameters(value) if callable(value) else None
    return found


def feed(learner, examples):
    """Learn from each example, and return the predictions made on the way."""
    predictions = []
    for (x, y), (x_next, _) in itertools.pairwise(examples):
        predictions.append(learner.predict(x))
        learner.learn(x, *((y, 0.9, x_next) if type(learner).__name__ == "TDPredictor" else (y,)), importance=2.0)
    return predictions


def learners():
    from fta_streaming import Regressor, TDPredictor
    from fta_streaming.river import FTARegressor

    made = {
        "regressor": Regressor(),
        "projecting-regressor": Regressor((SHARED, fta.Tiling(-3, 3, 4)), projections=4, seed=3, alpha=0.2),
        "td-predictor": TDPredictor(rule=fta.step_rules.substeps(4)),
        "river-regressor": FTARegressor(standardize=False),
    }
    for learner in made.values():
        feed(learner, STREAM[:40])
    return made


def continued(learner):
    return feed(learner, STREAM[40:])


def torch_model():
    import torch

    from fta_torch import FTA, AutoFTA, FTALinear

    layers = FTA.from_tiling((SHARED, PER_UNIT)), torch.nn.Linear(39, 2), AutoFTA(6), FTALinear(12, 2, SHARED)
    return torch.nn.Sequential(*layers)


def torch_outputs(model, inputs=Z):
    import torch

    return model.eval()(torch.tensor(inputs)).detach()


def keras_model():
    import keras

    from fta_keras import FTA, AutoFTA, FTALinear

    layers = FTA.from_tiling((SHARED, PER_UNIT), penalty=0.5), keras.layers.Dense(2), AutoFTA(6), FTA(-1, 1, 2)
    return keras.Sequential([keras.Input((3,)), *layers, FTALinear(2, SHARED)])


def nnx_model():
    from flax import nnx

    from fta_flax import FTA, AutoFTA, FTALinear

    model = nnx.Sequential(FTA.from_tiling(PER_UNIT), AutoFTA(6), FTALinear(90, 2, SHARED, rngs=nnx.Rngs(0)))
    model(Z)
    return model


def linen_layers():
    from fta_flax import linen

    ones = importlib.import_module("jax").nn.initializers.ones
    dense = linen.FTALinear(2, SHARED, kernel_init=ones)
    return [linen.FTA.from_tiling((SHARED, PER_UNIT)), linen.AutoFTA(6, use_running_average=True), dense]


def linen_outputs(layers):
    key = importlib.import_module("jax").random.key(0)
    return np.concatenate([layer.init_with_output(key, Z)[0] for layer in layers], axis=1)


def ported_outputs(network, to):
    return torch_outputs(network, STATES) if to == "torch" else network(STATES)


def study_arguments(study):
    name, *settings = LATER_STUDIES[study].split()
    return [name, "--jobs=1", *(f"--set={each}" for each in settings)]


def _comparison():
    import fta_conformance

    return fta_conformance.compare(lambda z: fta.activate(z, SHARED), lambda z: 2 * fta.activate(z, SHARED), Z)


def _ported_tiling(folder):
    import fta_tf1
    import fta_torch

    network = fta_tf1.restore(folder / "ported.safetensors", to="torch")
    return next(layer.tiling for layer in network if isinstance(layer, fta_torch.FTA))


def _sparse_step(trace, first):
    coder = fta.TileCoder([-3] * 3, [3] * 3, 4, 2, size=37)
    x, x_next = map(coder, Z[first : first + 2].astype(float))
    w = np.linspace(-1, 1, 37)
    step, trace = fta.td_lambda_step(w, trace, x, 1.0, 0.9, x_next, alpha=0.1, lam=0.8, horizon=4)
    return fta.add_step(w, step), trace


def _objects(folder):
    import fta_conformance
    import fta_experiments
    import fta_tf1

    rules = fta.step_rules
    original = {"name": "TCDQN", "n_tiles": 4, "fta_input_max": 1.0, "fta_eta": 0.25, "actfunctypeFTA": "tanh"}
    return learners() | {
        "tilings": (SHARED, PER_UNIT),
        "sparse": fta.active_tiles(Z, SHARED),
        "diagnosis": fta.diagnose(Z, SHARED),
        "interference": fta.gradient_interference(Z),
        "quantile": fta.quantile(0.9),
        "rules": [rules.sliding, rules.plain, rules.implicit, rules.capped, rules.normalized(0.5), rules.substeps(3)],
        "nnx-model": nnx_model(),
        "linen-layers": linen_layers(),
        "tf1-fta": fta_tf1.FTA(original),
        "tf1-rbf": fta_tf1.FTA(original | {"name": "RBFTCDQN"}).func,
        "tf1-numpy": fta_tf1.load(TF1_DATA / "acrobot", TF1_DATA / "Params.json", to="numpy"),
        "tf1-torch": fta_tf1.load(TF1_DATA / "acrobot", TF1_DATA / "Params.json", to="torch"),
        "problem": fta_experiments.five_state(),
        "network": fta_experiments.Network.load(folder / "network.safetensors"),
        "report": fta_conformance.check(lambda a, q: a, backends="numpy", kind="sliding"),
        "cases": fta_conformance.cases(backends="numpy", checks="step-rules"),
        "comparison": _comparison(),
        "tf1-tiling": _ported_tiling(folder),
        "trace": fta.td_lambda_update(Z[0], None, Z[1], 1.0, 0.9, Z[2], alpha=0.1, lam=0.8)[1],
        "tile-coder": fta.TileCoder([-3] * 3, [3] * 3, 4, 2),
        "hashing-tile-coder": fta.TileCoder([-3] * 3, [3] * 3, 4, 2, size=37),
        "sparse-trace": _sparse_step(_sparse_step(None, 0)[1], 1)[1],
    }


USES = dict.fromkeys(("regressor", "projecting-regressor", "td-predictor", "river-regressor"), continued) | {
    "tilings": lambda tilings: fta.activate(Z, tilings),
    "sparse": lambda x: [x.indices, x.values],
    "diagnosis": lambda d: [d.out_of_range, d.tiles_used, d.no_gradient, *d.suggested_bounds, str(d).count("to ") > 0],
    "interference": lambda found: [found.mean, found.negative_mean, found.negative_share],
    "quantile": lambda loss: fta.sgd_update([0.0], [1.0], 10.0, alpha=1.0, loss=loss),
    "rules": lambda rules: [fta.sgd_update([0.0], [2.0], 1.0, alpha=0.4, rule=rule) for rule in rules],
    "nnx-model": lambda model: model(Z),
    "linen-layers": linen_outputs,
    "tf1-fta": lambda layer: layer.func(Z),
    "tf1-rbf": lambda func: func(Z),
    "tf1-numpy": lambda network: network(STATES),
    "tf1-torch": lambda network: torch_outputs(network, STATES),
    "problem": lambda problem: [problem.rmsve(0 * problem.fixed_point()), *problem.values],
    "network": lambda network: network(STATES),
    "report": lambda report: [report.passed, report.causes == ["plain step"], "plain step" in str(report)],
    "cases": lambda cases: [case.run().status == "pass" for case in cases],
    "comparison": lambda found: [found.passed, "FAILED" in str(found)],
    "tf1-tiling": lambda tiling: fta.activate(np.float32(tiling.thresholds[0]).reshape(-1, 1), tiling),
    "trace": lambda trace: fta.td_lambda_update(Z[0], trace, Z[2], 1.0, 0.9, Z[3], alpha=0.1, lam=0.8)[0],
    "tile-coder": lambda coder: coder(Z).indices,
    "hashing-tile-coder": lambda coder: coder(Z).indices,
    "sparse-trace": lambda trace: _sparse_step(trace, 2)[0],
}
"""For each pickled object, a use of it that gives numbers."""


def _command(name, *arguments):
    subprocess.run([Path(sys.executable).with_name(name), *map(str, arguments)], check=True)


def _write_with_commands(folder, scratch):
    for to, name in {"torch": "ported.safetensors", "keras": "ported.keras", "flax": "ported.msgpack"}.items():
        _command(
            "fta-port", TF1_DATA / "acrobot", "--params", TF1_DATA / "Params.json", "--to", to, "--out", folder / name
        )

    small = "variants=fta targets=false seeds=1 steps=200 eval_every=200 warm_up=100 first_units=8 second_units=8"
    _command("fta-reproduce", "dqn", "--jobs=1", "--out", scratch, *(f"--set={each}" for each in small.split()))
    (network,) = scratch.rglob("*.safetensors")
    (folder / "network.safetensors").write_bytes(network.read_bytes())

    _command("fta-reproduce", *TWO_STATE, "--out", folder / "results-folder")
    for study in LATER_STUDIES:
        _command("fta-reproduce", *study_arguments(study), "--out", folder / "studies" / study)
    for figure in folder.rglob("*.png"):
        figure.unlink()

    _command("fta-conform", "--write-vectors", scratch / "vectors.json")
    vectors = json.loads((scratch / "vectors.json").read_bytes())
    by_size = sorted(vectors["cases"], key=lambda case: -len(str(case)))
    smallest = {case["check"]: case for case in by_size}
    (folder / "vectors.json").write_text(json.dumps(vectors | {"cases": list(smallest.values())}, indent=1))


def write(folder):
    import tempfile

    import torch

    (folder / "pickles").mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        _write_with_commands(folder, Path(scratch))
    (folder / "signatures.json").write_text(
        json.dumps(signatures(), indent=0).replace("\n", " ").replace("] ], ", "] ],\n")
    )
    (folder / "names.pickle").write_bytes(pickle.dumps(public_names()))

    expected = {}
    for name, each in _objects(folder).items():
        (folder / "pickles" / f"{name}.pickle").write_bytes(pickle.dumps(each))
        if USES[name] is continued:
            each.save(folder / f"{name}.npz")
        expected[name] = USES[name](each)

    model = torch_model()
    model(torch.tensor(Z))
    torch.save(model, folder / "model.pt")
    torch.save(model.state_dict(), folder / "state-dict.pt")
    expected["torch-model"] = torch_outputs(model)

    model = keras_model()
    model(Z, training=True)
    model.save(folder / "model.keras")
    (folder / "keras-config.json").write_text(model.to_json())
    expected["keras-model"] = model(Z)
    np.savez(folder / "expected.npz", **{name: np.asarray(each, float) for name, each in expected.items()})
    learning.write(folder / "learning")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
