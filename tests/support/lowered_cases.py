"""Runs a one-line case for a target that lacks some ops."""

import regraft
from support import ops, rewritten


def check_lowered(rule, case, without, edges=True):
    """Without these ops, the rule is the first that is kept, and ONNX Runtime gives the results that it gave before."""
    lacking, proto = without.split(), case.proto()
    report = regraft.optimize(regraft.load(proto), [], without=lacking, verify=False)
    assert report.rewrites[0].rule == rule.name
    model = rewritten(proto, [], *case.feeds(edges), exact=rule.numerics == "exact", without=lacking)
    assert not set(ops(model)) & set(lacking)
    return model
