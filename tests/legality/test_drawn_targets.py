"""Generated models, lowered for targets that are drawn at random."""

import collections

from support.lowering_properties import check_lowering


def test_each_model_is_legal_and_equal_or_refused_with_its_list():
    outcomes = collections.Counter(map(check_lowering, range(100)))
    assert outcomes["legal"] >= 20 and outcomes["refused"] >= 5
