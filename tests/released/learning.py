"""Learners and optimizers that a release stopped in mid-training, and the problems on which they must go on."""

import pickle

import numpy as np

_RANDOM = np.random.default_rng(3)
X = _RANDOM.normal(size=(1300, 2))
TOWNS = _RANDOM.choice(["Leeds", "York", "Hull"], len(X))
ROWS = [{"size": 50 + 10 * a, 7: b, "town": str(town)} for (a, b), town in zip(X.tolist(), TOWNS, strict=True)]
for _row in ROWS[::5]:
    _row["garden"] = 1.0  # An input that is either absent or the same.
BEFORE, AFTER, HELD_OUT = slice(300), slice(300, 1200), slice(1200, None)
NUMBERS = 3 * X[:, 0] + np.sin(2 * X[:, 1]) + 2 * (TOWNS == "York") + 10
LABELS = np.array(["low", "middle", "high"])[np.digitize(X[:, 0] + X[:, 1], [-0.6, 0.6])]

STREAMING = [f"{form}auto-{kind}" for form in ("", "river-", "sklearn-") for kind in ("regressor", "classifier")]
STREAMING += ["td-with-traces", "plain-regressor"]


def expected(folder, name):
    return np.load(folder / "expected.npz")[name]


def unpickled(file):
    return pickle.loads(file.read_bytes())


def streaming_class(name):
    import fta_streaming
    import fta_streaming.river
    import fta_streaming.sklearn

    if "auto" not in name:
        return fta_streaming.TDPredictor if name == "td-with-traces" else fta_streaming.Regressor
    module = getattr(fta_streaming, name.partition("-")[0], fta_streaming)
    return module.AutoRegressor if name.endswith("regressor") else module.AutoClassifier


def learn(name, learner, part, targets=None):
    """`TDPredictor` gets the rewards whose discounted sum is the target."""
    if targets is None:
        targets = LABELS if name.endswith("classifier") else NUMBERS
    if name.startswith("sklearn"):
        classes = {"classes": np.unique(LABELS)} if name.endswith("classifier") else {}
        learner.partial_fit(X[part], targets[part], **classes)
        return
    for i in range(len(X))[part]:
        if name == "td-with-traces":
            learner.learn(X[i], targets[i] - 0.5 * targets[i + 1], 0.5, X[i + 1])
        else:
            learner.learn(ROWS[i] if "auto" in name else X[i], targets[i].item())


def predictions(name, learner):
    """On the held-out rows, without learning. A classifier's are its probabilities, with the labels sorted."""
    if name.startswith("sklearn"):
        return (learner.predict_proba if name.endswith("classifier") else learner.predict)(X[HELD_OUT])
    rows = (ROWS if "auto" in name else X)[HELD_OUT]
    if name.endswith("classifier"):
        return np.array([[p for _, p in sorted(learner.predict_proba(row).items())] for row in rows])
    return np.array([learner.predict(row) for row in rows])


def transformed(name, features):
    if name == "sklearn-features":
        return features.transform(X[HELD_OUT][:3]).toarray()
    found = features.transform_one({"a": 0.3, "b": -1.2})
    return [found[key] for key in sorted(found, key=str)]


def _write_streaming(folder):
    from fta_streaming import river, sklearn

    expected = {}
    made = {name: streaming_class(name)(**({"lam": 0.8} if name == "td-with-traces" else {})) for name in STREAMING}
    for name, learner in made.items():
        learn(name, learner, BEFORE)
        if not name.startswith("sklearn"):
            learner.save(folder / f"{name}.npz")
        expected[name] = predictions(name, learner)
    features = {"sklearn-features": sklearn.FTAFeatures().fit(X[BEFORE]), "river-features": river.FTAFeatures()}
    for a, b in X[BEFORE].tolist():
        features["river-features"].learn_one({"a": a, "b": b})
    for name, each in (made | features).items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(each))
    return expected | {name: transformed(name, each) for name, each in features.items()}


# The optimizers fit a line. After `STEPS_BEFORE` steps they are still far from it.
INPUTS = X[:64].astype(np.float32)
LINE = INPUTS @ np.float32([[2.0], [-1.0]]) + np.float32(0.5)
STEPS_BEFORE = 12
OPTIMIZERS = {
    "sliding": {},
    "sliding-exact": {"adaptive": False, "momentum": 0.5},
    "sliding-td": {},
    "sliding-td-exact": {"adaptive": False},
}


def torch_pair(name):
    import torch

    import fta_torch

    model = torch.nn.Linear(2, 1)
    for parameter in model.parameters():
        torch.nn.init.zeros_(parameter)
    kind = fta_torch.SlidingTD if "td" in name else fta_torch.Sliding
    return model, kind([{"params": [model.weight]}, {"params": [model.bias]}], 0.03, **OPTIMIZERS[name])


def torch_train(name, model, optimizer, steps):
    import torch

    inputs, line = torch.tensor(INPUTS), torch.tensor(LINE)
    for step in steps:
        optimizer.zero_grad()
        if "td" in name:
            value = model(inputs[step % 64])
            value.backward()
            optimizer.step(error=line[step % 64] - value.detach(), decay=0.3)
        else:
            loss = torch.nn.functional.mse_loss(model(inputs), line)
            loss.backward()
            optimizer.step(loss=loss)
    return model(inputs).detach().numpy()


def optax_start(name):
    import fta_optax

    optimizer = (fta_optax.sliding_td if "td" in name else fta_optax.sliding)(0.03, **OPTIMIZERS[name])
    weights = {"kernel": np.zeros((2, 1), np.float32), "bias": np.zeros(1, np.float32)}
    return optimizer, {"weights": weights, "state": optimizer.init(weights)}


def optax_train(name, optimizer, stored, steps):
    import jax
    import optax

    def predict(weights, inputs):
        return inputs @ weights["kernel"] + weights["bias"]

    @jax.jit
    def train(weights, state, x, y):
        if "td" in name:
            value, gradients = jax.value_and_grad(lambda w: predict(w, x)[0])(weights)
            updates, state = optimizer.update(gradients, state, error=y[0] - value, decay=0.3)
        else:
            loss, gradients = jax.value_and_grad(lambda w: ((predict(w, INPUTS) - LINE) ** 2).mean())(weights)
            updates, state = optimizer.update(gradients, state, value=loss)
        return optax.apply_updates(weights, updates), state

    weights, state = stored["weights"], stored["state"]
    for step in steps:
        weights, state = train(weights, state, INPUTS[step % 64], LINE[step % 64])
    return {"weights": weights, "state": state}, np.asarray(predict(weights, INPUTS))


def keras_model(name):
    import keras

    import fta
    import fta_keras

    inputs = keras.Input((2,))
    kind = fta_keras.SlidingModel if name == "sliding" else keras.Model
    model = kind(inputs, keras.layers.Dense(1, kernel_initializer="zeros", name="line")(inputs))
    rule = fta.step_rules.sliding if name == "sliding" else fta.step_rules.substeps(4)
    model.compile(fta_keras.Sliding(0.03, rule=rule, **OPTIMIZERS[name]), loss="mse")
    return model


def keras_train(model, steps):
    for _ in steps:
        model.train_on_batch(INPUTS, LINE)
    return np.asarray(model(INPUTS))


def _write_optimizers(folder):
    """Besides each model's outputs, this returns those after five further steps of the release, as NAME-continued."""
    import flax.serialization
    import jax
    import torch

    expected, before, after = {}, range(STEPS_BEFORE), range(STEPS_BEFORE, STEPS_BEFORE + 5)
    for name in OPTIMIZERS:
        model, optimizer = torch_pair(name)
        expected[f"torch-{name}"] = torch_train(name, model, optimizer, before)
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, folder / f"torch-{name}.pt")
        (folder / f"torch-{name}.pickle").write_bytes(pickle.dumps((model, optimizer)))
        expected[f"torch-{name}-continued"] = torch_train(name, model, optimizer, after)

        optimizer, stored = optax_start(name)
        stored, expected[f"optax-{name}"] = optax_train(name, optimizer, stored, before)
        (folder / f"optax-{name}.pickle").write_bytes(pickle.dumps(jax.device_get(stored)))
        (folder / f"optax-{name}.msgpack").write_bytes(flax.serialization.to_bytes(stored))
        expected[f"optax-{name}-continued"] = optax_train(name, optimizer, stored, after)[1]

        if "td" not in name:
            model = keras_model(name)
            expected[f"keras-{name}"] = keras_train(model, before)
            model.save(folder / f"keras-{name}.keras")
            model.save_weights(folder / f"keras-{name}.weights.h5")
            expected[f"keras-{name}-continued"] = keras_train(model, after)
    return expected


def write(folder):
    folder.mkdir()
    expected = _write_streaming(folder) | _write_optimizers(folder)
    np.savez(folder / "expected.npz", **{name: np.asarray(each, float) for name, each in expected.items()})
