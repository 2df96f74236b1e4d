"""The ops of OpenVINO's standard opsets."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import NamedTuple

from regraft.errors import suggestion

NOT_NODES = {
    "Const": "constants are values, not nodes: match one with Const, and make one from an array",
    "Constant": "constants are values, not nodes: match one with Const, and make one from an array",
    "Parameter": "a Parameter layer is an input of the graph, not a node: match one with Var",
    "Result": "a Result layer is an output of the graph, not a node",
}
NEWEST = 17
_MANY = 2**31

_BROADCAST = "auto_broadcast=numpy"
_WINDOW = "strides pads_begin pads_end auto_pad=explicit"
_POOL = f"{_WINDOW} kernel rounding_type=floor"
_CELL = "hidden_size activations activations_alpha activations_beta clip"
_NMS = "sort_result_type output_type nms_top_k keep_top_k sort_result_across_batch score_threshold background_class"
_DETECTION = (
    "background_label_id top_k variance_encoded_in_target keep_top_k code_type share_location nms_threshold"
    " confidence_threshold clip_after_nms clip_before_nms decrease_label_id normalized input_height input_width"
    " objectness_score"
)
_PRIOR = "min_size max_size aspect_ratio density fixed_ratio fixed_size clip flip step offset variance scale_all_sizes"
_RESIZE = "mode shape_calculation_mode coordinate_transformation_mode nearest_mode antialias pads_begin pads_end"
_ROI = "pooled_h pooled_w sampling_ratio spatial_scale"

# Names | the opsets that brought a version | inputs>outputs | attributes, with =default or a ! if it must be given.
_TABLE = f"""
Abs Acos Asin Atan Ceiling Cos Cosh Erf Exp Floor Log LogicalNot Negative | 1 | 1 |
Relu Sigmoid Sign Sin Sinh Sqrt Tan Tanh | 1 | 1 |
Acosh Asinh Atanh HSwish Mish SoftPlus | 4 | 1 |
HSigmoid | 5 | 1 |
SoftSign | 9 | 1 |
IsFinite IsNaN | 10 | 1 |
IsInf | 10 | 1 | detect_negative=true detect_positive=true
BitwiseNot | 13 | 1 |
Identity | 16 | 1 |
ErfInv | 17 | 1 |
Clamp | 1 | 1 | min! max!
Elu | 1 | 1 | alpha!
Gelu | 2 | 1 |
Gelu | 7 | 1 | approximation_mode=erf
Round | 5 | 1 | mode=half_to_even
HardSigmoid Selu | 1 | 3 |
PRelu | 1 | 2 |
Swish | 4 | 1-2 |
Add Subtract Multiply Power Minimum Maximum Mod FloorMod SquaredDifference | 1 | 2 | {_BROADCAST}
Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr LogicalXor Xor | 1 | 2 | {_BROADCAST}
BitwiseAnd BitwiseOr BitwiseXor | 13 | 2 | {_BROADCAST}
BitwiseLeftShift BitwiseRightShift | 15 | 2 | {_BROADCAST}
Divide | 1 | 2 | {_BROADCAST} m_pythondiv=true
Select | 1 | 3 | {_BROADCAST}
Convert | 1 | 1 | destination_type!
ConvertLike | 1 | 2 |
ConvertPromoteTypes | 14 | 2>2 | promote_unsafe pytorch_scalar_promotion u64_integer_promotion_target
FakeQuantize | 1 | 5 | levels! {_BROADCAST}
FakeConvert | 13 | 2-3 | destination_type
ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceLogicalAnd ReduceLogicalOr | 1 | 2 | keep_dims=false
ReduceL1 ReduceL2 | 4 | 2 | keep_dims=false
CumSum | 3 | 1-2 | exclusive=false reverse=false
ShapeOf | 1 | 1 |
ShapeOf | 3 | 1 | output_type=i64
Reshape | 1 | 2 | special_zero=false
Squeeze | 1 | 1-2 |
Squeeze | 15 | 1-2 | allow_axis_skip=false
Unsqueeze Transpose Tile | 1 | 2 |
Broadcast | 1,3 | 2-3 | mode=numpy
Concat | 1 | 1+ | axis!
Split | 1 | 2 | num_splits!
VariadicSplit | 1 | 3 |
Slice | 8 | 4-5 |
SliceScatter | 15 | 5-6 |
StridedSlice | 1 | 3-4 | begin_mask= end_mask= new_axis_mask= shrink_axis_mask= ellipsis_mask=
Range | 1 | 3 |
Range | 4 | 3 | output_type!
Pad | 1,12 | 3-4 | pad_mode=constant
Gather | 1 | 3 |
Gather | 7,8 | 3 | batch_dims=0
GatherElements | 6 | 2 | axis!
GatherND | 5,8 | 2 | batch_dims=0
GatherTree | 1 | 4 |
ScatterUpdate ScatterElementsUpdate | 3 | 4 |
ScatterElementsUpdate | 12 | 4 | reduction=none use_init_val=true
ScatterNDUpdate | 4 | 3 |
ScatterNDUpdate | 15 | 3 | reduction=none
Reverse | 1 | 2 | mode
ReverseSequence | 1 | 2 | batch_axis seq_axis
Roll | 7 | 3 |
BatchToSpace SpaceToBatch | 2 | 4 |
DepthToSpace SpaceToDepth | 1 | 1 | block_size mode
ShuffleChannels | 1 | 1 | axis group
OneHot | 1 | 4 | axis!
OneHot | 16 | 4 | axis! negative_indices_mode
Eye | 9 | 3-4 | output_type
NonZero | 3 | 1 | output_type=i64
Bucketize | 3 | 2 | output_type with_right_bound
SearchSorted | 15 | 2 | right_mode output_type
Histc | 17 | 1 | bins min max preserve_input_type
TopK | 1,3 | 2>2 | axis mode sort index_element_type
TopK | 11 | 2>2 | axis mode sort index_element_type stable
Unique | 10 | 1-2>4 | sorted index_element_type count_element_type
MatMul | 1 | 2 | transpose_a=false transpose_b=false
GroupedMatMul | 17 | 2+ |
Einsum | 7 | 1+ | equation!
Inverse | 14 | 1 | adjoint
Softmax | 1,8 | 1 | axis=1
LogSoftmax | 5 | 1 | axis=1
ScaledDotProductAttention | 13 | 3-6 | causal=false
BatchNormInference | 1,5 | 5 | epsilon!
GRN | 1 | 1 | bias
LRN | 1 | 2 | alpha beta bias size
MVN | 2 | 1 | eps across_channels normalize_variance reduction_axes
MVN | 6 | 2 | eps normalize_variance eps_mode
NormalizeL2 | 1 | 2 | eps eps_mode
GroupNormalization | 12 | 3 | num_groups epsilon
Convolution GroupConvolution | 1 | 2 | {_WINDOW} dilations
ConvolutionBackpropData GroupConvolutionBackpropData | 1 | 2-3 | {_WINDOW} dilations output_padding
BinaryConvolution | 1 | 2 | {_WINDOW} dilations mode pad_value
DeformableConvolution | 1 | 3 | {_WINDOW} dilations group deformable_group
DeformableConvolution | 8 | 3-4 | {_WINDOW} dilations group deformable_group bilinear_interpolation_pad
AvgPool | 1,14 | 1 | {_POOL} exclude-pad
AvgPool | 16 | 1 | {_POOL} exclude-pad dilations
MaxPool | 1 | 1 | {_POOL}
MaxPool | 8,14 | 1>2 | {_POOL} dilations index_element_type axis
AdaptiveAvgPool | 8 | 2 |
AdaptiveMaxPool | 8 | 2>2 | index_element_type
Col2Im | 15 | 3 | strides dilations pads_begin pads_end
ExtractImagePatches | 3 | 1 | sizes strides rates auto_pad
Interpolate | 1 | 2 | align_corners antialias axes mode pads_begin pads_end
Interpolate | 4 | 3-4 | {_RESIZE} cube_coeff
Interpolate | 11 | 2-3 | {_RESIZE} cube_coeff
GridSample | 9 | 2 | align_corners mode padding_mode
EmbeddingBagOffsetsSum | 3 | 3-5 |
EmbeddingBagPackedSum | 3 | 2-3 |
EmbeddingSegmentsSum EmbeddingSegmentsMean | 3 | 4-6 |
EmbeddingBagOffsets | 15 | 3-5 | reduction=sum
EmbeddingBagPacked | 15 | 2-3 | reduction=sum
SegmentMax | 16 | 2-3 | fill_mode
SparseFillEmptyRows | 16 | 4>3 |
RNNCell | 1 | 4-5 | {_CELL}
GRUCell | 3 | 4-5 | {_CELL} linear_before_reset
LSTMCell | 1 | 5-7>2 | {_CELL} input_forget weights_format
LSTMCell | 4 | 5-6>2 | {_CELL}
RNNSequence | 5 | 6>2 | {_CELL} direction
GRUSequence | 5 | 6>2 | {_CELL} direction linear_before_reset
LSTMSequence | 5 | 7>3 | {_CELL} direction
CTCGreedyDecoder | 1 | 2 | ctc_merge_repeated
CTCGreedyDecoderSeqLen | 6 | 2-3>2 | merge_repeated classes_index_type sequence_length_type
CTCLoss | 4 | 4-5 | preprocess_collapse_repeated ctc_merge_repeated unique
DFT IDFT | 7 | 2-3 |
RDFT IRDFT | 9 | 2-3 |
STFT | 15 | 4 | transpose_frames
ISTFT | 16 | 4-5 | center normalized
I420toBGR I420toRGB NV12toBGR NV12toRGB | 8 | 1-3 |
StringTensorPack | 15 | 3 |
StringTensorUnpack | 15 | 1>3 |
NonMaxSuppression | 1,3,4 | 2-5 | box_encoding sort_result_descending output_type
NonMaxSuppression | 5,9 | 2-6>3 | box_encoding sort_result_descending output_type
NMSRotated | 13 | 5>3 | sort_result_descending output_type clockwise
MatrixNms | 8 | 2>3 | {_NMS} decay_function gaussian_sigma post_threshold normalized
MulticlassNms | 8,9 | 2-3>3 | {_NMS} iou_threshold nms_eta normalized
DetectionOutput | 1 | 3-5 | {_DETECTION} num_classes
DetectionOutput | 8 | 3-5 | {_DETECTION}
PriorBox | 1 | 2 | {_PRIOR}
PriorBox | 8 | 2 | {_PRIOR} min_max_aspect_ratios_order
PriorBoxClustered | 1 | 2 | step step_w step_h width height clip offset variance
RegionYolo | 1 | 1 | anchors axis coords classes end_axis num do_softmax mask
ReorgYolo | 2 | 1 | stride
ROIAlign | 3 | 3 | {_ROI} mode
ROIAlign | 9 | 3 | {_ROI} mode aligned_mode
ROIAlignRotated | 15 | 3 | {_ROI} clockwise_mode
ROIPooling | 2 | 2 | output_size output_roi pooled_h pooled_w spatial_scale method
PSROIPooling | 1 | 2 | output_dim group_size spatial_scale mode spatial_bins_x spatial_bins_y
DeformablePSROIPooling | 1 | 2-3 | output_dim spatial_scale group_size mode spatial_bins_x spatial_bins_y \
trans_std part_size
Proposal | 1,4 | 3 | base_size pre_nms_topn post_nms_topn nms_thresh feat_stride min_size ratio scale \
clip_before_nms clip_after_nms normalize box_size_scale box_coordinate_scale framework
GenerateProposals | 9 | 4>3 | min_size nms_threshold post_nms_count pre_nms_count normalized nms_eta roi_num_type
ExperimentalDetectronDetectionOutput | 6 | 4>3 | score_threshold nms_threshold max_delta_log_wh num_classes \
post_nms_count max_detections_per_image class_agnostic_box_regression deltas_weights
ExperimentalDetectronGenerateProposalsSingleImage | 6 | 4>2 | min_size nms_threshold post_nms_count pre_nms_count
ExperimentalDetectronPriorGridGenerator | 6 | 3 | flatten h w stride_x stride_y
ExperimentalDetectronROIFeatureExtractor | 6 | 2+>2 | output_size sampling_ratio pyramid_scales aligned
ExperimentalDetectronTopKROIs | 6 | 2 | max_rois
RandomUniform | 8 | 3 | output_type op_seed global_seed alignment
Multinomial | 13 | 2-3 | convert_type with_replacement log_probs global_seed op_seed
ReadValue | 3 | 1 | variable_id!
ReadValue | 6 | 0-1 | variable_id! variable_type variable_shape
Assign | 3,6 | 1 | variable_id!
If | 8 | 1+ | then_body! else_body! then_port_map! else_port_map!
Loop | 5 | 2+ | body! port_map! back_edges
TensorIterator | 1 | 0+ | body! port_map! back_edges
"""


class Signature(NamedTuple):
    """One version of an op."""

    name: str
    since: int
    inputs: range
    outputs: int
    attributes: tuple[str, ...]
    required: tuple[str, ...]
    defaults: Mapping[str, str]  # as a file spells them


@functools.cache
def _rows() -> dict[str, list[list[str]]]:
    rows: dict[str, list[list[str]]] = {}
    for line in _TABLE.strip().splitlines():
        names, *row = line.split("|")
        for name in names.split():
            rows.setdefault(name, []).append(row)
    return rows


def op_names() -> frozenset[str]:
    return frozenset(_rows())


@functools.cache
def versions_of(name: str) -> tuple[Signature, ...]:
    """Every version of an op, newest first."""
    found = []
    for versions, ports, attributes in _rows().get(name, ()):
        inputs, _, outputs = ports.strip().partition(">")
        least, _, most = inputs.replace("+", f"-{_MANY}").partition("-")
        items = attributes.split()
        names = tuple(item.partition("=")[0].rstrip("!") for item in items)
        required = tuple(item[:-1] for item in items if item.endswith("!"))
        defaults = dict(item.split("=") for item in items if "=" in item)
        counts = range(int(least), int(most or least) + 1)
        for since in versions.split(","):
            found.append(Signature(name, int(since), counts, int(outputs or 1), names, required, defaults))
    return tuple(reversed(found))


def signature(name: str, opset: int) -> Signature | None:
    """The version of an op that an opset holds."""
    return next((version for version in versions_of(name) if version.since <= opset <= NEWEST), None)


def attribute_names(name: str) -> frozenset[str] | None:
    """Those of any version, and `opset`, which stands for the version itself."""
    versions = versions_of(name)
    return frozenset({"opset"}.union(*(version.attributes for version in versions))) if versions else None


@functools.cache
def standard_name(spelling: str) -> str:
    """OpenVINO ignores case in a layer's type, and itself writes ReLU for Relu."""
    return next((name for name in _rows() if name.lower() == spelling.lower()), spelling)


def counted(inputs: range) -> str:
    if len(inputs) == 1:
        return "1 input" if inputs.start == 1 else f"{inputs.start} inputs"
    if inputs.stop > _MANY:
        return f"{inputs.start} or more inputs"
    return f"{inputs.start} to {inputs.stop - 1} inputs"


def missing_op(name: str) -> str:
    return f"OpenVINO has no op '{name}'.{suggestion(name, _rows())}"
