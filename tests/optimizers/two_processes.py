"""Run by test_other_loops.py. Each way to train on two processes prints whether it takes one process's steps."""

import copy
import faulthandler
import os
import sys

import torch
import torch.distributed.checkpoint as checkpoint
from torch import distributed, nn
from torch.distributed.algorithms import Join
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel

from fta_torch import Sliding

X = torch.randn(2, 4, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
SETTINGS = {"lr": 10.0, "weight_decay": 0.01, "max_grad_norm": 0.5}


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 1)).double()


def train(model, optimizer, x, steps=4, scale=1.0):
    for _ in range(steps):
        optimizer.zero_grad()
        loss = scale * (model(x) - x[..., :1] ** 2).square().mean()
        loss.backward()
        optimizer.step(loss=loss)


def accumulate(model, optimizer, x):
    for _ in range(4):
        model.zero_grad()
        for part in x.chunk(2):
            loss = (model(part) - part[..., :1] ** 2).square().mean() / 2
            loss.backward()
            optimizer.record(loss)
        optimizer.step()


def alone(*stages):
    model = network()
    optimizer = Sliding(model.parameters(), replicas=False, **SETTINGS)
    for stage in stages:
        train(model, optimizer, *stage)
    return model


def zero(model):
    return ZeroRedundancyOptimizer(model.parameters(), Sliding, kind="squared", **SETTINGS)


def sliding(model):
    return Sliding(model.parameters(), **SETTINGS)


def sharded():
    return fully_shard(network(), mesh=init_device_mesh("cpu", (2,)))


def report(title, model, expected):
    with torch.no_grad():
        os.write(1, f"{title} {torch.allclose(model(X), expected(X), 1e-9, 0)}\n".encode())  # In one piece.


def main(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    whole, cpu = alone((X,)), torch.device("cpu")
    for title, model, make in (
        ("DistributedDataParallel", DistributedDataParallel(network()), sliding),
        ("ZeRO", DistributedDataParallel(network()), zero),
        ("FSDP", FullyShardedDataParallel(network(), device_id=cpu), sliding),
        (
            "FSDP with use_orig_params",
            FullyShardedDataParallel(network(), device_id=cpu, use_orig_params=True),
            sliding,
        ),
        ("fully_shard", sharded(), sliding),
    ):
        optimizer = make(model)
        (accumulate if make is sliding else train)(model, optimizer, X[rank])
        optimizer.step(loss=[5.0, torch.nan][rank])  # Both have to drop this.
        report(title, model, whole)

    for by_all in (True, False):
        model = DistributedDataParallel(network())
        optimizer = sliding(model)
        with model.join(by_all):
            train(model, optimizer, X[rank], 2 + 2 * rank)
        report(f"join({by_all})", model.module, alone((X, 2), (X[1], 2, 0.5 if by_all else 1.0)))

    # ZeRO steps a finished process with its old gradients, under any optimizer. So this only has to come to an end.
    model = DistributedDataParallel(network())
    optimizer = zero(model)
    with Join([model, optimizer]):
        train(model, optimizer, X[rank], 2 + 2 * rank)

    for steps in (0, 2):
        model, resumed = sharded(), sharded()
        optimizer, other = sliding(model), Sliding(resumed.parameters(), max_grad_norm=0.5)
        train(model, optimizer, X[rank], steps)
        path = f"{folder}/{steps}"
        checkpoint.save(dict(zip("mo", get_state_dict(model, optimizer), strict=True)), checkpoint_id=path)
        stored = copy.deepcopy(dict(zip("mo", get_state_dict(resumed, other), strict=True)))
        checkpoint.load(stored, checkpoint_id=path)
        set_state_dict(resumed, other, model_state_dict=stored["m"], optim_state_dict=stored["o"])
        train(resumed, other, X[rank], 4 - steps)
        report(f"a checkpoint after {steps} steps", resumed, whole)
    distributed.destroy_process_group()


if __name__ == "__main__":
    torch.set_num_threads(1)
    alone((X, 1))  # The first step imports much, which one process can do for both.
    rank = int(os.fork() == 0)
    faulthandler.dump_traceback_later(200, exit=True)  # A hang becomes a failure.
    main(rank, sys.argv[1])
    os._exit(0 if rank else os.waitstatus_to_exitcode(os.wait()[1]))
