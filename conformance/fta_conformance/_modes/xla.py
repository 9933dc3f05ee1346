"""The compiler that JAX and TensorFlow share."""

import os
import re


def fast_math() -> dict[str, str]:
    flag = re.search(r"--xla_cpu_enable_fast_math(=(true|1))?(?!\S)", os.environ.get("XLA_FLAGS", ""), re.IGNORECASE)
    return {"fast-math": f"XLA_FLAGS={flag[0]}"} if flag else {}
