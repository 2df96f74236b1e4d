"""What each OpenVINO op does. A test demands a row for every op of the opsets."""

from __future__ import annotations

from attrs import evolve

from regraft.ir.traits import AFTER_FIRST, ALL, FIRST, Axes, Traits, trait_table

# The CPU device computes most integer ops in float32, and few of its kernels keep a NaN.
_PLAIN = Traits(loses_nan=ALL, exact_integers=2**24)
_VIEW = Traits(moves=FIRST, rounds="never")
_MOVING = evolve(_PLAIN, moves=FIRST, rounds="never")
_ELEMENTWISE = evolve(_PLAIN, elementwise=True)
_EXACT = evolve(_ELEMENTWISE, rounds="never")
_ARITHMETIC = evolve(_ELEMENTWISE, rounds="correctly", loses_nan=())
_STEP = evolve(_PLAIN, steps=ALL)
_PRODUCT = evolve(_PLAIN, layer="product")
_NORMALIZATION = evolve(_PLAIN, layer="normalization")
_SOFTMAX = evolve(_NORMALIZATION, rounds="absolutely", needs_finite=True, axes=Axes(named_by="axis"))
_REDUCTION = evolve(_PLAIN, axes=Axes(named_by=1))

STANDARD = trait_table(
    {
        # Ops that move elements.
        "Identity": evolve(_VIEW, elementwise=True, cheap=True),
        "Reshape Squeeze Unsqueeze": evolve(_VIEW, cheap=True),
        "Transpose": _VIEW,
        "Slice": evolve(_VIEW, axes=Axes(named_by=4, listed_in=(1, 2, 3))),
        "StridedSlice": evolve(_VIEW, axes=Axes(listed_in=(1, 2, 3, "begin_mask", "end_mask"))),
        "Broadcast": evolve(_MOVING, loses_nan=()),
        # It gives zeros where an index is out of range.
        "Gather": evolve(_MOVING, loses_nan=(), fills_zeros=True, axes=Axes(named_by=2)),
        "Concat": evolve(_MOVING, moves=ALL, loses_nan=(), axes=Axes(data=ALL, named_by="axis")),
        "Split VariadicSplit": evolve(_MOVING, axes=Axes(named_by=1)),
        "Tile": evolve(_MOVING, axes=Axes(listed_in=(1,))),
        "GatherElements GatherND Reverse ReverseSequence Roll": _MOVING,
        "DepthToSpace SpaceToDepth BatchToSpace ShuffleChannels ReorgYolo": _MOVING,
        "SpaceToBatch ExtractImagePatches": evolve(_MOVING, fills_zeros=True),
        "Pad": evolve(_MOVING, moves=(0, 3), fills_zeros=True, axes=Axes(listed_in=(1, 2))),
        "ScatterUpdate": evolve(_MOVING, moves=(0, 2)),
        "SliceScatter": evolve(_MOVING, moves=(0, 1)),
        "Select": evolve(_EXACT, moves=(1, 2)),
        "ScatterElementsUpdate ScatterNDUpdate SparseFillEmptyRows GatherTree": _PLAIN,
        # Ops that pick elements by their size.
        "Minimum Maximum": evolve(_EXACT, picks=ALL, commutative=True),
        "ReduceMax ReduceMin": evolve(_REDUCTION, picks=FIRST, rounds="never"),
        "MaxPool AdaptiveMaxPool SegmentMax": evolve(_PLAIN, picks=FIRST, rounds="never"),
        "TopK": evolve(_PLAIN, picks=FIRST, rounds="never", ranks=True),
        "CTCGreedyDecoder CTCGreedyDecoderSeqLen": evolve(_PLAIN, ranks=True),
        # Arithmetic.
        "Abs Relu Clamp LogicalNot BitwiseNot BitwiseLeftShift BitwiseRightShift": _EXACT,
        "LogicalAnd LogicalOr LogicalXor Xor BitwiseAnd BitwiseOr BitwiseXor": evolve(_EXACT, commutative=True),
        "Negative": evolve(_EXACT, loses_nan=()),
        "Add": evolve(_ARITHMETIC, commutative=True, adds=ALL),
        "Subtract": evolve(_ARITHMETIC, adds=ALL),
        "Multiply": evolve(_ARITHMETIC, commutative=True),
        "Divide": evolve(_ARITHMETIC, has_pole=True),
        "Sqrt": evolve(_ELEMENTWISE, rounds="correctly"),
        "Power": evolve(_ELEMENTWISE, settings=AFTER_FIRST),
        "Exp": evolve(_ELEMENTWISE, exponential=True),
        "Log": evolve(_ELEMENTWISE, has_pole=True),
        "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan ErfInv SoftSign SquaredDifference": _ELEMENTWISE,
        "Sigmoid Tanh Erf SoftPlus Elu HSigmoid": evolve(_ELEMENTWISE, rounds="absolutely"),
        "Gelu Mish HSwish": evolve(_ELEMENTWISE, rounds="like its operand"),
        "Selu HardSigmoid": evolve(_PLAIN, rounds="absolutely"),
        "Swish": evolve(_PLAIN, rounds="like its operand", axes=Axes()),
        "PRelu": evolve(_PLAIN, broadcasts_one_way=True),
        "ReduceSum ReduceMean ReduceProd ReduceL1 ReduceL2 ReduceLogicalAnd ReduceLogicalOr": _REDUCTION,
        "CumSum AvgPool AdaptiveAvgPool Col2Im Inverse DFT IDFT RDFT IRDFT STFT ISTFT RegionYolo": _PLAIN,
        "EmbeddingBagOffsets EmbeddingBagOffsetsSum EmbeddingBagPacked EmbeddingBagPackedSum": _PLAIN,
        "EmbeddingSegmentsMean EmbeddingSegmentsSum I420toBGR I420toRGB NV12toBGR NV12toRGB": _PLAIN,
        "Convert": evolve(_ELEMENTWISE, rounds="correctly", converts=True),
        "ConvertLike": evolve(_PLAIN, converts=True, settings=AFTER_FIRST, reads_only_type=AFTER_FIRST),
        "ConvertPromoteTypes": _PLAIN,
        # Steps.
        "Floor Ceiling Round Sign IsFinite IsInf IsNaN": evolve(_EXACT, steps=ALL),
        "Mod FloorMod": evolve(_ELEMENTWISE, steps=ALL),
        "Equal NotEqual": evolve(_EXACT, steps=ALL, compares="equality", commutative=True),
        "Less LessEqual Greater GreaterEqual": evolve(_EXACT, steps=ALL, compares="order"),
        "NonZero Bucketize SearchSorted Histc Unique BinaryConvolution": _STEP,
        "NonMaxSuppression NMSRotated MatrixNms MulticlassNms DetectionOutput Proposal GenerateProposals": _STEP,
        "ExperimentalDetectronDetectionOutput ExperimentalDetectronGenerateProposalsSingleImage": _STEP,
        "Range": evolve(_STEP, settings=ALL),
        "OneHot": evolve(_PLAIN, steps=(0, 1), settings=AFTER_FIRST),
        "Interpolate": evolve(_PLAIN, steps=AFTER_FIRST, settings=AFTER_FIRST, axes=Axes(named_by=2, listed_in=(1,))),
        "GridSample ROIAlign ROIAlignRotated ROIPooling PSROIPooling": evolve(_PLAIN, steps=AFTER_FIRST),
        "DeformablePSROIPooling ExperimentalDetectronTopKROIs": evolve(_PLAIN, steps=AFTER_FIRST),
        "ExperimentalDetectronROIFeatureExtractor": evolve(_PLAIN, steps=FIRST),
        # Layers.
        "Convolution GroupConvolution DeformableConvolution": evolve(_PLAIN, layer="convolution"),
        "ConvolutionBackpropData GroupConvolutionBackpropData": evolve(_PLAIN, layer="convolution"),
        "MatMul": evolve(_PRODUCT, loses_nan=()),
        "Einsum": evolve(_PRODUCT, on_empty="may crash"),
        "GroupedMatMul ScaledDotProductAttention": _PRODUCT,
        "LSTMCell LSTMSequence GRUCell GRUSequence RNNCell RNNSequence": _PRODUCT,
        "BatchNormInference": evolve(_NORMALIZATION, adds=(2, 3, 4)),
        "MVN GroupNormalization NormalizeL2 GRN LRN CTCLoss": _NORMALIZATION,
        "Softmax": evolve(_SOFTMAX, exponential=True),
        "LogSoftmax": _SOFTMAX,
        # Quantization.
        "FakeQuantize": evolve(_PLAIN, quantizes=True, axes=Axes(data=ALL)),
        "FakeConvert": evolve(_PLAIN, quantizes=True),
        # Random numbers and state.
        "RandomUniform": evolve(_PLAIN, random=True),
        "Multinomial": evolve(_STEP, random=True),
        "ReadValue": evolve(_PLAIN, state="reads"),
        "Assign": evolve(_PLAIN, state="writes"),
        # Ops that read no numbers.
        "ShapeOf": evolve(_PLAIN, reads_only_shape=True, cheap=True, rounds="never"),
        "Eye PriorBox PriorBoxClustered ExperimentalDetectronPriorGridGenerator": _PLAIN,
        "StringTensorPack StringTensorUnpack": _PLAIN,
        # Their bodies say what these do.
        "If Loop TensorIterator": _PLAIN,
    }
)

# Ops of other opsets whose kind matters even though nothing here can compute them.
FOREIGN = trait_table({"FakeQuantize": evolve(_PLAIN, quantizes=True)})
UNKNOWN = _PLAIN
