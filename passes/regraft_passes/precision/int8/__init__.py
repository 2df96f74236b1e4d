"""quantize-int8: which nodes can compute on integers, with which scales, and how that is written."""
