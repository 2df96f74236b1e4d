"""Judges of regions and of saved plans, made of networkx, ONNX's checker and ONNX Runtime."""

import json

import networkx as nx
import numpy as np
import onnx

from regraft.targets import Target, partition, schedule
from support import run

OPS = Target("chip", ["Relu", "Add", "Mul", "MatMul"])


def layout(cut):
    """Each region as its target and the first outputs of its nodes, such as "chip: a b"."""
    return [f"{region.target}: {' '.join(node.output.name for node in region.nodes)}" for region in cut.regions]


def taking(names, name="chip", **settings):
    """A target that takes the nodes whose first output has one of these names."""
    return Target(name, {"*": lambda node: node.output.name in names}, **settings)


def assert_well_cut(cut):
    """Every node is in one region, the regions are in running order, and no two of one target could be one."""
    members = [node for region in cut.regions for node in region.nodes]
    assert sorted(members, key=id) == sorted(cut.model.graph.nodes, key=id)
    number = {node: index for index, region in enumerate(cut.regions) for node in region.nodes}
    regions = nx.DiGraph((number[a], number[b]) for a, b in cut.model.graph.to_networkx().edges())
    regions.remove_edges_from(list(nx.selfloop_edges(regions)))
    assert all(earlier < later for earlier, later in regions.edges)
    # Two regions can merge without a cycle exactly if no other path joins them.
    for earlier, later in nx.transitive_reduction(regions).edges:
        assert cut.regions[earlier].target != cut.regions[later].target


def saved_steps(folder):
    return json.loads((folder / "plan.json").read_text())["steps"]


def run_saved(folder, feeds, check=True):
    """Every tensor that the pieces hand on."""
    known = dict(feeds)
    for step in saved_steps(folder):
        piece = onnx.load(folder / step["file"])
        if check:
            onnx.checker.check_model(piece, full_check=True)
        assert [output.name for output in piece.graph.output] == step["outputs"]
        given = {name: known[name] for name in step["inputs"] if name in known}
        known.update(zip(step["outputs"], run(piece, given), strict=True))
    return known


def assert_same(proto, feeds, results):
    for output, want in zip(proto.graph.output, run(proto, feeds), strict=True):
        np.testing.assert_array_equal(results[output.name], want, strict=True)


def planned(model, targets=OPS, **settings):
    return schedule(partition(model, targets, **settings))
