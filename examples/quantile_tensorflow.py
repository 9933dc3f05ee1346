"""The 90% quantile of a noisy curve, from FTA features and sliding steps, in one `tf.function`."""

import numpy as np
import tensorflow as tf

import fta

TILING = fta.Tiling(-3, 3, 12, ramp="continuous")
LOSS = fta.quantile(0.9)


@tf.function
def learn(inputs, targets):
    w = tf.zeros(TILING.out_features(1))
    for t in tf.range(len(inputs)):
        alpha = fta.decayed_alpha(0.3, t, 300)
        w = fta.sgd_update(w, fta.active_tiles(inputs[t], TILING), targets[t], alpha=alpha, loss=LOSS)
    return w


def main(steps=5000, seed=0):
    random = np.random.default_rng(seed)
    inputs = random.uniform(-3, 3, (2 * steps, 1)).astype(np.float32)
    targets = (np.sin(2 * inputs[:, 0]) + 0.3 * random.standard_normal(2 * steps)).astype(np.float32)
    w = learn(inputs[:steps], targets[:steps])
    predictions = fta.predict(w, fta.active_tiles(tf.constant(inputs[steps:]), TILING))
    covered = float(np.mean(targets[steps:] <= predictions))
    print(f"{covered:.1%} of new targets lie below the prediction.")
    return covered


if __name__ == "__main__":
    main()
