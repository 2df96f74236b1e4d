"""Outputs keep exactly their names, and what OpenVINO reads is read."""

import random
import re

import openvino as ov
import openvino.opset16 as opset
import pytest

import regraft
from regraft.dialects.openvino import op
from support import cli, normal
from support.openvino_models import CORE, const, layers, parameter, run, saved


def names(path):
    model = CORE.read_model(path)
    return [(port.get_names(), port.get_names() and port.any_name) for port in model.inputs + model.outputs]


def drawn_file(path, seed):
    """Idle layers lead from inputs, constants and layers with one or two outputs to named and nameless outputs."""
    draw, x = random.Random(seed), parameter("x", (2, 4))
    makers = [
        lambda: [x.output(0)],
        lambda: opset.relu(x).outputs(),
        lambda: opset.split(x, const(1), 2).outputs(),
        lambda: opset.topk(x, const(2), 1, "max", "value").outputs(),
        lambda: opset.add(const([1, 2], "f"), const([3, 4], "f")).outputs(),
    ]
    values = [value for make in draw.choices(makers, k=3) for value in make()]
    for _ in range(5):
        value = draw.choice(values)
        values.append(opset.convert(value, value.get_element_type()).output(0))
    for number, value in enumerate(values):
        if value.get_node() is not x and value != x.output(0):
            value.get_node().set_friendly_name(f"{draw.choice('az')}_layer{number}")
            own = [f"{draw.choice('bm0')}{number}_{k}" for k in range(draw.randrange(3))]
            value.set_names({*own, *[value.get_node().get_friendly_name()] * (draw.random() < 0.2)})
    results = [opset.result(value) for value in (values[-1], *draw.choices(values, k=3))]
    ov.serialize(ov.Model(results, [x]), path, path.with_suffix(".bin"))
    text = path.read_text()
    if seed % 3:
        text = re.sub(r' output_names="[^"]*"', "", text)
    path.write_text(text.replace('version="11"', f'version="{10 + seed % 2}"'))
    return path


def test_outputs_keep_exactly_their_names(tmp_path):
    compared = 0
    for seed in (*range(90), 158):  # in the last, an output has a duplicate that does nothing
        path, out = drawn_file(tmp_path / f"{seed}.xml", seed), tmp_path / f"out{seed}.xml"
        try:
            wanted = names(path)
        except RuntimeError as error:
            assert "collisions" in str(error)
            continue
        model = regraft.load(path)
        regraft.optimize(model, verify=False)
        regraft.save(model, out)
        assert names(out) == wanted, seed
        assert len(layers(out)) == len(model.graph.nodes), seed
        compared += 1
    assert compared > 60


@pytest.mark.parametrize("rename", [{}, {"first": "left"}])
def test_version_10_output_from_a_new_layer_with_several(rename, tmp_path):
    x = parameter("x", (2, 4))
    path = saved(tmp_path / "m.xml", [opset.slice(x, [0], [2], [1], [1], name="first")], [x])
    path.write_text(re.sub(r' (output_)?names="\w+"', "", path.read_text()).replace('version="11"', 'version="10"'))
    model, feed = regraft.load(path), {0: normal(2, 4)}
    split = model.graph.nodes[0].graph.add(op.Split(model.graph.inputs[0], 1, num_splits=2))
    model.graph.replace(model.graph.outputs[0], split)
    regraft.optimize(model, [], rename=rename, verify=False)
    regraft.save(model, out := tmp_path / "out.xml")
    name = rename.get("first", "first")
    assert names(out) == [({"x"}, "x"), ({name}, name)]
    assert (run(out, feed)[0] == run(path, feed)[0]).all()


@pytest.fixture
def labelled(tmp_path):
    x = parameter("x", (2,))
    y = opset.relu(opset.identity(x), name="LAYER")
    y.output(0).set_names({"TENSOR"})
    model = ov.Model([y], [x])
    model.set_rt_info("LABEL", ["about", "labels"])
    ov.save_model(model, tmp_path / "m.xml")
    return tmp_path / "m.xml"


def as_openvino_reads(path):
    ov.serialize(CORE.read_model(path), copy := path.with_name("copy.xml"), path.with_name("copy.bin"))
    text = copy.read_bytes()
    return re.findall(rb'name="[^"]*" type="ReLU"|output_names="[^"]*"|<about>.*</about>', text, re.DOTALL)


def check_carried_over(path):
    out = path.with_name("out.xml")
    result = cli("optimize", path, "-o", out, "--report", path.with_name("report.json"))
    assert result.exit_code == 0, result.output
    assert b"Identity" not in re.findall(rb'type="(\w+)"', out.read_bytes())
    assert as_openvino_reads(out) == as_openvino_reads(path) and len(as_openvino_reads(out)) == 3
    return " ".join(result.output.split())


@pytest.mark.parametrize("place", [b"LABEL", b"LAYER", b"TENSOR"])
@pytest.mark.parametrize(
    "text", [b"a&#27;[31m&#01;\x02\xef\xbf\xbf&#10;", b"caf\xe9 \xff&#xD800;", b"a & <b> &nbsp;&#;\tc&#0;d"]
)
def test_text_that_xml_forbids(place, text, labelled):
    labelled.write_bytes(labelled.read_bytes().replace(place, text))
    check_carried_over(labelled)


LOOSE = {
    "any letter in a tag": lambda text: text.replace(b"<labels", "<a:b:€".encode()),
    "repeated attribute": lambda text: text.replace(b'type="ReLU"', b'type="ReLU" type="Abs"'),
    "dashes in a comment": lambda text: text.replace(b"<edges>", b"<!-- a -- b ---><edges>"),
    "comment ahead of the declaration": lambda text: b"<!-- licence -->\n" + text,
    "padding": lambda text: text + b"\0\0",
    "unknown encoding": lambda text: text.replace(b'"1.0"', b'"1.0" encoding="ansi"'),
    "UTF-32": lambda text: text.decode().encode("utf-32"),
}


@pytest.mark.parametrize("kind", LOOSE)
def test_loose_markup(kind, labelled):
    labelled.write_bytes(LOOSE[kind](labelled.read_bytes()))
    check_carried_over(labelled)


def test_edge_to_a_missing_layer(labelled):
    stray = '<edge from-layer="{}" from-port="0" to-layer="99" to-port="0"/>'
    labelled.write_text(labelled.read_text().replace("<edges>", "<edges>" + stray.format(0) + stray.format(98)))
    assert (
        "edge from layer 0 to layer 99 was ignored, as that layer does not exist. So was one more"
        in check_carried_over(labelled)
    )
