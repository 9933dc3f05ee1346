"""A script for test_replicas.py: two logical devices in TensorFlow, and two host devices in JAX."""

import json

import jax
import keras
import numpy as np
import tensorflow as tf
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as Spec

import fta_flax
import fta_keras

Z = np.float32([[1], [10]])


def replicas(states, features):
    pairs = zip(states, features, strict=True)
    return [{"state": np.ravel(state).tolist(), "features": np.ravel(row).tolist()} for state, row in pairs]


def in_tensorflow():
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    each = strategy.experimental_local_results
    with strategy.scope():
        layer = fta_keras.AutoFTA(ramp="continuous")
        layer.build((None, 1))
        model = keras.Sequential([keras.Input((1,)), fta_keras.AutoFTA(), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
    z = strategy.experimental_distribute_values_from_function(lambda at: tf.constant(Z[[at.replica_id_in_sync_group]]))
    features = strategy.run(lambda z: layer(z, training=True), (z,))
    model.fit(Z, Z, batch_size=2, epochs=3, shuffle=False, verbose=0)
    return {
        "MirroredStrategy": replicas(each(layer.state.value), each(features)),
        "fit": [state.numpy().tolist() for state in each(model.layers[0].state.value)],
    }


def in_jax():
    module = fta_flax.linen.AutoFTA(ramp="continuous", use_running_average=False, axis_name="replicas")
    variables = module.init(jax.random.key(0), Z[0])
    features, changed = jax.pmap(lambda z: module.apply(variables, z, mutable=True), "replicas")(Z)
    found = {"pmap of Linen": replicas(np.asarray(changed["batch_stats"]["state"]), np.asarray(features))}

    def call(z, axis_name=None):
        layer = fta_flax.AutoFTA(ramp="continuous", axis_name=axis_name)
        return layer(z), layer.state[...]

    mesh = jax.make_mesh((2,), ("replicas",), (AxisType.Explicit,))
    z = jax.device_put(Z, NamedSharding(mesh, Spec("replicas")))
    mapped = jax.shard_map(lambda z: call(z, "replicas"), mesh=mesh, out_specs=(Spec("replicas"), Spec()))
    for name, function in {"shard_map of NNX": mapped, "a sharded batch": call}.items():
        features, state = jax.jit(function)(z)
        found[name] = replicas([shard.data for shard in state.addressable_shards], np.asarray(features))
    return found


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 2)
    print(json.dumps(in_tensorflow() | in_jax()))
