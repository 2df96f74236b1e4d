"""One-line cases for rules: a body in ONNX's text syntax, with constants as keywords."""

import re

import numpy as np
import onnx

import regraft
from regraft.testing import assert_declines
from support import normal, ops, parse, reasons, rewritten

_TYPES = {"float": np.float32, "double": np.float64, "bool": np.bool_}
EDGES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 3.0, -3.0, 100.0, -100.0, 0.25]


class Case:
    """Plain Python numbers become constants of the first input's type, tuples int64, and arrays stay as they are."""

    def __init__(self, body, inputs="float[2,6] x", outputs="y", opset=18, **constants):
        self.body = body
        self.inputs = [
            (name, np.dtype(_TYPES.get(kind, kind)), [int(d) if d.isdigit() else 2 for d in dims.split(",") if d])
            for kind, dims, name in re.findall(r"(\w+)\[([^]]*)\] (\w+)", inputs)
        ]
        own = self.inputs[0][1]
        self.constants = {
            name: data if hasattr(data, "dtype") else np.array(data, np.int64 if isinstance(data, tuple) else own)
            for name, data in constants.items()
        }
        self.text, self.outputs, self.opset = f"case ({inputs.replace('[]', '')}) => () {{ {body} }}", outputs, opset

    def __repr__(self):
        return self.body

    def proto(self):
        proto = parse(self.text, self.opset, ir_version=11, **self.constants)
        inferred = {info.name: info for info in onnx.shape_inference.infer_shapes(proto).graph.value_info}
        proto.graph.output.extend(inferred[name] for name in self.outputs.split())
        return proto

    def feeds(self, edges):
        def draw(seed, dtype, shape, special):
            data = np.resize(np.roll(EDGES, seed), shape) if special and dtype.kind == "f" else None
            data = np.asarray(normal(*shape, seed=seed) * (2 if dtype.kind == "f" else 40)) if data is None else data
            return np.asarray(data > 0 if dtype.kind == "b" else data if dtype.kind == "f" else data.astype(int), dtype)

        return [
            {name: draw(seed, dtype, shape, special) for seed, (name, dtype, shape) in enumerate(self.inputs)}
            for special in ((False, True) if edges else (False,))
        ]

    def check_becomes(self, passes, rule, expected, edges=True):
        """The rule fires, the passes leave these ops, and ONNX Runtime gives the results that it gave before."""
        proto = self.proto()
        assert "it fires" in reasons(regraft.load(proto), rule)
        model = rewritten(proto, passes, *self.feeds(edges), exact=rule.numerics == "exact", numerics="rounding")
        assert sorted(ops(model)) == sorted(expected.split())

    def check_declined(self, rule, reason):
        assert_declines(rule, self.proto(), reason)


def label(item):
    """A readable test id."""
    return getattr(item, "name", None) or (item[:30] if isinstance(item, str) else "")
