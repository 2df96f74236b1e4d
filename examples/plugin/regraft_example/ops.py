"""An op of an imagined chip. With a type rule and a kernel, models that use it can be inferred, run and verified."""

import numpy as np

from regraft import Array, TensorType, define_op


def _type(x: TensorType, alpha: float) -> TensorType:
    return x


def _kernel(x: Array, alpha: float) -> Array:
    return np.asarray(x.dtype.type(alpha) * np.tanh(x))


ScaledTanh = define_op("ScaledTanh", domain="com.example", type_rule=_type, kernel=_kernel)
