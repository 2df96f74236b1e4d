"""The same 50 rules on the same graph in regraft, onnxscript's rewriter and OpenVINO's MatcherPass.

Each rule turns a pair of ops, outer(inner(x)), into Sign(x). One pair in a hundred of the graph is such a pair; the
others have the outer op of some rule, so no engine can pass over them by that op alone. Only rewriting is timed, with
regraft's invariant checks, and each engine must make the same number of rewrites.
"""

from __future__ import annotations

import argparse
import itertools
import random
import sys
import time
from collections.abc import Callable
from typing import Any

import onnx
from onnx import helper

from measuring import print_table

OUTER = ("Relu", "Tanh", "Sigmoid", "Exp", "Sin", "Cos", "Abs", "Erf", "Floor", "Atan")
INNER = ("Sqrt", "Log", "Sinh", "Cosh", "Asinh")
PAIRS = list(itertools.product(OUTER, INNER))
_CHAIN = 100  # OpenVINO recurses along a chain when it frees a model

# Builds the rules and the model, and returns the step to be timed and one that counts the Sign nodes.
Engine = Callable[[onnx.ModelProto], tuple[Callable[[], object], Callable[[], int]]]


def graph_of(count: int) -> onnx.ModelProto:
    dice, nodes, ends = random.Random(0), [], []
    for chain in range(count // _CHAIN):
        ops = dice.choices(OUTER, k=_CHAIN)
        ops[dice.randrange(_CHAIN - 1)] = dice.choice(INNER)
        names = ["x", *(f"v{chain}_{step}" for step in range(_CHAIN))]
        nodes += [helper.make_node(op, [names[i]], [names[i + 1]]) for i, op in enumerate(ops)]
        ends.append(names[-1])
    x, *outputs = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4]) for name in ("x", *ends))
    graph = helper.make_graph(nodes, "chains", [x], outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)


def with_regraft(proto: onnx.ModelProto) -> tuple[Callable[[], object], Callable[[], int]]:
    import regraft
    from regraft.dialects.onnx import op

    def pair_rule(outer: str, inner: str) -> Any:
        pattern = getattr(op, outer)(getattr(op, inner)(regraft.Var("x")))
        return regraft.rule(pattern, numerics="changes", name=outer + inner)(lambda x: op.Sign(x))

    model, rules = regraft.load(proto), regraft.Pass("pairs", list(itertools.starmap(pair_rule, PAIRS)))
    return lambda: regraft.optimize(model, [rules], verify=False), lambda: sum(n.op == "Sign" for n in model.nodes())


def with_onnxscript(proto: onnx.ModelProto) -> tuple[Callable[[], object], Callable[[], int]]:
    import onnx_ir
    from onnxscript.rewriter import pattern

    def pair_rule(outer: str, inner: str) -> Any:
        return pattern.RewriteRule(lambda op, x: getattr(op, outer)(getattr(op, inner)(x)), lambda op, x: op.Sign(x))

    model, rules = onnx_ir.from_proto(proto), pattern.RewriteRuleSet(list(itertools.starmap(pair_rule, PAIRS)))
    return lambda: rules.apply_to_model(model), lambda: sum(node.op_type == "Sign" for node in model.graph)


def with_openvino(proto: onnx.ModelProto) -> tuple[Callable[[], object], Callable[[], int]]:
    import openvino
    from openvino import opset13, passes

    def pair_rule(outer: str, inner: str) -> Any:
        def rewrite(matcher: Any) -> bool:
            root = matcher.get_match_root()
            openvino.utils.replace_node(root, opset13.sign(root.input_value(0).get_node().input_value(0)))
            return True

        pair = passes.WrapType(f"opset13.{outer}", passes.WrapType(f"opset13.{inner}", passes.AnyInput()))
        return passes.MatcherPass(passes.Matcher(pair, outer + inner), rewrite)

    model, manager = openvino.Core().read_model(proto.SerializeToString()), passes.Manager()
    manager.set_per_pass_validation(False)
    group = manager.register_pass(passes.GraphRewrite())
    rules = [group.add_matcher(pair_rule(*pair)) for pair in PAIRS]
    return lambda rules=rules: manager.run_passes(model), lambda: sum(
        n.get_type_name() == "Sign" for n in model.get_ops()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=100_000)
    count = parser.parse_args().nodes
    proto, seconds = graph_of(count), {}
    engines: dict[str, Engine] = {"regraft": with_regraft, "onnxscript": with_onnxscript, "OpenVINO": with_openvino}
    for name, engine in engines.items():
        rewrite, rewritten = engine(proto)
        began = time.perf_counter()
        rewrite()
        seconds[name] = time.perf_counter() - began
        if rewritten() != count // _CHAIN:
            sys.exit(f"{name} made {rewritten()} rewrites, not {count // _CHAIN}")
    rows = [(name, f"{time:.2f}", f"{time / seconds['regraft']:.1f}") for name, time in seconds.items()]
    print_table([f"{len(PAIRS)} rules, {count:,} nodes", "seconds", "to regraft's"], rows)


if __name__ == "__main__":
    main()
