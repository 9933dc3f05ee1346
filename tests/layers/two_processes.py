"""A script for test_replicas.py: PyTorch's kinds of data parallelism, on two local processes."""

import json
import sys
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed, nn
from torch.distributed import fsdp
from torch.distributed.tensor import DTensor, Shard, distribute_module
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

import fta
import fta_keras
from fta_torch import AutoFTA, FTALinear

HALF = torch.bfloat16


class Model(nn.Module):
    def __init__(self, layer=None, checkpointed=False):
        super().__init__()
        self.layer, self.checkpointed = layer or AutoFTA(ramp="continuous"), checkpointed
        self.head = FTALinear(20, 2, fta.Tiling(0, 1, 2))

    def features(self, z):
        return self.layer(z) if isinstance(self.layer, AutoFTA) else self.layer(z, training=True)

    def forward(self, z):
        features = checkpoint(self.features, z, use_reentrant=False) if self.checkpointed else self.features(z)
        return self.head(features), features.detach()


def train(model, wrap, z, steps=1):
    call = wrap(model)
    for _ in range(steps):
        out, features = call(z.clone().requires_grad_())
        out.sum().backward()
    state = model.layer.running_state if isinstance(model.layer, AutoFTA) else model.layer.state.value
    state, features = (each.to_local() if isinstance(each, DTensor) else each for each in (state, features))
    return {"state": state.tolist(), "features": features[0].tolist()}


def with_uneven_inputs(z, steps):
    model = Model()
    wrapped = DistributedDataParallel(model)
    with wrapped.join():
        return train(model, lambda _: wrapped, z, steps)


def with_the_python_reducer(z, layer=None, compiled=False):
    def wrap(model):
        with torch._dynamo.config.patch(optimize_ddp="python_reducer"):
            wrapped = DistributedDataParallel(model)
        return torch.compile(wrapped, backend="eager") if compiled else wrapped

    try:
        with torch._dynamo.config.patch(optimize_ddp="python_reducer" if compiled else True):
            return train(Model(layer), wrap, z)
    except RuntimeError as error:
        return str(error)


def replica(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/store", timedelta(minutes=2), 2, rank)
    mesh, z = distributed.init_device_mesh("cpu", (2,)), torch.full((1, 1), 10.0**rank)
    keras_layer = fta_keras.AutoFTA(ramp="continuous")
    keras_layer.build((None, 1))
    half_buffers = {"device_id": torch.device("cpu"), "mixed_precision": fsdp.MixedPrecision(buffer_dtype=HALF)}
    found = {
        "ddp": train(Model(), DistributedDataParallel, z),
        "ddp with checkpointing": train(Model(checkpointed=True), DistributedDataParallel, z),
        "compiled ddp": train(Model(), lambda model: torch.compile(DistributedDataParallel(model), backend="eager"), z),
        "keras in ddp": train(Model(keras_layer), DistributedDataParallel, z),
        "one row and three": train(Model(), DistributedDataParallel, z.repeat(1 + 2 * rank, 1)),
        "uneven inputs": with_uneven_inputs(z, steps=1 + rank),
        "fsdp": train(Model(), lambda model: fsdp.FullyShardedDataParallel(model, **half_buffers), z),
        "fully_shard": train(Model(), lambda model: fsdp.fully_shard(model, mesh=mesh), z),
        "a given group": train(Model(AutoFTA(ramp="continuous", process_group=mesh.get_group())), lambda same: same, z),
        "dtensor": train(
            Model(), lambda model: distribute_module(model, mesh), DTensor.from_local(z, mesh, [Shard(0)])
        ),
        "python reducer": with_the_python_reducer(z),
        "compiled python reducer": with_the_python_reducer(z, compiled=True),
        "python reducer and a group": with_the_python_reducer(
            z, AutoFTA(ramp="continuous", process_group=mesh.get_group())
        ),
        "separate models": train(Model(), lambda same: same, z, steps=1 + rank),
    }
    Path(folder, f"{rank}.json").write_text(json.dumps(found))
    distributed.barrier()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(replica, (sys.argv[1],), nprocs=2, start_method="fork")
