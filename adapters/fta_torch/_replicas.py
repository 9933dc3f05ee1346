"""One step size for all processes: they share the loss, and the slope too if each holds a part of the network."""

import gc
import math
import sys
import weakref
from functools import cache, wraps
from itertools import count
from typing import Any

import torch
from torch import Tensor, distributed

from fta_torch._grouped import is_dtensor

_OPTIMIZERS: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
_NUMBERS = count()


def _instances(module: str, name: str) -> list[Any]:
    """ZeRO and the first FSDP hand an optimizer plain tensors, and nothing on those says that they are shards."""
    kind = getattr(sys.modules.get(module), name, None)
    return [each for each in gc.get_objects() if issubclass(type(each), kind)] if kind else []


class Replicas:
    """The collective operations of one `Sliding`."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = weakref.proxy(optimizer)
        self._plain_shards: dict[int, int] | None = None
        self._zero: Any = None
        self.has_joined = False
        """Whether this process has no batch for the coming step."""
        self.counts_joined = True
        """Whether DistributedDataParallel's mean is over all processes, or only over those that have a batch."""
        if optimizer.replicas is not False and distributed.is_available():
            _OPTIMIZERS[next(_NUMBERS)] = optimizer
            _take_part_in_joins()

    @property
    def are_several(self) -> bool:
        return self._optimizer.replicas is not False and distributed.is_available() and distributed.is_initialized()

    @property
    def _group(self) -> Any:
        if self._optimizer.replicas is not True:
            return self._optimizer.replicas
        return self._zero and self._zero().process_group

    def is_sharded(self) -> bool:
        if self._plain_shards is None:
            self._plain_shards = {}
            for zero in _instances("torch.distributed.optim", "ZeroRedundancyOptimizer"):
                if getattr(zero, "optim", None) == self._optimizer:
                    self._zero = weakref.ref(zero)
            for wrapper in _instances("torch.distributed.fsdp", "FullyShardedDataParallel"):
                if wrapper.sharding_strategy.name != "NO_SHARD":
                    self._plain_shards |= dict.fromkeys(map(id, wrapper.parameters()), wrapper.process_group.size())
        return bool(self._zero) or any(self.shards(each) > 1 for each in self._optimizer._parameters())

    def shards(self, parameter: Any) -> int:
        """Into how many parts the parameters like this one are split. Each part has equally many copies."""
        if is_dtensor(parameter):
            splits = zip(parameter.device_mesh.shape, parameter.placements, strict=True)
            return math.prod(size for size, placement in splits if not placement.is_replicate())
        return self._zero().world_size if self._zero else (self._plain_shards or {}).get(id(parameter), 1)

    def agree(self, loss: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
        """The means over the processes."""
        importance = torch.where(importance >= 0, importance, torch.nan)  # Another's would hide it.
        sums = torch.stack([loss, importance, torch.ones_like(loss)]) * (not self.has_joined)
        self.has_joined = False
        distributed.all_reduce(sums, group=self._group)
        divisor = distributed.get_world_size(self._group) if self.counts_joined else sums[2]
        return sums[0] / divisor, sums[1] / sums[2]

    def total(self, shards: list[int], like: Tensor, parts: list[Any]) -> Any:
        """The sum over the whole network, from a number for each of this process's groups."""
        own = sum(number * part for number, part in zip(shards, parts, strict=True))
        total = like.new_ones(1) * (own / distributed.get_world_size(self._group))
        distributed.all_reduce(total, group=self._group)
        return total.item() if isinstance(own, float) else total[0]

    def stand_in(self) -> None:
        """Answer the others' step, though this process has run out of batches."""
        if self.are_several:
            self.has_joined = True
            if not self.is_sharded():  # ZeRO's own hook goes on to call the step.
                self.agree(*self._optimizer._history().new_zeros(2))


def _replicas_of(model: torch.nn.Module) -> list[Replicas]:
    """Those of the optimizers that train this model. Of two that have the same parameter, it is the newer."""
    free = set(map(id, model.parameters()))
    found: list[Replicas] = []
    for _, optimizer in sorted(_OPTIMIZERS.items(), reverse=True):
        own = set(map(id, optimizer._parameters()))
        if own & free:
            found.insert(0, optimizer._replicas)
        free -= own
    return found


@cache
def _take_part_in_joins() -> None:
    """In `DistributedDataParallel.join()`, a process that has finished answers the model's collective operations only.

    The others would wait for ever in `agree`. That call takes no optimizer, so the model's own hook is extended.
    """
    kind: Any = torch.nn.parallel.DistributedDataParallel
    original = kind.join_hook

    @wraps(original)
    def join_hook(model: Any, **options: Any) -> Any:
        hook, found = original(model, **options), _replicas_of(model)
        main_hook = hook.main_hook
        for replicas in found:
            replicas.counts_joined = options.get("divide_by_initial_world_size", True)

        def stand_in() -> None:
            main_hook()
            for replicas in found if model.require_forward_param_sync else ():  # It is false under no_sync.
                replicas.stand_in()

        hook.main_hook = stand_in
        return hook

    kind.join_hook = join_hook
