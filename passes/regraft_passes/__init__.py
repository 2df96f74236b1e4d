"""The built-in passes. They are a plugin like any other, written against regraft's public API."""

from regraft_passes import (
    algebra,
    cleanup,
    conv_bias,
    embedding_mean,
    fake_quantize,
    fusions,
    identities,
    linear,
    opset,
    state_select,
)

_SUBJECTS = (
    cleanup,
    identities,
    algebra,
    conv_bias,
    linear,
    fusions,
    embedding_mean,
    fake_quantize,
    state_select,
    opset,
)
PASSES = [item for subject in _SUBJECTS for item in subject.PASSES]

# A list inside the list is repeated until it changes nothing. Plugin files join the outer group.
DEFAULT_PIPELINE = [
    [
        ["remove-dead-code", "merge-constants", "merge-common-nodes", "remove-identities"],
        *(
            item.name
            for subject in (fusions, algebra, conv_bias, linear)
            for item in subject.PASSES
            if item.numerics != "changes"
        ),
    ],
]
