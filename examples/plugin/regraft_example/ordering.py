"""A whole-graph pass: a plain function that edits the model through the methods of its graphs."""

from regraft import Model, graph_pass


@graph_pass(numerics="exact")
def constants_last(model: Model) -> None:
    """Make the constant the second operand of every sum and product, where the chip expects it."""
    for node in model.nodes():
        if node.facts.role in ("Add", "Mul"):
            first, second = node.dependencies()
            if first.const is not None and second.const is None:
                node.graph.replace(node, node.with_inputs(second, first))
