"""Every private name of a framework that the project uses. Any release of the framework may drop one.

Code that uses one first asks `has` or `require` about its purpose. Without it, the plain definition runs, or the call
is refused. Ask only once the framework is loaded.
"""

import inspect
import pkgutil
from collections.abc import Iterator
from functools import cache
from types import CodeType

PRIVATE_NAMES = {
    "seeing torch.func's transforms": ("torch._C._are_functorch_transforms_active",),
    "reading a tensor's memory": (
        "torch.Tensor._is_zerotensor",
        "torch._C._has_storage",
        "torch._C._len_torch_dispatch_stack",
        "torch.autograd.forward_ad._current_level",
    ),
    "reading a tensor under torch.func": (
        "torch._C._DisableFuncTorch",
        "torch._C._functorch.is_gradtrackingtensor",
        "torch._subclasses.FakeTensor",
    ),
    "arithmetic on lists of tensors": tuple(
        f"torch._foreach_{name}" for name in ("add_", "addcmul_", "copy_", "div", "mul", "mul_", "sqrt", "sqrt_")
    ),
    "seeing that a backward pass has run": ("torch.Tensor._version",),
    "a Keras optimizer that sees all variables": tuple(
        f"keras.optimizers.Optimizer._{name}"
        for name in (
            "apply_weight_decay",
            "backend_update_step",
            "clip_gradients",
            "get_variable_index",
            "use_weight_decay",
        )
    ),
    "finding the running DistributedDataParallel": (
        "torch.nn.parallel.DistributedDataParallel._active_ddp_module",
        "torch._dynamo.config.optimize_ddp",
    ),
    "initializing a new layer under transformers": (
        "transformers:PreTrainedModel._move_missing_keys_from_meta_to_device",
    ),
    "keeping compiled loops on disk": (
        "numba.core.caching.CompileResultCacheImpl._locator_classes",
        "numba.core.caching.FunctionCache._index_key",
        "numba.core.serialize.dumps",
    ),
    "numbering Keras's layers from 1": ("tf_keras.src.engine.base_layer_v1:Layer._init_set_name",),
    "seeing jit_compile": ("tensorflow.__internal__.get_enclosing_xla_context",),
    # What follows a slash is a function that is defined inside the one before it.
    "seeing tf.recompute_grad repeat a call": (
        "tensorflow.recompute_grad/inner",
        "tensorflow.recompute_grad/inner_recompute_grad",
    ),
}


def _inner_functions(code: CodeType) -> Iterator[str]:
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield each.co_name
            yield from _inner_functions(each)


def _exists(name: str) -> bool:
    path, _, inner = name.partition("/")
    try:
        found = pkgutil.resolve_name(path)
        return not inner or inner in _inner_functions(inspect.unwrap(found).__code__)
    except (ImportError, AttributeError):
        return False


@cache
def missing(purpose: str) -> list[str]:
    return [name for name in PRIVATE_NAMES[purpose] if not _exists(name)]


def has(purpose: str) -> bool:
    return not missing(purpose)


def require(purpose: str, advice: str) -> None:
    if missing(purpose):
        name = missing(purpose)[0]
        raise RuntimeError(f"This version of the framework lacks {name}, which is needed for {purpose}. {advice}")
