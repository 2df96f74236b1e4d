"""The target `opencv4`: the DNN module of OpenCV 4.14, on the CPU. The entry point `regraft.targets` names it.

It takes the forms that gave ONNX Runtime's results when they were run there. OpenCV holds every tensor as float32, so
integers are exact up to 2**24, and a boolean input is fed as numbers.
"""

from regraft.targets import Target
from regraft_passes.opencv.checks import CHECKS
from regraft_passes.opencv.lowerings import LOWERINGS

_WINDOWS = {"auto_pad": ["NOTSET", "VALID", "SAME_UPPER"]}

OPENCV4 = Target(
    "opencv4",
    ops=CHECKS,
    attributes={
        "AveragePool": {"auto_pad": ["NOTSET", "VALID"], "dilations": [1]},
        "BatchNormalization": {"training_mode": [0], "spatial": [1]},
        "Conv": _WINDOWS,
        "ConvTranspose": {"auto_pad": ["NOTSET"], "dilations": [1]},
        "MaxPool": _WINDOWS | {"dilations": [1]},
        "Pad": {"mode": ["constant", "reflect", "edge"]},
        "Resize": {"mode": ["nearest", "linear"], "antialias": [0], "keep_aspect_ratio_policy": ["stretch"]},
    },
    dtypes=["float32", "float16", "int64", "int32", "bool"],
    static_shapes=True,
    formats=["onnx"],
    lowerings=["lower-constants", LOWERINGS],  # what is constant needs no way around
)
