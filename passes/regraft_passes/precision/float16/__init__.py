"""convert-to-float16: which nodes can compute in float16, which should not, and how the result is written."""
