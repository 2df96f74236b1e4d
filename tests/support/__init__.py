"""Shared by the tests: models from ONNX's text syntax, and ONNX Runtime as the judge."""

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser
import onnxruntime
from click.testing import CliRunner

import regraft
from regraft.cli import main
from regraft.dialects.onnx import to_proto


def parse(text, opset=18, ir_version=10, domains="", **weights):
    """A ModelProto from a graph in text syntax; keyword arrays become initializers."""
    imports = f'"": {opset}' + (f", {domains}" if domains else "")
    proto = onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{imports}]>\n{text}")
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(a), name) for name, a in weights.items())
    return proto


def load(text, **settings):
    return regraft.load(parse(text, **settings))


def ops(model):
    return [node.op for node in model.nodes()]


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def run(model, feeds):
    """The outputs of a Model or ModelProto in ONNX Runtime, with its optimizations off."""
    proto = model if isinstance(model, onnx.ModelProto) else to_proto(model)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, feeds)


def rewritten(proto, passes, *feeds, exact=False, **arguments):
    """The model after `passes` (None: the default pipeline): valid, with the same results, and settled."""
    model = regraft.load(proto)
    regraft.optimize(model, passes, verify=False, **arguments)
    result = to_proto(model)
    onnx.checker.check_model(result, full_check=True)
    for feed in feeds:
        for want, got in zip(run(proto, feed), run(result, feed), strict=True):
            if exact or want.dtype.kind != "f":
                np.testing.assert_array_equal(got, want, strict=True)
            else:
                tolerance = 1e-2 if want.itemsize == 2 else 1e-5
                np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)
    assert not regraft.optimize(regraft.load(result), passes, verify=False, **arguments).rewrites
    return model


def reasons(model, rule):
    """Why the rule does not fire, at each node that could be its root."""
    return " | ".join(attempt.reason or "it fires" for attempt in regraft.explain(model, rule))


def cli(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
