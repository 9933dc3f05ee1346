"""Q-learning as it was written for TensorFlow 1 and the old Gym. `fta-run-tf1` runs it in the tests."""

import json
import sys

import gym
import numpy as np
import tensorflow as tf
from networks.tiled import FTA, q_network
from tensorflow.train import AdamOptimizer

params = {"name": "TCDQN", "n_tiles": 10, "fta_input_max": 1.0, "actfunctypeFTA": "relu", "alpha": 0.01}
env = gym.make("CartPole-v1")
env.seed(0)
tf.set_random_seed(0)

fta = FTA(params)
states, targets = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.float32, [None])
q = q_network(params["name"], states, fta)
loss = tf.losses.mean_squared_error(targets, tf.reduce_max(q, axis=1)) + fta.fta_loss
train = AdamOptimizer(params["alpha"]).minimize(loss)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    seen, done = [env.reset()], False
    while not done:
        state, reward, done, _ = env.step(session.run(q, {states: seen[-1:]}).argmax())
        future = 0.0 if done else session.run(q, {states: [state]}).max()
        session.run(train, {states: seen[-1:], targets: [reward + 0.9 * future]})
        seen.append(state)
    tf.train.Saver().save(session, sys.argv[1])
    seen = np.array(seen, float)
    found = {"params": params, "states": seen.tolist(), "q": session.run(q, {states: seen}).tolist()}

print(json.dumps(found | {"class": type(fta).__module__, "width": q.shape[1].value}))
