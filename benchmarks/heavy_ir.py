"""An IR model with weights of any size, written without holding them in memory.

Usage: python benchmarks/heavy_ir.py heavy.xml 3
"""

import sys
from pathlib import Path

import numpy as np

WIDTH = 4096  # a weight is WIDTH x WIDTH float32: 64 MiB


def write_heavy_ir(path, gib):
    """A chain of MatMul, Identity and Relu layers whose weights, all different, take `gib` GiB of the `.bin`."""
    path = Path(path)
    layers, edges = [], []

    def layer(type, inputs=(), data="", shape=(-1, WIDTH), version="opset1", name=None):
        number = len(layers)
        dims = "".join(f"<dim>{size}</dim>" for size in shape)
        ports = "".join(f'<port id="{port}" />' for port in range(len(inputs)))
        names = f' names="{name}"' if name else ""
        output = "" if type == "Result" else f'<output><port id="9" precision="FP32"{names}>{dims}</port></output>'
        layers.append(
            f'<layer id="{number}" name="{name or f"{type}_{number}"}" type="{type}" version="{version}">'
            f"<data {data} /><input>{ports}</input>{output}</layer>"
        )
        edges.extend(
            f'<edge from-layer="{source}" from-port="9" to-layer="{number}" to-port="{port}" />'
            for port, source in enumerate(inputs)
        )
        return number

    x = layer("Parameter", data=f'element_type="f32" shape="?,{WIDTH}"', name="x")
    weight = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), np.float32) * np.float32((2 / WIDTH) ** 0.5)
    count = max(round(gib * 2**30 / weight.nbytes), 1)
    with path.with_suffix(".bin").open("wb") as file:
        for index in range(count):
            place = f'element_type="f32" shape="{WIDTH},{WIDTH}" offset="{file.tell()}" size="{weight.nbytes}"'
            np.roll(weight, index + 1).tofile(file)
            product = layer("MatMul", [x, layer("Const", data=place, shape=weight.shape)])
            x = layer("ReLU", [layer("Identity", [product], version="opset16")], name="y" * (index == count - 1))
    layer("Result", [x])
    parts = ['<net name="heavy" version="11">', "<layers>", *layers, "</layers>", "<edges>", *edges, "</edges></net>"]
    path.write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    write_heavy_ir(sys.argv[1], float(sys.argv[2]))
