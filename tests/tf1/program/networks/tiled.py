import tensorflow as tf


class FTA:
    """The place of the authors' class, which --swap-fta fills."""


def q_network(scope, states, fta):
    with tf.variable_scope(scope):
        hidden = tf.layers.dense(states, 8, activation=tf.nn.relu)
        return tf.layers.dense(tf.layers.dense(hidden, 4, activation=fta.func), 2)
