"""What each ONNX op does. A test demands a row for every op that the installed onnx has."""

from __future__ import annotations

from attrs import evolve

from regraft.ir.traits import AFTER_FIRST, ALL, FIRST, Axes, Traits, trait_table

_FLOAT_PATH = 2**31 - 1  # ONNX Runtime computes some integer ops in floating point, or saturates
_ONE_AXIS = Axes(named_by="axis")
_MOVING = Traits(moves=FIRST, rounds="never")
_ELEMENTWISE = Traits(elementwise=True)
_EXACT = Traits(elementwise=True, rounds="never")
_ARITHMETIC = Traits(elementwise=True, rounds="correctly")
_REDUCTION = Traits(exact_integers=_FLOAT_PATH, on_empty="may refuse", axes=Axes(named_by=1))
_CONVOLUTION = Traits(layer="convolution", on_empty="may refuse")
_PRODUCT = Traits(layer="product")
_NORMALIZATION = Traits(layer="normalization", on_empty="may refuse")
_SOFTMAX = evolve(_NORMALIZATION, rounds="absolutely", loses_nan=ALL, needs_finite=True, axes=_ONE_AXIS)
_RESIZING = Traits(steps=AFTER_FIRST, settings=AFTER_FIRST)
_QUANTIZER = Traits(quantizes=True)

STANDARD = trait_table(
    {
        # Ops that move elements.
        "Identity": evolve(_MOVING, elementwise=True, cheap=True),
        "Reshape Squeeze Unsqueeze Flatten": evolve(_MOVING, cheap=True),
        "Transpose Expand GatherElements Compress": _MOVING,
        "Split Gather": evolve(_MOVING, axes=_ONE_AXIS),
        "Slice": evolve(_MOVING, axes=Axes(named_by=3, listed_in=(1, 2, 4))),
        "Tile": evolve(_MOVING, axes=Axes(listed_in=(1,))),
        "DepthToSpace SpaceToDepth ReverseSequence": _MOVING,
        "Trilu CenterCropPad MaxUnpool": evolve(_MOVING, fills_zeros=True),
        "SequenceAt SequenceErase SplitToSequence ConcatFromSequence Optional OptionalGetElement": _MOVING,
        "GatherND": evolve(_MOVING, on_empty="may crash"),
        "Concat": evolve(_MOVING, moves=ALL, axes=Axes(data=ALL, named_by="axis")),
        "SequenceConstruct": evolve(_MOVING, moves=ALL),
        "SequenceInsert TensorScatter": evolve(_MOVING, moves=(0, 1)),
        "Pad": evolve(_MOVING, moves=(0, 2), fills_zeros=True, axes=Axes(named_by=3, listed_in=(1,))),
        "Where": evolve(_EXACT, moves=(1, 2)),
        "Scatter ScatterElements": Traits(rounds="correctly"),
        "ScatterND": Traits(rounds="correctly", on_empty="may crash"),
        # Ops that pick elements by their size.
        "Min Max": evolve(_EXACT, picks=ALL, commutative=True),
        "Clip": evolve(_EXACT, picks=ALL, loses_nan=AFTER_FIRST),
        "ReduceMax ReduceMin": evolve(_REDUCTION, picks=FIRST, rounds="never", loses_nan=ALL),
        "MaxPool GlobalMaxPool": Traits(picks=FIRST, rounds="never", loses_nan=ALL, on_empty="may refuse"),
        "TopK": Traits(picks=FIRST, rounds="never", ranks=True, loses_nan=ALL),
        "ArgMax ArgMin": Traits(rounds="never", ranks=True, loses_nan=ALL, axes=_ONE_AXIS),
        # Arithmetic.
        "Abs Neg Relu Not BitwiseNot BitShift": _EXACT,
        "And Or Xor BitwiseAnd BitwiseOr BitwiseXor": evolve(_EXACT, commutative=True),
        "Add": evolve(_ARITHMETIC, commutative=True, adds=ALL),
        "Sub": evolve(_ARITHMETIC, adds=ALL),
        "Mul": evolve(_ARITHMETIC, commutative=True),
        "Div Reciprocal": evolve(_ARITHMETIC, has_pole=True),
        "Sqrt": _ARITHMETIC,
        "Sum Mean": evolve(_ELEMENTWISE, commutative=True),
        "Pow": evolve(_ELEMENTWISE, settings=AFTER_FIRST, exact_integers=_FLOAT_PATH),
        "PRelu": evolve(_ELEMENTWISE, exact_integers=_FLOAT_PATH, broadcasts_one_way=True),
        "Exp": evolve(_ELEMENTWISE, exponential=True),
        "Log": evolve(_ELEMENTWISE, has_pole=True),
        "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan Expm1 Log1p LeakyRelu Softsign": _ELEMENTWISE,
        "Sigmoid Tanh Erf Softplus Elu Selu Celu HardSigmoid": evolve(_ELEMENTWISE, rounds="absolutely"),
        "Gelu Swish Mish HardSwish": evolve(_ELEMENTWISE, rounds="like its operand"),
        "GeGLU SwiGLU RotaryEmbedding CumSum CumProd LogCumSumExp Col2Im Det DFT STFT AffineGrid": Traits(),
        "ReduceSum ReduceMean ReduceProd ReduceL1 ReduceL2 ReduceLogSum ReduceSumSquare": _REDUCTION,
        "ReduceLogSumExp": evolve(_REDUCTION, loses_nan=ALL, needs_finite=True),
        "AveragePool GlobalAveragePool LpPool GlobalLpPool": Traits(on_empty="may refuse"),
        "Cast": evolve(_ARITHMETIC, converts=True),
        "CastLike": Traits(rounds="correctly", converts=True, settings=AFTER_FIRST, reads_only_type=AFTER_FIRST),
        "Dropout": Traits(settings=AFTER_FIRST),
        # Steps.
        "Floor Ceil Round Sign IsInf IsNaN": evolve(_EXACT, steps=ALL),
        "Shrink ThresholdedRelu": evolve(_ELEMENTWISE, steps=ALL),
        "Mod": evolve(_ARITHMETIC, steps=ALL, exact_integers=_FLOAT_PATH),
        "Equal": evolve(_EXACT, steps=ALL, compares="equality", commutative=True),
        "Less LessOrEqual Greater GreaterOrEqual": evolve(_EXACT, steps=ALL, compares="order"),
        "NonZero BitCast Pack Unpack": Traits(steps=ALL, rounds="never"),
        "Hardmax": Traits(steps=ALL, rounds="never", loses_nan=ALL),
        "Unique": Traits(steps=ALL, picks=FIRST, rounds="never", loses_nan=ALL),
        "NonMaxSuppression": Traits(steps=ALL),
        "Range MelWeightMatrix": Traits(steps=ALL, settings=ALL),
        "OneHot": Traits(steps=(0, 1), settings=AFTER_FIRST, rounds="never"),
        "Resize": evolve(_RESIZING, on_empty="may refuse", axes=Axes(named_by="axes", listed_in=(1, 2, 3))),
        "Upsample": evolve(_RESIZING, axes=Axes(listed_in=(1,))),
        "GridSample": Traits(steps=AFTER_FIRST),
        "RoiAlign MaxRoiPool": Traits(steps=AFTER_FIRST, on_empty="may refuse"),
        # Layers.
        "Conv ConvTranspose": evolve(_CONVOLUTION, adds=(2,)),
        "ConvInteger QLinearConv DeformConv CausalConvWithState": _CONVOLUTION,
        "Gemm": evolve(_PRODUCT, adds=(2,), exact_integers=_FLOAT_PATH, on_empty="may refuse"),
        "MatMul MatMulInteger QLinearMatMul GroupedMatMul": _PRODUCT,
        "LSTM GRU RNN": evolve(_PRODUCT, loses_nan=ALL, needs_finite=True),
        # An infinite query or key gives a score that kernels may take for a mask.
        "Attention": evolve(_PRODUCT, on_empty="may refuse", loses_nan=(0, 1, 4), needs_finite=True),
        "LinearAttention": evolve(_PRODUCT, on_empty="may refuse"),
        "Einsum": evolve(_PRODUCT, on_empty="may crash"),
        "BatchNormalization": evolve(_NORMALIZATION, adds=(2, 3, 4)),
        "InstanceNormalization": evolve(_NORMALIZATION, on_empty="may crash"),
        "LayerNormalization RMSNormalization GroupNormalization": _NORMALIZATION,
        "MeanVarianceNormalization LpNormalization LRN SoftmaxCrossEntropyLoss": _NORMALIZATION,
        "Softmax": evolve(_SOFTMAX, exponential=True),
        "LogSoftmax": _SOFTMAX,
        "NegativeLogLikelihoodLoss": Traits(),
        # Quantization.
        "QuantizeLinear": evolve(_QUANTIZER, axes=_ONE_AXIS),
        "DynamicQuantizeLinear": _QUANTIZER,
        "DequantizeLinear": Traits(dequantizes=True, axes=_ONE_AXIS),
        "DequantizePacked": Traits(dequantizes=True),
        # Random numbers.
        "RandomNormal RandomUniform": Traits(random=True),
        "RandomNormalLike RandomUniformLike": Traits(random=True, reads_only_type=ALL),
        "Bernoulli Multinomial": Traits(random=True, steps=ALL),
        # Ops that read no numbers.
        "Shape Size": Traits(reads_only_shape=True, cheap=True, rounds="never"),
        "EyeLike SequenceLength OptionalHasElement": Traits(reads_only_type=ALL, rounds="never"),
        "Constant ConstantOfShape SequenceEmpty": Traits(rounds="never"),
        "BlackmanWindow HammingWindow HannWindow TfIdfVectorizer ImageDecoder": Traits(),
        "RegexFullMatch StringConcat StringNormalizer StringSplit": Traits(rounds="never"),
        # Their bodies say what these do.
        "If Loop Scan SequenceMap": Traits(),
    }
)

MACHINE_LEARNING = trait_table(
    {
        "TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor Binarizer Imputer": Traits(steps=ALL),
        "LabelEncoder OneHotEncoder CategoryMapper": Traits(steps=ALL),
        "LinearClassifier LinearRegressor SVMClassifier SVMRegressor": _PRODUCT,
        "Normalizer": Traits(layer="normalization"),
        "ArrayFeatureExtractor": _MOVING,
        "Scaler FeatureVectorizer DictVectorizer CastMap ZipMap": Traits(),
    }
)

# Ops of other domains whose kind matters even though nothing here can compute them. Exporters put these under
# several domains, so they go by name. QONNX's grids have only a few levels, so its quantizers count as steps too.
FOREIGN = trait_table(
    {
        "QuantizeLinear DynamicQuantizeLinear FakeQuantize DynamicQuantizeMatMul DynamicQuantizeLSTM": _QUANTIZER,
        "Quant IntQuant BipolarQuant FloatQuant Trunc MultiThreshold": evolve(_QUANTIZER, steps=ALL),
    }
)
