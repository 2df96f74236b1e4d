"""Names for the operands of OpenVINO's ops, and a line about each op. Only the stubs need them."""

from __future__ import annotations

_CELL = "x hidden_state weights recurrent_weights bias"
_SEQUENCE = "sequence_lengths weights recurrent_weights bias"
_BAGS = "table indices offsets default_index weights"
_SEGMENTS = "table indices segment_ids segment_count default_index weights"
_NMS = "boxes scores max_boxes iou_threshold score_threshold"

# Name | operands | what it computes.
_TABLE = f"""
Abs | x | The absolute value of each element.
Acos | x | The arccosine of each element.
Acosh | x | The inverse hyperbolic cosine of each element.
AdaptiveAvgPool | x output_shape | Averages over windows that give the wanted spatial sizes.
AdaptiveMaxPool | x output_shape | The maxima of windows that give the wanted spatial sizes, and their indices.
Add | a b | a + b.
Asin | x | The arcsine of each element.
Asinh | x | The inverse hyperbolic sine of each element.
Assign | value | Stores a value in a variable, for the next run.
Atan | x | The arctangent of each element.
Atanh | x | The inverse hyperbolic tangent of each element.
AvgPool | x | The average of each window.
BatchNormInference | x gamma beta mean variance | Normalizes each channel with stored statistics.
BatchToSpace | x block_shape crops_begin crops_end | Moves blocks from the batch axis into the others, and crops.
BinaryConvolution | x filters | A convolution whose filters have one bit for each weight.
BitwiseAnd | a b | a & b.
BitwiseLeftShift | a b | a << b.
BitwiseNot | x | ~x.
BitwiseOr | a b | a | b.
BitwiseRightShift | a b | a >> b.
BitwiseXor | a b | a ^ b.
Broadcast | x target_shape axes_mapping | Repeats x to fill a shape.
Bucketize | x boundaries | The index of the bucket that each element falls in.
CTCGreedyDecoder | logits mask | The likeliest class at each time step, without blanks.
CTCGreedyDecoderSeqLen | logits lengths blank_index | The likeliest classes without blanks, and their number.
CTCLoss | logits logit_lengths labels label_lengths blank_index | The connectionist temporal classification loss.
Ceiling | x | Rounds each element up.
Clamp | x | Limits each element to the range from min to max.
Col2Im | columns output_size kernel_size | Adds sliding blocks up into an image.
Concat | parts | Joins tensors along an axis.
Convert | x | Converts to another element type.
ConvertLike | x like | Converts to the element type of another tensor.
ConvertPromoteTypes | a b | Converts two tensors to their common element type.
Convolution | x filters | A convolution, with channels first and no bias.
ConvolutionBackpropData | x filters output_shape | A transposed convolution.
Cos | x | The cosine of each element.
Cosh | x | The hyperbolic cosine of each element.
CumSum | x axis | The running sum along an axis.
DFT | x axes signal_size | The discrete Fourier transform of complex numbers.
DeformableConvolution | x offsets filters mask | A convolution that samples at shifted places.
DeformablePSROIPooling | x rois offsets | Position-sensitive pooling of regions, with shifted bins.
DepthToSpace | x | Moves channels into spatial blocks.
DetectionOutput | box_logits class_scores proposals more_class_scores more_box_logits | Decodes and filters boxes.
Divide | a b | a / b. Integers are rounded down, or towards 0 without m_pythondiv.
Einsum | terms | Sums of products, as an equation says.
Elu | x | x where it is positive, else alpha * (exp(x) - 1).
EmbeddingBagOffsets | {_BAGS} | The sum or mean of a table's rows for each bag; offsets say where bags start.
EmbeddingBagOffsetsSum | {_BAGS} | The sum of a table's rows for each bag; offsets say where bags start.
EmbeddingBagPacked | table indices weights | The sum or mean of a table's rows for each row of indices.
EmbeddingBagPackedSum | table indices weights | The sum of a table's rows for each row of indices.
EmbeddingSegmentsMean | {_SEGMENTS} | The mean of a table's rows for each segment.
EmbeddingSegmentsSum | {_SEGMENTS} | The sum of a table's rows for each segment.
Equal | a b | Where a == b.
Erf | x | The error function of each element.
ErfInv | x | The inverse error function of each element.
Exp | x | The exponential of each element.
ExperimentalDetectronDetectionOutput | rois deltas scores image_info | Refines and filters Detectron's boxes.
ExperimentalDetectronGenerateProposalsSingleImage | image_info anchors deltas scores | Proposes regions in one image.
ExperimentalDetectronPriorGridGenerator | priors feature_map image | Puts prior boxes at each cell of a grid.
ExperimentalDetectronROIFeatureExtractor | rois feature_maps | Aligns regions on a pyramid of feature maps.
ExperimentalDetectronTopKROIs | rois probabilities | The likeliest regions.
ExtractImagePatches | x | Stacks the patches of an image along the channels.
Eye | rows columns diagonal_index batch_shape | Matrices with ones on one diagonal.
FakeConvert | x scale shift | Rounds to an 8-bit float type, and keeps the original type.
FakeQuantize | x input_low input_high output_low output_high | Rounds to evenly spaced levels, as floats.
Floor | x | Rounds each element down.
FloorMod | a b | The remainder of a / b, with the sign of b.
GRN | x | Divides by the L2 norm over the channels.
GRUCell | {_CELL} | One step of a gated recurrent unit.
GRUSequence | x hidden_state {_SEQUENCE} | A gated recurrent unit over a sequence.
Gather | x indices axis | Takes slices along an axis.
GatherElements | x indices | Takes single elements along an axis.
GatherND | x indices | Takes slices at tuples of indices.
GatherTree | step_ids parent_ids max_lengths end_token | Traces the beams of a beam search back.
Gelu | x | x times the normal distribution function of x.
GenerateProposals | image_info anchors deltas scores | Proposes regions for each image of a batch.
Greater | a b | Where a > b.
GreaterEqual | a b | Where a >= b.
GridSample | x grid | Samples an image at given coordinates.
GroupConvolution | x filters | A convolution in groups, which are the first axis of the filters.
GroupConvolutionBackpropData | x filters output_shape | A transposed convolution in groups.
GroupNormalization | x scale bias | Normalizes groups of channels.
GroupedMatMul | a b | A matrix product for each of several groups.
HSigmoid | x | min(max(x + 3, 0), 6) / 6.
HSwish | x | x * min(max(x + 3, 0), 6) / 6.
HardSigmoid | x alpha beta | max(0, min(1, alpha * x + beta)).
Histc | x | Counts the elements in bins of equal width.
I420toBGR | y u v | Converts an I420 image, in one plane or three, to BGR.
I420toRGB | y u v | Converts an I420 image, in one plane or three, to RGB.
IDFT | x axes signal_size | The inverse discrete Fourier transform of complex numbers.
IRDFT | x axes signal_size | The inverse discrete Fourier transform to real numbers.
ISTFT | x window frame_size frame_step signal_length | The inverse short-time Fourier transform.
Identity | x | x itself.
If | condition arguments | Runs one of two bodies.
Interpolate | x target scales_or_axes axes | Resizes some axes. The operands differ between its versions.
Inverse | x | The inverse of each square matrix.
IsFinite | x | Where x is neither infinite nor NaN.
IsInf | x | Where x is infinite.
IsNaN | x | Where x is NaN.
LRN | x axes | Normalizes each element by its neighbours.
LSTMCell | x hidden_state cell_state weights recurrent_weights bias peepholes | One step of an LSTM.
LSTMSequence | x hidden_state cell_state {_SEQUENCE} | An LSTM over a sequence.
Less | a b | Where a < b.
LessEqual | a b | Where a <= b.
Log | x | The natural logarithm of each element.
LogSoftmax | x | The logarithm of Softmax along an axis.
LogicalAnd | a b | Where both are true.
LogicalNot | x | Where x is false.
LogicalOr | a b | Where either is true.
LogicalXor | a b | Where just one is true.
Loop | trip_count condition arguments | Runs a body while a condition holds, up to a number of times.
MVN | x axes | Subtracts the mean, and may divide by the standard deviation.
MatMul | a b | The matrix product; either side may be transposed first.
MatrixNms | boxes scores | Lowers the scores of boxes that overlap, and keeps the best.
MaxPool | x | The maximum of each window and, from opset 8, its index.
Maximum | a b | The larger of each pair of elements.
Minimum | a b | The smaller of each pair of elements.
Mish | x | x * tanh(softplus(x)).
Mod | a b | The remainder of a / b, with the sign of a.
MulticlassNms | boxes scores box_counts | Drops overlapping boxes, class by class.
Multinomial | probabilities sample_count random_samples | Draws class indices.
Multiply | a b | a * b.
NMSRotated | {_NMS} | Drops rotated boxes that overlap a better one.
NV12toBGR | y uv third_plane | Converts an NV12 image, in one plane or two, to BGR.
NV12toRGB | y uv third_plane | Converts an NV12 image, in one plane or two, to RGB.
Negative | x | -x.
NonMaxSuppression | {_NMS} soft_nms_sigma | Drops boxes that overlap a better one.
NonZero | x | The indices of the elements that are not 0.
NormalizeL2 | x axes | Divides by the L2 norm over some axes.
NotEqual | a b | Where a != b.
OneHot | indices depth on_value off_value | Turns each index into a vector that marks one place.
PRelu | x slope | x where it is positive, else slope * x.
PSROIPooling | x rois | Position-sensitive pooling of regions.
Pad | x pads_begin pads_end pad_value | Adds elements at the ends of each axis.
Power | a b | a ** b.
PriorBox | output_size image_size | Prior boxes of given sizes and aspect ratios.
PriorBoxClustered | output_size image_size | Prior boxes of given widths and heights.
Proposal | class_scores deltas image_shape | Proposes the best regions.
RDFT | x axes signal_size | The discrete Fourier transform of real numbers.
RNNCell | {_CELL} | One step of a plain recurrent layer.
RNNSequence | x hidden_state {_SEQUENCE} | A plain recurrent layer over a sequence.
ROIAlign | x rois batch_indices | Pools each region to a fixed size, with interpolation.
ROIAlignRotated | x rois batch_indices | Pools each rotated region to a fixed size, with interpolation.
ROIPooling | x rois | Pools each region to a fixed size.
RandomUniform | shape low high | Uniformly drawn numbers.
Range | start stop step | Evenly spaced numbers.
ReadValue | initial | The value that a variable holds from the last run.
ReduceL1 | x axes | The sum of absolute values over some axes.
ReduceL2 | x axes | The root of the sum of squares over some axes.
ReduceLogicalAnd | x axes | Whether all elements over some axes are true.
ReduceLogicalOr | x axes | Whether any element over some axes is true.
ReduceMax | x axes | The maximum over some axes.
ReduceMean | x axes | The mean over some axes.
ReduceMin | x axes | The minimum over some axes.
ReduceProd | x axes | The product over some axes.
ReduceSum | x axes | The sum over some axes.
RegionYolo | x | The activations of a YOLO detection layer.
Relu | x | max(x, 0).
ReorgYolo | x | Moves spatial blocks into channels, in YOLO's order.
Reshape | x shape | The same elements in another shape. With special_zero, a 0 copies a size of x.
Reverse | x axes | Reverses some axes.
ReverseSequence | x lengths | Reverses the first elements of each sequence.
Roll | x shift axes | Shifts elements along axes, wrapping around.
Round | x | Rounds each element to the nearest whole number.
STFT | signal window frame_size frame_step | The short-time Fourier transform.
ScaledDotProductAttention | query key value mask scale sink | softmax(query key^T * scale + mask) value.
ScatterElementsUpdate | x indices updates axis | x with single elements updated along an axis.
ScatterNDUpdate | x indices updates | x with the slices at tuples of indices updated.
ScatterUpdate | x indices updates axis | x with slices along an axis replaced.
SearchSorted | sequence values | Where each value belongs in a sorted sequence.
SegmentMax | x segment_ids segment_count | The maximum of the rows of each segment.
Select | condition chosen other | `chosen` where the condition holds, else `other`.
Selu | x alpha scale | scale * elu(x, alpha).
ShapeOf | x | The sizes of x.
ShuffleChannels | x | Interleaves groups of channels.
Sigmoid | x | 1 / (1 + exp(-x)).
Sign | x | -1, 0 or 1, as each element is negative, zero or positive.
Sin | x | The sine of each element.
Sinh | x | The hyperbolic sine of each element.
Slice | x start stop step axes | A slice, as in Python.
SliceScatter | x updates start stop step axes | x with a slice replaced.
SoftPlus | x | log(1 + exp(x)).
SoftSign | x | x / (1 + abs(x)).
Softmax | x | exp(x) over its sum along an axis.
SpaceToBatch | x block_shape pads_begin pads_end | Pads, and moves blocks into the batch axis.
SpaceToDepth | x | Moves spatial blocks into channels.
SparseFillEmptyRows | values dense_shape indices default_value | Puts a value in each empty row of a sparse matrix.
Split | x axis | Cuts an axis into equal parts.
Sqrt | x | The square root of each element.
SquaredDifference | a b | (a - b) ** 2.
Squeeze | x axes | Drops axes of size 1.
StridedSlice | x begin end stride | A slice, with masks for open ends and for new and dropped axes.
StringTensorPack | begins ends symbols | Makes strings of ranges of bytes.
StringTensorUnpack | strings | The bytes of strings, and where each begins and ends.
Subtract | a b | a - b.
Swish | x beta | x * sigmoid(beta * x).
Tan | x | The tangent of each element.
Tanh | x | The hyperbolic tangent of each element.
TensorIterator | arguments | Runs a body on each slice of its inputs.
Tile | x repeats | Repeats x along each axis.
TopK | x k | The k largest or smallest elements along an axis, and their indices.
Transpose | x order | Reorders the axes.
Unique | x axis | The distinct elements or slices, with their indices and counts.
Unsqueeze | x axes | Adds axes of size 1.
VariadicSplit | x axis lengths | Cuts an axis into parts of given lengths.
Xor | a b | Where just one is true.
"""


def described() -> dict[str, tuple[list[str], str]]:
    rows = (line.split(" | ", 2) for line in _TABLE.strip().splitlines())
    return {name: (operands.split(), doc) for name, operands, doc in rows}
