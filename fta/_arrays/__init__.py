"""Array primitives for each framework. Nothing here knows of tiles or steps.

The rest of the core is written against one class, `Namespace`, and calls its instance `xp`:

- namespace.py declares every primitive, and implements it with the Array API standard alone.
- numpy.py, torch.py, jax.py, tensorflow.py and mlx.py override those that their framework lacks or does better.
- dispatch.py finds the namespace of a caller's arrays, and imports no framework that the caller has not.
- arguments.py brings a call's arguments to one dtype, and sparse.py holds sparse vectors.
- typing.py has the type variable of the public functions.
- torch_fx.py records a call as one node of a torch.fx graph.
- private_names.py lists every private name of a framework that is used, and says which are missing.
- kernels.py says whether the optional Numba loops are on, numba.py compiles them, and numba_cache.py keeps them.
"""

from fta._arrays.dispatch import as_fx_node, constant, is_fx_proxy, namespace_of, shared_namespace, traceable, untraced
from fta._arrays.kernels import kernels_enabled
from fta._arrays.namespace import Array, Constant, Execution, Namespace
from fta._arrays.numpy import NUMPY
from fta._arrays.sparse import Sparse
from fta._arrays.typing import ArrayLike, ArrayT

__all__ = [
    "NUMPY",
    "Array",
    "ArrayLike",
    "ArrayT",
    "Constant",
    "Execution",
    "Namespace",
    "Sparse",
    "as_fx_node",
    "constant",
    "is_fx_proxy",
    "kernels_enabled",
    "namespace_of",
    "shared_namespace",
    "traceable",
    "untraced",
]
