"""Shared by the tests of OpenVINO IR: models that OpenVINO builds and saves, and OpenVINO as the judge."""

import xml.etree.ElementTree as ElementTree

import numpy as np
import openvino as ov
import openvino.opset15
import openvino.opset16 as opset

import regraft

# In OpenVINO 2025.4 the module of opset 16 has only the ops that are new there.
for _name in set(dir(openvino.opset15)) - set(dir(opset)):
    setattr(opset, _name, getattr(openvino.opset15, _name))

CORE = ov.Core()
_EXACT = {"INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_NUM_THREADS": "1"}


def parameter(name, shape, dtype=np.float32):
    node = opset.parameter(ov.PartialShape(shape), ov.Type(dtype), name=name)
    node.output(0).set_names({name})
    return node


def const(data, dtype=None):
    return opset.constant(np.array(data, dtype))


def convolution(x, w, op=opset.convolution):
    rank = x.get_output_partial_shape(0).rank.get_length() - 2
    return op(x, w, strides=[1] * rank, pads_begin=[0] * rank, pads_end=[0] * rank, dilations=[1] * rank)


def saved(path, outputs, inputs, sinks=(), f16=False):
    """Have OpenVINO write a model. Its outputs are named y0, y1 and so on, unless they have names."""
    ports = [item.output(0) if isinstance(item, ov.Node) else item for item in outputs]
    for index, port in enumerate(ports):
        port.set_names(port.get_names() or {f"y{index}"})
    model = ov.Model([opset.result(port) for port in ports], list(sinks), list(inputs), "test")
    ov.save_model(model, path, compress_to_fp16=f16)
    return path


def run(path, *feeds, reshape=False):
    """The outputs for each feed in turn, in one list. State carries over from feed to feed.

    With `reshape`, the model is first given the sizes of the first feed.
    """
    model = CORE.read_model(path)
    if reshape:
        model.reshape({name: list(array.shape) for name, array in feeds[0].items()})
    compiled = CORE.compile_model(model, "CPU", _EXACT)
    request = compiled.create_infer_request()
    return [np.array(result[port]) for result in map(request.infer, feeds) for port in compiled.outputs]


def interface(path):
    model = CORE.read_model(path)
    return [
        (port.get_names(), str(port.element_type), str(port.partial_shape)) for port in model.inputs + model.outputs
    ]


def layers(path, but=("Parameter", "Const", "Result")):
    """The types of the file's layers, in bodies too."""
    return [layer.get("type") for layer in ElementTree.parse(path).iter("layer") if layer.get("type") not in but]


def pair(path):
    return path.read_bytes(), path.with_suffix(".bin").read_bytes()


def rewritten(path, passes, *feeds, **arguments):
    """The file after `passes` (None: the default pipeline): the same interface and results in OpenVINO, and settled."""
    first, second = path.with_name("first.xml"), path.with_name("second.xml")
    for source, target in ((path, first), (first, second)):
        target.with_suffix(".bin").unlink(missing_ok=True)
        model = regraft.load(source)
        report = regraft.optimize(model, passes, verify=False, **arguments)
        regraft.save(model, target)
    assert not report.rewrites
    assert pair(first) == pair(second)
    assert interface(first) == interface(path)
    for want, got in zip(run(path, *feeds), run(first, *feeds), strict=True) if feeds else ():
        if want.dtype.kind == "f":
            tolerance = 1e-2 if want.itemsize == 2 else 1e-5
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)
    return first
