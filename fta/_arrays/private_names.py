"""Every private name of a framework that the project uses. Any release of the framework may drop one.

The tests find each use in the source, and each name in the framework. Where there is another way, code first asks `has`
or `require` about the purpose: the plain definition then runs, or the call is refused. Ask only once the framework is
loaded. What follows a slash is text that the source of the object before it must have.
"""

import inspect
import pkgutil
from functools import cache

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
        "torch.distributed.algorithms.join:Joinable.__init__/_join_config",
        "torch._dynamo.config.optimize_ddp",
    ),
    "finding that FSDP holds a layer": ("torch.distributed.fsdp:fully_shard/_is_fsdp_managed_module",),
    "seeing a PyTorch checkpoint repeat a call": (
        *(f"torch.utils.checkpoint:CheckpointFunction.{method}" for method in ("forward", "backward")),
        *(f"torch.utils.checkpoint/ {variable}" for variable in ("frame.", "gen =", "gid =", "new_frame =")),
    ),
    "compiling each of the suite's cases": ("torch._dynamo.config.patch",),
    "extending a PyTorch module": (
        *(f"torch.nn.Module.{name}" for name in ("_apply", "_load_from_state_dict", "_save_to_state_dict")),
        *(f"torch.nn.Module/.{name}" for name in ("_forward_hooks", "_forward_pre_hooks", "_metadata")),
    ),
    "extending River's estimators": ("river.base:Base._mutable_attributes", "river.base:Classifier._multiclass"),
    "initializing a new layer under transformers": (
        "transformers:PreTrainedModel/_move_missing_keys_from_meta",
        "transformers:PreTrainedModel._initialize_weights/_is_hf_initialized",
    ),
    "keeping compiled loops on disk": (
        "numba.core.caching.CompileResultCacheImpl._locator_classes",
        "numba.core.caching.FunctionCache._index_key",
        "numba.core.serialize.dumps",
        "numba.core.types.BaseTuple",
    ),
    "extending Numba's compiler": (
        "numba.core.caching.Cache.__init__/_cache_file",
        "numba.core.caching.Cache._impl_class",
        "numba.core.dispatcher.Dispatcher.enable_caching/_cache",
        "numba.core.options.DefaultOptions._nrt",
    ),
    "numbering Keras's layers from 1": ("tf_keras.src.engine.base_layer_v1:Layer._init_set_name",),
    "seeing jit_compile": ("tensorflow.__internal__.get_enclosing_xla_context",),
    "seeing tf.recompute_grad repeat a call": (
        "tensorflow.recompute_grad/def inner(",
        "tensorflow.recompute_grad/def inner_recompute_grad(",
    ),
}


def _exists(name: str) -> bool:
    path, _, text = name.partition("/")
    try:
        found = pkgutil.resolve_name(path)
        return not text or text in inspect.getsource(found)
    except (ImportError, AttributeError, OSError):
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
