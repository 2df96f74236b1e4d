# Written by tools/op_stubs.py. Only type checkers and editors read this file.

from types import EllipsisType
from typing import TypeAlias, overload

from regraft.ir.aliases import Operand
from regraft.ir.attribute_types import Flag, Float, Int, Ints, Other, Sizes, Text, TypeName
from regraft.ir.expr import Call, Op

_Open: TypeAlias = tuple[*tuple[Operand | None, ...], EllipsisType]

class _Abs(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The absolute value of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Acos(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The arccosine of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Acosh(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The inverse hyperbolic cosine of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _AdaptiveAvgPool(Op):
    @overload
    def __call__(self, x: Operand, output_shape: Operand, /, *, opset: Int = ...) -> Call:
        """Averages over windows that give the wanted spatial sizes.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _AdaptiveMaxPool(Op):
    @overload
    def __call__(
        self, x: Operand, output_shape: Operand, /, *, opset: Int = ..., index_element_type: TypeName = ...,
    ) -> Call:
        """The maxima of windows that give the wanted spatial sizes, and their indices.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., index_element_type: TypeName = ...) -> Call: ...

class _Add(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """a + b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _Asin(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The arcsine of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Asinh(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The inverse hyperbolic sine of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Assign(Op):
    @overload
    def __call__(self, value: Operand, /, *, opset: Int = ..., variable_id: Text = ...) -> Call:
        """Stores a value in a variable, for the next run.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., variable_id: Text = ...) -> Call: ...

class _Atan(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The arctangent of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Atanh(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The inverse hyperbolic tangent of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _AvgPool(Op):
    @overload
    def __call__(
        self, x: Operand, /, *, opset: Int = ..., auto_pad: Text = ..., dilations: Ints = ..., exclude_pad: Flag = ...,
        kernel: Ints = ..., pads_begin: Ints = ..., pads_end: Ints = ..., rounding_type: Text = ...,
        strides: Ints = ...,
    ) -> Call:
        """The average of each window.

        opset: The opset whose version of the op is meant.
        auto_pad: The default is explicit.
        rounding_type: The default is floor.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., auto_pad: Text = ..., dilations: Ints = ...,
        exclude_pad: Flag = ..., kernel: Ints = ..., pads_begin: Ints = ..., pads_end: Ints = ...,
        rounding_type: Text = ..., strides: Ints = ...,
    ) -> Call: ...

class _BatchNormInference(Op):
    @overload
    def __call__(
        self, x: Operand, gamma: Operand, beta: Operand, mean: Operand, variance: Operand, /, *, opset: Int = ...,
        epsilon: Float = ...,
    ) -> Call:
        """Normalizes each channel with stored statistics.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., epsilon: Float = ...) -> Call: ...

class _BatchToSpace(Op):
    @overload
    def __call__(
        self, x: Operand, block_shape: Operand, crops_begin: Operand, crops_end: Operand, /, *, opset: Int = ...,
    ) -> Call:
        """Moves blocks from the batch axis into the others, and crops.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _BinaryConvolution(Op):
    @overload
    def __call__(
        self, x: Operand, filters: Operand, /, *, opset: Int = ..., auto_pad: Text = ..., dilations: Ints = ...,
        mode: Text = ..., pad_value: Other = ..., pads_begin: Ints = ..., pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """A convolution whose filters have one bit for each weight.

        opset: The opset whose version of the op is meant.
        auto_pad: The default is explicit.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., auto_pad: Text = ..., dilations: Ints = ..., mode: Text = ...,
        pad_value: Other = ..., pads_begin: Ints = ..., pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _BitwiseAnd(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """a & b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _BitwiseLeftShift(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """a << b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _BitwiseNot(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """~x.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _BitwiseOr(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """a | b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _BitwiseRightShift(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """a >> b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _BitwiseXor(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """a ^ b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _Broadcast(Op):
    @overload
    def __call__(
        self, x: Operand, target_shape: Operand, axes_mapping: Operand | None = ..., /, *, opset: Int = ...,
        mode: Text = ...,
    ) -> Call:
        """Repeats x to fill a shape.

        opset: The opset whose version of the op is meant.
        mode: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., mode: Text = ...) -> Call: ...

class _Bucketize(Op):
    @overload
    def __call__(
        self, x: Operand, boundaries: Operand, /, *, opset: Int = ..., output_type: TypeName = ...,
        with_right_bound: Other = ...,
    ) -> Call:
        """The index of the bucket that each element falls in.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., output_type: TypeName = ..., with_right_bound: Other = ...,
    ) -> Call: ...

class _CTCGreedyDecoder(Op):
    @overload
    def __call__(
        self, logits: Operand, mask: Operand, /, *, opset: Int = ..., ctc_merge_repeated: Other = ...,
    ) -> Call:
        """The likeliest class at each time step, without blanks.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., ctc_merge_repeated: Other = ...) -> Call: ...

class _CTCGreedyDecoderSeqLen(Op):
    @overload
    def __call__(
        self, logits: Operand, lengths: Operand, blank_index: Operand | None = ..., /, *, opset: Int = ...,
        classes_index_type: Other = ..., merge_repeated: Other = ..., sequence_length_type: Other = ...,
    ) -> Call:
        """The likeliest classes without blanks, and their number.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., classes_index_type: Other = ..., merge_repeated: Other = ...,
        sequence_length_type: Other = ...,
    ) -> Call: ...

class _CTCLoss(Op):
    @overload
    def __call__(
        self, logits: Operand, logit_lengths: Operand, labels: Operand, label_lengths: Operand,
        blank_index: Operand | None = ..., /, *, opset: Int = ..., ctc_merge_repeated: Other = ...,
        preprocess_collapse_repeated: Other = ..., unique: Other = ...,
    ) -> Call:
        """The connectionist temporal classification loss.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., ctc_merge_repeated: Other = ...,
        preprocess_collapse_repeated: Other = ..., unique: Other = ...,
    ) -> Call: ...

class _Ceiling(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """Rounds each element up.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Clamp(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., max: Float = ..., min: Float = ...) -> Call:
        """Limits each element to the range from min to max.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., max: Float = ..., min: Float = ...) -> Call: ...

class _Col2Im(Op):
    @overload
    def __call__(
        self, columns: Operand, output_size: Operand, kernel_size: Operand, /, *, opset: Int = ...,
        dilations: Ints = ..., pads_begin: Ints = ..., pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """Adds sliding blocks up into an image.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., dilations: Ints = ..., pads_begin: Ints = ...,
        pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _Concat(Op):
    @overload
    def __call__(self, parts: Operand, /, *more: Operand, opset: Int = ..., axis: Int = ...) -> Call:
        """Joins tensors along an axis.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., axis: Int = ...) -> Call: ...

class _Convert(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., destination_type: TypeName = ...) -> Call:
        """Converts to another element type.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., destination_type: TypeName = ...) -> Call: ...

class _ConvertLike(Op):
    @overload
    def __call__(self, x: Operand, like: Operand, /, *, opset: Int = ...) -> Call:
        """Converts to the element type of another tensor.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _ConvertPromoteTypes(Op):
    @overload
    def __call__(
        self, a: Operand, b: Operand, /, *, opset: Int = ..., promote_unsafe: Other = ...,
        pytorch_scalar_promotion: Other = ..., u64_integer_promotion_target: Other = ...,
    ) -> Call:
        """Converts two tensors to their common element type.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., promote_unsafe: Other = ...,
        pytorch_scalar_promotion: Other = ..., u64_integer_promotion_target: Other = ...,
    ) -> Call: ...

class _Convolution(Op):
    @overload
    def __call__(
        self, x: Operand, filters: Operand, /, *, opset: Int = ..., auto_pad: Text = ..., dilations: Ints = ...,
        pads_begin: Ints = ..., pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """A convolution, with channels first and no bias.

        opset: The opset whose version of the op is meant.
        auto_pad: The default is explicit.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., auto_pad: Text = ..., dilations: Ints = ...,
        pads_begin: Ints = ..., pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _ConvolutionBackpropData(Op):
    @overload
    def __call__(
        self, x: Operand, filters: Operand, output_shape: Operand | None = ..., /, *, opset: Int = ...,
        auto_pad: Text = ..., dilations: Ints = ..., output_padding: Ints = ..., pads_begin: Ints = ...,
        pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """A transposed convolution.

        opset: The opset whose version of the op is meant.
        auto_pad: The default is explicit.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., auto_pad: Text = ..., dilations: Ints = ...,
        output_padding: Ints = ..., pads_begin: Ints = ..., pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _Cos(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The cosine of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Cosh(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The hyperbolic cosine of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _CumSum(Op):
    @overload
    def __call__(
        self, x: Operand, axis: Operand | None = ..., /, *, opset: Int = ..., exclusive: Flag = ...,
        reverse: Flag = ...,
    ) -> Call:
        """The running sum along an axis.

        opset: The opset whose version of the op is meant.
        exclusive: The default is false.
        reverse: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., exclusive: Flag = ..., reverse: Flag = ...) -> Call: ...

class _DFT(Op):
    @overload
    def __call__(
        self, x: Operand, axes: Operand, signal_size: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """The discrete Fourier transform of complex numbers.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _DeformableConvolution(Op):
    @overload
    def __call__(
        self, x: Operand, offsets: Operand, filters: Operand, mask: Operand | None = ..., /, *, opset: Int = ...,
        auto_pad: Text = ..., bilinear_interpolation_pad: Other = ..., deformable_group: Other = ...,
        dilations: Ints = ..., group: Other = ..., pads_begin: Ints = ..., pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """A convolution that samples at shifted places.

        opset: The opset whose version of the op is meant.
        auto_pad: The default is explicit.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., auto_pad: Text = ..., bilinear_interpolation_pad: Other = ...,
        deformable_group: Other = ..., dilations: Ints = ..., group: Other = ..., pads_begin: Ints = ...,
        pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _DeformablePSROIPooling(Op):
    @overload
    def __call__(
        self, x: Operand, rois: Operand, offsets: Operand | None = ..., /, *, opset: Int = ..., group_size: Other = ...,
        mode: Text = ..., output_dim: Other = ..., part_size: Other = ..., spatial_bins_x: Other = ...,
        spatial_bins_y: Other = ..., spatial_scale: Other = ..., trans_std: Other = ...,
    ) -> Call:
        """Position-sensitive pooling of regions, with shifted bins.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., group_size: Other = ..., mode: Text = ...,
        output_dim: Other = ..., part_size: Other = ..., spatial_bins_x: Other = ..., spatial_bins_y: Other = ...,
        spatial_scale: Other = ..., trans_std: Other = ...,
    ) -> Call: ...

class _DepthToSpace(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., block_size: Other = ..., mode: Text = ...) -> Call:
        """Moves channels into spatial blocks.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., block_size: Other = ..., mode: Text = ...) -> Call: ...

class _DetectionOutput(Op):
    @overload
    def __call__(
        self, box_logits: Operand, class_scores: Operand, proposals: Operand, more_class_scores: Operand | None = ...,
        more_box_logits: Operand | None = ..., /, *, opset: Int = ..., background_label_id: Other = ...,
        clip_after_nms: Other = ..., clip_before_nms: Other = ..., code_type: Other = ...,
        confidence_threshold: Other = ..., decrease_label_id: Other = ..., input_height: Other = ...,
        input_width: Other = ..., keep_top_k: Other = ..., nms_threshold: Other = ..., normalized: Other = ...,
        num_classes: Other = ..., objectness_score: Other = ..., share_location: Other = ..., top_k: Other = ...,
        variance_encoded_in_target: Other = ...,
    ) -> Call:
        """Decodes and filters boxes.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., background_label_id: Other = ..., clip_after_nms: Other = ...,
        clip_before_nms: Other = ..., code_type: Other = ..., confidence_threshold: Other = ...,
        decrease_label_id: Other = ..., input_height: Other = ..., input_width: Other = ..., keep_top_k: Other = ...,
        nms_threshold: Other = ..., normalized: Other = ..., num_classes: Other = ..., objectness_score: Other = ...,
        share_location: Other = ..., top_k: Other = ..., variance_encoded_in_target: Other = ...,
    ) -> Call: ...

class _Divide(Op):
    @overload
    def __call__(
        self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ..., m_pythondiv: Flag = ...,
    ) -> Call:
        """a / b. Integers are rounded down, or towards 0 without m_pythondiv.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        m_pythondiv: The default is true.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ..., m_pythondiv: Flag = ...,
    ) -> Call: ...

class _Einsum(Op):
    @overload
    def __call__(self, terms: Operand, /, *more: Operand, opset: Int = ..., equation: Text = ...) -> Call:
        """Sums of products, as an equation says.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., equation: Text = ...) -> Call: ...

class _Elu(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., alpha: Float = ...) -> Call:
        """x where it is positive, else alpha * (exp(x) - 1).

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., alpha: Float = ...) -> Call: ...

class _EmbeddingBagOffsets(Op):
    @overload
    def __call__(
        self, table: Operand, indices: Operand, offsets: Operand, default_index: Operand | None = ...,
        weights: Operand | None = ..., /, *, opset: Int = ..., reduction: Text = ...,
    ) -> Call:
        """The sum or mean of a table's rows for each bag; offsets say where bags start.

        opset: The opset whose version of the op is meant.
        reduction: The default is sum.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., reduction: Text = ...) -> Call: ...

class _EmbeddingBagOffsetsSum(Op):
    @overload
    def __call__(
        self, table: Operand, indices: Operand, offsets: Operand, default_index: Operand | None = ...,
        weights: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """The sum of a table's rows for each bag; offsets say where bags start.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _EmbeddingBagPacked(Op):
    @overload
    def __call__(
        self, table: Operand, indices: Operand, weights: Operand | None = ..., /, *, opset: Int = ...,
        reduction: Text = ...,
    ) -> Call:
        """The sum or mean of a table's rows for each row of indices.

        opset: The opset whose version of the op is meant.
        reduction: The default is sum.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., reduction: Text = ...) -> Call: ...

class _EmbeddingBagPackedSum(Op):
    @overload
    def __call__(
        self, table: Operand, indices: Operand, weights: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """The sum of a table's rows for each row of indices.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _EmbeddingSegmentsMean(Op):
    @overload
    def __call__(
        self, table: Operand, indices: Operand, segment_ids: Operand, segment_count: Operand,
        default_index: Operand | None = ..., weights: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """The mean of a table's rows for each segment.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _EmbeddingSegmentsSum(Op):
    @overload
    def __call__(
        self, table: Operand, indices: Operand, segment_ids: Operand, segment_count: Operand,
        default_index: Operand | None = ..., weights: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """The sum of a table's rows for each segment.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Equal(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """Where a == b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _Erf(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The error function of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _ErfInv(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The inverse error function of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Exp(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The exponential of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _ExperimentalDetectronDetectionOutput(Op):
    @overload
    def __call__(
        self, rois: Operand, deltas: Operand, scores: Operand, image_info: Operand, /, *, opset: Int = ...,
        class_agnostic_box_regression: Other = ..., deltas_weights: Other = ..., max_delta_log_wh: Other = ...,
        max_detections_per_image: Other = ..., nms_threshold: Other = ..., num_classes: Other = ...,
        post_nms_count: Other = ..., score_threshold: Other = ...,
    ) -> Call:
        """Refines and filters Detectron's boxes.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., class_agnostic_box_regression: Other = ...,
        deltas_weights: Other = ..., max_delta_log_wh: Other = ..., max_detections_per_image: Other = ...,
        nms_threshold: Other = ..., num_classes: Other = ..., post_nms_count: Other = ..., score_threshold: Other = ...,
    ) -> Call: ...

class _ExperimentalDetectronGenerateProposalsSingleImage(Op):
    @overload
    def __call__(
        self, image_info: Operand, anchors: Operand, deltas: Operand, scores: Operand, /, *, opset: Int = ...,
        min_size: Other = ..., nms_threshold: Other = ..., post_nms_count: Other = ..., pre_nms_count: Other = ...,
    ) -> Call:
        """Proposes regions in one image.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., min_size: Other = ..., nms_threshold: Other = ...,
        post_nms_count: Other = ..., pre_nms_count: Other = ...,
    ) -> Call: ...

class _ExperimentalDetectronPriorGridGenerator(Op):
    @overload
    def __call__(
        self, priors: Operand, feature_map: Operand, image: Operand, /, *, opset: Int = ..., flatten: Other = ...,
        h: Other = ..., stride_x: Other = ..., stride_y: Other = ..., w: Other = ...,
    ) -> Call:
        """Puts prior boxes at each cell of a grid.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., flatten: Other = ..., h: Other = ..., stride_x: Other = ...,
        stride_y: Other = ..., w: Other = ...,
    ) -> Call: ...

class _ExperimentalDetectronROIFeatureExtractor(Op):
    @overload
    def __call__(
        self, rois: Operand, feature_maps: Operand, /, *more: Operand, opset: Int = ..., aligned: Other = ...,
        output_size: Other = ..., pyramid_scales: Other = ..., sampling_ratio: Other = ...,
    ) -> Call:
        """Aligns regions on a pyramid of feature maps.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., aligned: Other = ..., output_size: Other = ...,
        pyramid_scales: Other = ..., sampling_ratio: Other = ...,
    ) -> Call: ...

class _ExperimentalDetectronTopKROIs(Op):
    @overload
    def __call__(
        self, rois: Operand, probabilities: Operand, /, *, opset: Int = ..., max_rois: Other = ...,
    ) -> Call:
        """The likeliest regions.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., max_rois: Other = ...) -> Call: ...

class _ExtractImagePatches(Op):
    @overload
    def __call__(
        self, x: Operand, /, *, opset: Int = ..., auto_pad: Text = ..., rates: Ints = ..., sizes: Ints = ...,
        strides: Ints = ...,
    ) -> Call:
        """Stacks the patches of an image along the channels.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., auto_pad: Text = ..., rates: Ints = ..., sizes: Ints = ...,
        strides: Ints = ...,
    ) -> Call: ...

class _Eye(Op):
    @overload
    def __call__(
        self, rows: Operand, columns: Operand, diagonal_index: Operand, batch_shape: Operand | None = ..., /, *,
        opset: Int = ..., output_type: TypeName = ...,
    ) -> Call:
        """Matrices with ones on one diagonal.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., output_type: TypeName = ...) -> Call: ...

class _FakeConvert(Op):
    @overload
    def __call__(
        self, x: Operand, scale: Operand, shift: Operand | None = ..., /, *, opset: Int = ...,
        destination_type: TypeName = ...,
    ) -> Call:
        """Rounds to an 8-bit float type, and keeps the original type.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., destination_type: TypeName = ...) -> Call: ...

class _FakeQuantize(Op):
    @overload
    def __call__(
        self, x: Operand, input_low: Operand, input_high: Operand, output_low: Operand, output_high: Operand, /, *,
        opset: Int = ..., auto_broadcast: Text = ..., levels: Int = ...,
    ) -> Call:
        """Rounds to evenly spaced levels, as floats.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ..., levels: Int = ...,
    ) -> Call: ...

class _Floor(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """Rounds each element down.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _FloorMod(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """The remainder of a / b, with the sign of b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _GRN(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., bias: Other = ...) -> Call:
        """Divides by the L2 norm over the channels.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., bias: Other = ...) -> Call: ...

class _GRUCell(Op):
    @overload
    def __call__(
        self, x: Operand, hidden_state: Operand, weights: Operand, recurrent_weights: Operand,
        bias: Operand | None = ..., /, *, opset: Int = ..., activations: Other = ..., activations_alpha: Other = ...,
        activations_beta: Other = ..., clip: Other = ..., hidden_size: Other = ..., linear_before_reset: Other = ...,
    ) -> Call:
        """One step of a gated recurrent unit.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., activations: Other = ..., activations_alpha: Other = ...,
        activations_beta: Other = ..., clip: Other = ..., hidden_size: Other = ..., linear_before_reset: Other = ...,
    ) -> Call: ...

class _GRUSequence(Op):
    @overload
    def __call__(
        self, x: Operand, hidden_state: Operand, sequence_lengths: Operand, weights: Operand,
        recurrent_weights: Operand, bias: Operand, /, *, opset: Int = ..., activations: Other = ...,
        activations_alpha: Other = ..., activations_beta: Other = ..., clip: Other = ..., direction: Other = ...,
        hidden_size: Other = ..., linear_before_reset: Other = ...,
    ) -> Call:
        """A gated recurrent unit over a sequence.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., activations: Other = ..., activations_alpha: Other = ...,
        activations_beta: Other = ..., clip: Other = ..., direction: Other = ..., hidden_size: Other = ...,
        linear_before_reset: Other = ...,
    ) -> Call: ...

class _Gather(Op):
    @overload
    def __call__(
        self, x: Operand, indices: Operand, axis: Operand, /, *, opset: Int = ..., batch_dims: Int = ...,
    ) -> Call:
        """Takes slices along an axis.

        opset: The opset whose version of the op is meant.
        batch_dims: The default is 0.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., batch_dims: Int = ...) -> Call: ...

class _GatherElements(Op):
    @overload
    def __call__(self, x: Operand, indices: Operand, /, *, opset: Int = ..., axis: Int = ...) -> Call:
        """Takes single elements along an axis.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., axis: Int = ...) -> Call: ...

class _GatherND(Op):
    @overload
    def __call__(self, x: Operand, indices: Operand, /, *, opset: Int = ..., batch_dims: Int = ...) -> Call:
        """Takes slices at tuples of indices.

        opset: The opset whose version of the op is meant.
        batch_dims: The default is 0.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., batch_dims: Int = ...) -> Call: ...

class _GatherTree(Op):
    @overload
    def __call__(
        self, step_ids: Operand, parent_ids: Operand, max_lengths: Operand, end_token: Operand, /, *, opset: Int = ...,
    ) -> Call:
        """Traces the beams of a beam search back.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Gelu(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., approximation_mode: Text = ...) -> Call:
        """x times the normal distribution function of x.

        opset: The opset whose version of the op is meant.
        approximation_mode: The default is erf.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., approximation_mode: Text = ...) -> Call: ...

class _GenerateProposals(Op):
    @overload
    def __call__(
        self, image_info: Operand, anchors: Operand, deltas: Operand, scores: Operand, /, *, opset: Int = ...,
        min_size: Other = ..., nms_eta: Other = ..., nms_threshold: Other = ..., normalized: Other = ...,
        post_nms_count: Other = ..., pre_nms_count: Other = ..., roi_num_type: Other = ...,
    ) -> Call:
        """Proposes regions for each image of a batch.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., min_size: Other = ..., nms_eta: Other = ...,
        nms_threshold: Other = ..., normalized: Other = ..., post_nms_count: Other = ..., pre_nms_count: Other = ...,
        roi_num_type: Other = ...,
    ) -> Call: ...

class _Greater(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """Where a > b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _GreaterEqual(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """Where a >= b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _GridSample(Op):
    @overload
    def __call__(
        self, x: Operand, grid: Operand, /, *, opset: Int = ..., align_corners: Other = ..., mode: Text = ...,
        padding_mode: Other = ...,
    ) -> Call:
        """Samples an image at given coordinates.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., align_corners: Other = ..., mode: Text = ...,
        padding_mode: Other = ...,
    ) -> Call: ...

class _GroupConvolution(Op):
    @overload
    def __call__(
        self, x: Operand, filters: Operand, /, *, opset: Int = ..., auto_pad: Text = ..., dilations: Ints = ...,
        pads_begin: Ints = ..., pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """A convolution in groups, which are the first axis of the filters.

        opset: The opset whose version of the op is meant.
        auto_pad: The default is explicit.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., auto_pad: Text = ..., dilations: Ints = ...,
        pads_begin: Ints = ..., pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _GroupConvolutionBackpropData(Op):
    @overload
    def __call__(
        self, x: Operand, filters: Operand, output_shape: Operand | None = ..., /, *, opset: Int = ...,
        auto_pad: Text = ..., dilations: Ints = ..., output_padding: Ints = ..., pads_begin: Ints = ...,
        pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """A transposed convolution in groups.

        opset: The opset whose version of the op is meant.
        auto_pad: The default is explicit.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., auto_pad: Text = ..., dilations: Ints = ...,
        output_padding: Ints = ..., pads_begin: Ints = ..., pads_end: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _GroupNormalization(Op):
    @overload
    def __call__(
        self, x: Operand, scale: Operand, bias: Operand, /, *, opset: Int = ..., epsilon: Float = ...,
        num_groups: Other = ...,
    ) -> Call:
        """Normalizes groups of channels.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., epsilon: Float = ..., num_groups: Other = ...,
    ) -> Call: ...

class _GroupedMatMul(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *more: Operand, opset: Int = ...) -> Call:
        """A matrix product for each of several groups.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _HSigmoid(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """min(max(x + 3, 0), 6) / 6.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _HSwish(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """x * min(max(x + 3, 0), 6) / 6.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _HardSigmoid(Op):
    @overload
    def __call__(self, x: Operand, alpha: Operand, beta: Operand, /, *, opset: Int = ...) -> Call:
        """max(0, min(1, alpha * x + beta)).

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Histc(Op):
    @overload
    def __call__(
        self, x: Operand, /, *, opset: Int = ..., bins: Other = ..., max: Float = ..., min: Float = ...,
        preserve_input_type: Other = ...,
    ) -> Call:
        """Counts the elements in bins of equal width.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., bins: Other = ..., max: Float = ..., min: Float = ...,
        preserve_input_type: Other = ...,
    ) -> Call: ...

class _I420toBGR(Op):
    @overload
    def __call__(
        self, y: Operand, u: Operand | None = ..., v: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """Converts an I420 image, in one plane or three, to BGR.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _I420toRGB(Op):
    @overload
    def __call__(
        self, y: Operand, u: Operand | None = ..., v: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """Converts an I420 image, in one plane or three, to RGB.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _IDFT(Op):
    @overload
    def __call__(
        self, x: Operand, axes: Operand, signal_size: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """The inverse discrete Fourier transform of complex numbers.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _IRDFT(Op):
    @overload
    def __call__(
        self, x: Operand, axes: Operand, signal_size: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """The inverse discrete Fourier transform to real numbers.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _ISTFT(Op):
    @overload
    def __call__(
        self, x: Operand, window: Operand, frame_size: Operand, frame_step: Operand,
        signal_length: Operand | None = ..., /, *, opset: Int = ..., center: Other = ..., normalized: Other = ...,
    ) -> Call:
        """The inverse short-time Fourier transform.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., center: Other = ..., normalized: Other = ...,
    ) -> Call: ...

class _Identity(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """x itself.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _If(Op):
    @overload
    def __call__(
        self, condition: Operand, /, *arguments: Operand, opset: Int = ..., else_body: Other = ...,
        else_port_map: Other = ..., then_body: Other = ..., then_port_map: Other = ...,
    ) -> Call:
        """Runs one of two bodies.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., else_body: Other = ..., else_port_map: Other = ...,
        then_body: Other = ..., then_port_map: Other = ...,
    ) -> Call: ...

class _Interpolate(Op):
    @overload
    def __call__(
        self, x: Operand, target: Operand, scales_or_axes: Operand | None = ..., axes_: Operand | None = ..., /, *,
        opset: Int = ..., align_corners: Other = ..., antialias: Other = ..., axes: Ints = ...,
        coordinate_transformation_mode: Other = ..., cube_coeff: Other = ..., mode: Text = ...,
        nearest_mode: Other = ..., pads_begin: Ints = ..., pads_end: Ints = ..., shape_calculation_mode: Text = ...,
    ) -> Call:
        """Resizes some axes. The operands differ between its versions.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., align_corners: Other = ..., antialias: Other = ...,
        axes: Ints = ..., coordinate_transformation_mode: Other = ..., cube_coeff: Other = ..., mode: Text = ...,
        nearest_mode: Other = ..., pads_begin: Ints = ..., pads_end: Ints = ..., shape_calculation_mode: Text = ...,
    ) -> Call: ...

class _Inverse(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., adjoint: Other = ...) -> Call:
        """The inverse of each square matrix.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., adjoint: Other = ...) -> Call: ...

class _IsFinite(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """Where x is neither infinite nor NaN.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _IsInf(Op):
    @overload
    def __call__(
        self, x: Operand, /, *, opset: Int = ..., detect_negative: Flag = ..., detect_positive: Flag = ...,
    ) -> Call:
        """Where x is infinite.

        opset: The opset whose version of the op is meant.
        detect_negative: The default is true.
        detect_positive: The default is true.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., detect_negative: Flag = ..., detect_positive: Flag = ...,
    ) -> Call: ...

class _IsNaN(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """Where x is NaN.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _LRN(Op):
    @overload
    def __call__(
        self, x: Operand, axes: Operand, /, *, opset: Int = ..., alpha: Float = ..., beta: Other = ...,
        bias: Other = ..., size: Other = ...,
    ) -> Call:
        """Normalizes each element by its neighbours.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., alpha: Float = ..., beta: Other = ..., bias: Other = ...,
        size: Other = ...,
    ) -> Call: ...

class _LSTMCell(Op):
    @overload
    def __call__(
        self, x: Operand, hidden_state: Operand, cell_state: Operand, weights: Operand, recurrent_weights: Operand,
        bias: Operand | None = ..., peepholes: Operand | None = ..., /, *, opset: Int = ..., activations: Other = ...,
        activations_alpha: Other = ..., activations_beta: Other = ..., clip: Other = ..., hidden_size: Other = ...,
        input_forget: Other = ..., weights_format: Other = ...,
    ) -> Call:
        """One step of an LSTM.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., activations: Other = ..., activations_alpha: Other = ...,
        activations_beta: Other = ..., clip: Other = ..., hidden_size: Other = ..., input_forget: Other = ...,
        weights_format: Other = ...,
    ) -> Call: ...

class _LSTMSequence(Op):
    @overload
    def __call__(
        self, x: Operand, hidden_state: Operand, cell_state: Operand, sequence_lengths: Operand, weights: Operand,
        recurrent_weights: Operand, bias: Operand, /, *, opset: Int = ..., activations: Other = ...,
        activations_alpha: Other = ..., activations_beta: Other = ..., clip: Other = ..., direction: Other = ...,
        hidden_size: Other = ...,
    ) -> Call:
        """An LSTM over a sequence.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., activations: Other = ..., activations_alpha: Other = ...,
        activations_beta: Other = ..., clip: Other = ..., direction: Other = ..., hidden_size: Other = ...,
    ) -> Call: ...

class _Less(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """Where a < b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _LessEqual(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """Where a <= b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _Log(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The natural logarithm of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _LogSoftmax(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., axis: Int = ...) -> Call:
        """The logarithm of Softmax along an axis.

        opset: The opset whose version of the op is meant.
        axis: The default is 1.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., axis: Int = ...) -> Call: ...

class _LogicalAnd(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """Where both are true.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _LogicalNot(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """Where x is false.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _LogicalOr(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """Where either is true.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _LogicalXor(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """Where just one is true.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _Loop(Op):
    @overload
    def __call__(
        self, trip_count: Operand, condition: Operand, /, *arguments: Operand, opset: Int = ...,
        back_edges: Other = ..., body: Other = ..., port_map: Other = ...,
    ) -> Call:
        """Runs a body while a condition holds, up to a number of times.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., back_edges: Other = ..., body: Other = ..., port_map: Other = ...,
    ) -> Call: ...

class _MVN(Op):
    @overload
    def __call__(
        self, x: Operand, axes: Operand | None = ..., /, *, opset: Int = ..., across_channels: Other = ...,
        eps: Float = ..., eps_mode: Other = ..., normalize_variance: Other = ..., reduction_axes: Ints = ...,
    ) -> Call:
        """Subtracts the mean, and may divide by the standard deviation.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., across_channels: Other = ..., eps: Float = ...,
        eps_mode: Other = ..., normalize_variance: Other = ..., reduction_axes: Ints = ...,
    ) -> Call: ...

class _MatMul(Op):
    @overload
    def __call__(
        self, a: Operand, b: Operand, /, *, opset: Int = ..., transpose_a: Flag = ..., transpose_b: Flag = ...,
    ) -> Call:
        """The matrix product; either side may be transposed first.

        opset: The opset whose version of the op is meant.
        transpose_a: The default is false.
        transpose_b: The default is false.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., transpose_a: Flag = ..., transpose_b: Flag = ...,
    ) -> Call: ...

class _MatrixNms(Op):
    @overload
    def __call__(
        self, boxes: Operand, scores: Operand, /, *, opset: Int = ..., background_class: Other = ...,
        decay_function: Other = ..., gaussian_sigma: Other = ..., keep_top_k: Other = ..., nms_top_k: Other = ...,
        normalized: Other = ..., output_type: TypeName = ..., post_threshold: Other = ..., score_threshold: Other = ...,
        sort_result_across_batch: Other = ..., sort_result_type: Other = ...,
    ) -> Call:
        """Lowers the scores of boxes that overlap, and keeps the best.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., background_class: Other = ..., decay_function: Other = ...,
        gaussian_sigma: Other = ..., keep_top_k: Other = ..., nms_top_k: Other = ..., normalized: Other = ...,
        output_type: TypeName = ..., post_threshold: Other = ..., score_threshold: Other = ...,
        sort_result_across_batch: Other = ..., sort_result_type: Other = ...,
    ) -> Call: ...

class _MaxPool(Op):
    @overload
    def __call__(
        self, x: Operand, /, *, opset: Int = ..., auto_pad: Text = ..., axis: Int = ..., dilations: Ints = ...,
        index_element_type: TypeName = ..., kernel: Ints = ..., pads_begin: Ints = ..., pads_end: Ints = ...,
        rounding_type: Text = ..., strides: Ints = ...,
    ) -> Call:
        """The maximum of each window and, from opset 8, its index.

        opset: The opset whose version of the op is meant.
        auto_pad: The default is explicit.
        rounding_type: The default is floor.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., auto_pad: Text = ..., axis: Int = ..., dilations: Ints = ...,
        index_element_type: TypeName = ..., kernel: Ints = ..., pads_begin: Ints = ..., pads_end: Ints = ...,
        rounding_type: Text = ..., strides: Ints = ...,
    ) -> Call: ...

class _Maximum(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """The larger of each pair of elements.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _Minimum(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """The smaller of each pair of elements.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _Mish(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """x * tanh(softplus(x)).

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Mod(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """The remainder of a / b, with the sign of a.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _MulticlassNms(Op):
    @overload
    def __call__(
        self, boxes: Operand, scores: Operand, box_counts: Operand | None = ..., /, *, opset: Int = ...,
        background_class: Other = ..., iou_threshold: Other = ..., keep_top_k: Other = ..., nms_eta: Other = ...,
        nms_top_k: Other = ..., normalized: Other = ..., output_type: TypeName = ..., score_threshold: Other = ...,
        sort_result_across_batch: Other = ..., sort_result_type: Other = ...,
    ) -> Call:
        """Drops overlapping boxes, class by class.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., background_class: Other = ..., iou_threshold: Other = ...,
        keep_top_k: Other = ..., nms_eta: Other = ..., nms_top_k: Other = ..., normalized: Other = ...,
        output_type: TypeName = ..., score_threshold: Other = ..., sort_result_across_batch: Other = ...,
        sort_result_type: Other = ...,
    ) -> Call: ...

class _Multinomial(Op):
    @overload
    def __call__(
        self, probabilities: Operand, sample_count: Operand, random_samples: Operand | None = ..., /, *,
        opset: Int = ..., convert_type: TypeName = ..., global_seed: Other = ..., log_probs: Other = ...,
        op_seed: Other = ..., with_replacement: Other = ...,
    ) -> Call:
        """Draws class indices.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., convert_type: TypeName = ..., global_seed: Other = ...,
        log_probs: Other = ..., op_seed: Other = ..., with_replacement: Other = ...,
    ) -> Call: ...

class _Multiply(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """a * b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _NMSRotated(Op):
    @overload
    def __call__(
        self, boxes: Operand, scores: Operand, max_boxes: Operand, iou_threshold: Operand, score_threshold: Operand, /,
        *, opset: Int = ..., clockwise: Other = ..., output_type: TypeName = ..., sort_result_descending: Other = ...,
    ) -> Call:
        """Drops rotated boxes that overlap a better one.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., clockwise: Other = ..., output_type: TypeName = ...,
        sort_result_descending: Other = ...,
    ) -> Call: ...

class _NV12toBGR(Op):
    @overload
    def __call__(
        self, y: Operand, uv: Operand | None = ..., third_plane: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """Converts an NV12 image, in one plane or two, to BGR.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _NV12toRGB(Op):
    @overload
    def __call__(
        self, y: Operand, uv: Operand | None = ..., third_plane: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """Converts an NV12 image, in one plane or two, to RGB.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Negative(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """-x.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _NonMaxSuppression(Op):
    @overload
    def __call__(
        self, boxes: Operand, scores: Operand, max_boxes: Operand | None = ..., iou_threshold: Operand | None = ...,
        score_threshold: Operand | None = ..., soft_nms_sigma: Operand | None = ..., /, *, opset: Int = ...,
        box_encoding: Other = ..., output_type: TypeName = ..., sort_result_descending: Other = ...,
    ) -> Call:
        """Drops boxes that overlap a better one.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., box_encoding: Other = ..., output_type: TypeName = ...,
        sort_result_descending: Other = ...,
    ) -> Call: ...

class _NonZero(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., output_type: TypeName = ...) -> Call:
        """The indices of the elements that are not 0.

        opset: The opset whose version of the op is meant.
        output_type: The default is i64.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., output_type: TypeName = ...) -> Call: ...

class _NormalizeL2(Op):
    @overload
    def __call__(
        self, x: Operand, axes: Operand, /, *, opset: Int = ..., eps: Float = ..., eps_mode: Other = ...,
    ) -> Call:
        """Divides by the L2 norm over some axes.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., eps: Float = ..., eps_mode: Other = ...) -> Call: ...

class _NotEqual(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """Where a != b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _OneHot(Op):
    @overload
    def __call__(
        self, indices: Operand, depth: Operand, on_value: Operand, off_value: Operand, /, *, opset: Int = ...,
        axis: Int = ..., negative_indices_mode: Other = ...,
    ) -> Call:
        """Turns each index into a vector that marks one place.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., axis: Int = ..., negative_indices_mode: Other = ...,
    ) -> Call: ...

class _PRelu(Op):
    @overload
    def __call__(self, x: Operand, slope: Operand, /, *, opset: Int = ...) -> Call:
        """x where it is positive, else slope * x.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _PSROIPooling(Op):
    @overload
    def __call__(
        self, x: Operand, rois: Operand, /, *, opset: Int = ..., group_size: Other = ..., mode: Text = ...,
        output_dim: Other = ..., spatial_bins_x: Other = ..., spatial_bins_y: Other = ..., spatial_scale: Other = ...,
    ) -> Call:
        """Position-sensitive pooling of regions.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., group_size: Other = ..., mode: Text = ...,
        output_dim: Other = ..., spatial_bins_x: Other = ..., spatial_bins_y: Other = ..., spatial_scale: Other = ...,
    ) -> Call: ...

class _Pad(Op):
    @overload
    def __call__(
        self, x: Operand, pads_begin: Operand, pads_end: Operand, pad_value: Operand | None = ..., /, *,
        opset: Int = ..., pad_mode: Text = ...,
    ) -> Call:
        """Adds elements at the ends of each axis.

        opset: The opset whose version of the op is meant.
        pad_mode: The default is constant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., pad_mode: Text = ...) -> Call: ...

class _Power(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """a ** b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _PriorBox(Op):
    @overload
    def __call__(
        self, output_size: Operand, image_size: Operand, /, *, opset: Int = ..., aspect_ratio: Other = ...,
        clip: Other = ..., density: Other = ..., fixed_ratio: Other = ..., fixed_size: Other = ..., flip: Other = ...,
        max_size: Other = ..., min_max_aspect_ratios_order: Other = ..., min_size: Other = ..., offset: Other = ...,
        scale_all_sizes: Other = ..., step: Other = ..., variance: Other = ...,
    ) -> Call:
        """Prior boxes of given sizes and aspect ratios.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., aspect_ratio: Other = ..., clip: Other = ...,
        density: Other = ..., fixed_ratio: Other = ..., fixed_size: Other = ..., flip: Other = ...,
        max_size: Other = ..., min_max_aspect_ratios_order: Other = ..., min_size: Other = ..., offset: Other = ...,
        scale_all_sizes: Other = ..., step: Other = ..., variance: Other = ...,
    ) -> Call: ...

class _PriorBoxClustered(Op):
    @overload
    def __call__(
        self, output_size: Operand, image_size: Operand, /, *, opset: Int = ..., clip: Other = ..., height: Other = ...,
        offset: Other = ..., step: Other = ..., step_h: Other = ..., step_w: Other = ..., variance: Other = ...,
        width: Other = ...,
    ) -> Call:
        """Prior boxes of given widths and heights.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., clip: Other = ..., height: Other = ..., offset: Other = ...,
        step: Other = ..., step_h: Other = ..., step_w: Other = ..., variance: Other = ..., width: Other = ...,
    ) -> Call: ...

class _Proposal(Op):
    @overload
    def __call__(
        self, class_scores: Operand, deltas: Operand, image_shape: Operand, /, *, opset: Int = ...,
        base_size: Other = ..., box_coordinate_scale: Other = ..., box_size_scale: Other = ...,
        clip_after_nms: Other = ..., clip_before_nms: Other = ..., feat_stride: Other = ..., framework: Other = ...,
        min_size: Other = ..., nms_thresh: Other = ..., normalize: Other = ..., post_nms_topn: Other = ...,
        pre_nms_topn: Other = ..., ratio: Other = ..., scale: Other = ...,
    ) -> Call:
        """Proposes the best regions.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., base_size: Other = ..., box_coordinate_scale: Other = ...,
        box_size_scale: Other = ..., clip_after_nms: Other = ..., clip_before_nms: Other = ...,
        feat_stride: Other = ..., framework: Other = ..., min_size: Other = ..., nms_thresh: Other = ...,
        normalize: Other = ..., post_nms_topn: Other = ..., pre_nms_topn: Other = ..., ratio: Other = ...,
        scale: Other = ...,
    ) -> Call: ...

class _RDFT(Op):
    @overload
    def __call__(
        self, x: Operand, axes: Operand, signal_size: Operand | None = ..., /, *, opset: Int = ...,
    ) -> Call:
        """The discrete Fourier transform of real numbers.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _RNNCell(Op):
    @overload
    def __call__(
        self, x: Operand, hidden_state: Operand, weights: Operand, recurrent_weights: Operand,
        bias: Operand | None = ..., /, *, opset: Int = ..., activations: Other = ..., activations_alpha: Other = ...,
        activations_beta: Other = ..., clip: Other = ..., hidden_size: Other = ...,
    ) -> Call:
        """One step of a plain recurrent layer.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., activations: Other = ..., activations_alpha: Other = ...,
        activations_beta: Other = ..., clip: Other = ..., hidden_size: Other = ...,
    ) -> Call: ...

class _RNNSequence(Op):
    @overload
    def __call__(
        self, x: Operand, hidden_state: Operand, sequence_lengths: Operand, weights: Operand,
        recurrent_weights: Operand, bias: Operand, /, *, opset: Int = ..., activations: Other = ...,
        activations_alpha: Other = ..., activations_beta: Other = ..., clip: Other = ..., direction: Other = ...,
        hidden_size: Other = ...,
    ) -> Call:
        """A plain recurrent layer over a sequence.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., activations: Other = ..., activations_alpha: Other = ...,
        activations_beta: Other = ..., clip: Other = ..., direction: Other = ..., hidden_size: Other = ...,
    ) -> Call: ...

class _ROIAlign(Op):
    @overload
    def __call__(
        self, x: Operand, rois: Operand, batch_indices: Operand, /, *, opset: Int = ..., aligned_mode: Other = ...,
        mode: Text = ..., pooled_h: Other = ..., pooled_w: Other = ..., sampling_ratio: Other = ...,
        spatial_scale: Other = ...,
    ) -> Call:
        """Pools each region to a fixed size, with interpolation.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., aligned_mode: Other = ..., mode: Text = ...,
        pooled_h: Other = ..., pooled_w: Other = ..., sampling_ratio: Other = ..., spatial_scale: Other = ...,
    ) -> Call: ...

class _ROIAlignRotated(Op):
    @overload
    def __call__(
        self, x: Operand, rois: Operand, batch_indices: Operand, /, *, opset: Int = ..., clockwise_mode: Other = ...,
        pooled_h: Other = ..., pooled_w: Other = ..., sampling_ratio: Other = ..., spatial_scale: Other = ...,
    ) -> Call:
        """Pools each rotated region to a fixed size, with interpolation.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., clockwise_mode: Other = ..., pooled_h: Other = ...,
        pooled_w: Other = ..., sampling_ratio: Other = ..., spatial_scale: Other = ...,
    ) -> Call: ...

class _ROIPooling(Op):
    @overload
    def __call__(
        self, x: Operand, rois: Operand, /, *, opset: Int = ..., method: Other = ..., output_roi: Other = ...,
        output_size: Other = ..., pooled_h: Other = ..., pooled_w: Other = ..., spatial_scale: Other = ...,
    ) -> Call:
        """Pools each region to a fixed size.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., method: Other = ..., output_roi: Other = ...,
        output_size: Other = ..., pooled_h: Other = ..., pooled_w: Other = ..., spatial_scale: Other = ...,
    ) -> Call: ...

class _RandomUniform(Op):
    @overload
    def __call__(
        self, shape: Operand, low: Operand, high: Operand, /, *, opset: Int = ..., alignment: Other = ...,
        global_seed: Other = ..., op_seed: Other = ..., output_type: TypeName = ...,
    ) -> Call:
        """Uniformly drawn numbers.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., alignment: Other = ..., global_seed: Other = ...,
        op_seed: Other = ..., output_type: TypeName = ...,
    ) -> Call: ...

class _Range(Op):
    @overload
    def __call__(
        self, start: Operand, stop: Operand, step: Operand, /, *, opset: Int = ..., output_type: TypeName = ...,
    ) -> Call:
        """Evenly spaced numbers.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., output_type: TypeName = ...) -> Call: ...

class _ReadValue(Op):
    @overload
    def __call__(
        self, initial: Operand | None = ..., /, *, opset: Int = ..., variable_id: Text = ...,
        variable_shape: Sizes = ..., variable_type: TypeName = ...,
    ) -> Call:
        """The value that a variable holds from the last run.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., variable_id: Text = ..., variable_shape: Sizes = ...,
        variable_type: TypeName = ...,
    ) -> Call: ...

class _ReduceL1(Op):
    @overload
    def __call__(self, x: Operand, axes: Operand, /, *, opset: Int = ..., keep_dims: Flag = ...) -> Call:
        """The sum of absolute values over some axes.

        opset: The opset whose version of the op is meant.
        keep_dims: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., keep_dims: Flag = ...) -> Call: ...

class _ReduceL2(Op):
    @overload
    def __call__(self, x: Operand, axes: Operand, /, *, opset: Int = ..., keep_dims: Flag = ...) -> Call:
        """The root of the sum of squares over some axes.

        opset: The opset whose version of the op is meant.
        keep_dims: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., keep_dims: Flag = ...) -> Call: ...

class _ReduceLogicalAnd(Op):
    @overload
    def __call__(self, x: Operand, axes: Operand, /, *, opset: Int = ..., keep_dims: Flag = ...) -> Call:
        """Whether all elements over some axes are true.

        opset: The opset whose version of the op is meant.
        keep_dims: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., keep_dims: Flag = ...) -> Call: ...

class _ReduceLogicalOr(Op):
    @overload
    def __call__(self, x: Operand, axes: Operand, /, *, opset: Int = ..., keep_dims: Flag = ...) -> Call:
        """Whether any element over some axes is true.

        opset: The opset whose version of the op is meant.
        keep_dims: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., keep_dims: Flag = ...) -> Call: ...

class _ReduceMax(Op):
    @overload
    def __call__(self, x: Operand, axes: Operand, /, *, opset: Int = ..., keep_dims: Flag = ...) -> Call:
        """The maximum over some axes.

        opset: The opset whose version of the op is meant.
        keep_dims: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., keep_dims: Flag = ...) -> Call: ...

class _ReduceMean(Op):
    @overload
    def __call__(self, x: Operand, axes: Operand, /, *, opset: Int = ..., keep_dims: Flag = ...) -> Call:
        """The mean over some axes.

        opset: The opset whose version of the op is meant.
        keep_dims: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., keep_dims: Flag = ...) -> Call: ...

class _ReduceMin(Op):
    @overload
    def __call__(self, x: Operand, axes: Operand, /, *, opset: Int = ..., keep_dims: Flag = ...) -> Call:
        """The minimum over some axes.

        opset: The opset whose version of the op is meant.
        keep_dims: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., keep_dims: Flag = ...) -> Call: ...

class _ReduceProd(Op):
    @overload
    def __call__(self, x: Operand, axes: Operand, /, *, opset: Int = ..., keep_dims: Flag = ...) -> Call:
        """The product over some axes.

        opset: The opset whose version of the op is meant.
        keep_dims: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., keep_dims: Flag = ...) -> Call: ...

class _ReduceSum(Op):
    @overload
    def __call__(self, x: Operand, axes: Operand, /, *, opset: Int = ..., keep_dims: Flag = ...) -> Call:
        """The sum over some axes.

        opset: The opset whose version of the op is meant.
        keep_dims: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., keep_dims: Flag = ...) -> Call: ...

class _RegionYolo(Op):
    @overload
    def __call__(
        self, x: Operand, /, *, opset: Int = ..., anchors: Other = ..., axis: Int = ..., classes: Other = ...,
        coords: Other = ..., do_softmax: Other = ..., end_axis: Other = ..., mask: Other = ..., num: Other = ...,
    ) -> Call:
        """The activations of a YOLO detection layer.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., anchors: Other = ..., axis: Int = ..., classes: Other = ...,
        coords: Other = ..., do_softmax: Other = ..., end_axis: Other = ..., mask: Other = ..., num: Other = ...,
    ) -> Call: ...

class _Relu(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """max(x, 0).

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _ReorgYolo(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., stride: Other = ...) -> Call:
        """Moves spatial blocks into channels, in YOLO's order.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., stride: Other = ...) -> Call: ...

class _Reshape(Op):
    @overload
    def __call__(self, x: Operand, shape: Operand, /, *, opset: Int = ..., special_zero: Flag = ...) -> Call:
        """The same elements in another shape. With special_zero, a 0 copies a size of x.

        opset: The opset whose version of the op is meant.
        special_zero: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., special_zero: Flag = ...) -> Call: ...

class _Reverse(Op):
    @overload
    def __call__(self, x: Operand, axes: Operand, /, *, opset: Int = ..., mode: Text = ...) -> Call:
        """Reverses some axes.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., mode: Text = ...) -> Call: ...

class _ReverseSequence(Op):
    @overload
    def __call__(
        self, x: Operand, lengths: Operand, /, *, opset: Int = ..., batch_axis: Other = ..., seq_axis: Other = ...,
    ) -> Call:
        """Reverses the first elements of each sequence.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., batch_axis: Other = ..., seq_axis: Other = ...,
    ) -> Call: ...

class _Roll(Op):
    @overload
    def __call__(self, x: Operand, shift: Operand, axes: Operand, /, *, opset: Int = ...) -> Call:
        """Shifts elements along axes, wrapping around.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Round(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., mode: Text = ...) -> Call:
        """Rounds each element to the nearest whole number.

        opset: The opset whose version of the op is meant.
        mode: The default is half_to_even.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., mode: Text = ...) -> Call: ...

class _STFT(Op):
    @overload
    def __call__(
        self, signal: Operand, window: Operand, frame_size: Operand, frame_step: Operand, /, *, opset: Int = ...,
        transpose_frames: Other = ...,
    ) -> Call:
        """The short-time Fourier transform.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., transpose_frames: Other = ...) -> Call: ...

class _ScaledDotProductAttention(Op):
    @overload
    def __call__(
        self, query: Operand, key: Operand, value: Operand, mask: Operand | None = ..., scale: Operand | None = ...,
        sink: Operand | None = ..., /, *, opset: Int = ..., causal: Flag = ...,
    ) -> Call:
        """softmax(query key^T * scale + mask) value.

        opset: The opset whose version of the op is meant.
        causal: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., causal: Flag = ...) -> Call: ...

class _ScatterElementsUpdate(Op):
    @overload
    def __call__(
        self, x: Operand, indices: Operand, updates: Operand, axis: Operand, /, *, opset: Int = ...,
        reduction: Text = ..., use_init_val: Flag = ...,
    ) -> Call:
        """x with single elements updated along an axis.

        opset: The opset whose version of the op is meant.
        reduction: The default is none.
        use_init_val: The default is true.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., reduction: Text = ..., use_init_val: Flag = ...,
    ) -> Call: ...

class _ScatterNDUpdate(Op):
    @overload
    def __call__(
        self, x: Operand, indices: Operand, updates: Operand, /, *, opset: Int = ..., reduction: Text = ...,
    ) -> Call:
        """x with the slices at tuples of indices updated.

        opset: The opset whose version of the op is meant.
        reduction: The default is none.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., reduction: Text = ...) -> Call: ...

class _ScatterUpdate(Op):
    @overload
    def __call__(
        self, x: Operand, indices: Operand, updates: Operand, axis: Operand, /, *, opset: Int = ...,
    ) -> Call:
        """x with slices along an axis replaced.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _SearchSorted(Op):
    @overload
    def __call__(
        self, sequence: Operand, values: Operand, /, *, opset: Int = ..., output_type: TypeName = ...,
        right_mode: Other = ...,
    ) -> Call:
        """Where each value belongs in a sorted sequence.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., output_type: TypeName = ..., right_mode: Other = ...,
    ) -> Call: ...

class _SegmentMax(Op):
    @overload
    def __call__(
        self, x: Operand, segment_ids: Operand, segment_count: Operand | None = ..., /, *, opset: Int = ...,
        fill_mode: Other = ...,
    ) -> Call:
        """The maximum of the rows of each segment.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., fill_mode: Other = ...) -> Call: ...

class _Select(Op):
    @overload
    def __call__(
        self, condition: Operand, chosen: Operand, other: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...,
    ) -> Call:
        """`chosen` where the condition holds, else `other`.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _Selu(Op):
    @overload
    def __call__(self, x: Operand, alpha: Operand, scale: Operand, /, *, opset: Int = ...) -> Call:
        """scale * elu(x, alpha).

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _ShapeOf(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., output_type: TypeName = ...) -> Call:
        """The sizes of x.

        opset: The opset whose version of the op is meant.
        output_type: The default is i64.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., output_type: TypeName = ...) -> Call: ...

class _ShuffleChannels(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., axis: Int = ..., group: Other = ...) -> Call:
        """Interleaves groups of channels.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., axis: Int = ..., group: Other = ...) -> Call: ...

class _Sigmoid(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """1 / (1 + exp(-x)).

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Sign(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """-1, 0 or 1, as each element is negative, zero or positive.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Sin(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The sine of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Sinh(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The hyperbolic sine of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Slice(Op):
    @overload
    def __call__(
        self, x: Operand, start: Operand, stop: Operand, step: Operand, axes: Operand | None = ..., /, *,
        opset: Int = ...,
    ) -> Call:
        """A slice, as in Python.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _SliceScatter(Op):
    @overload
    def __call__(
        self, x: Operand, updates: Operand, start: Operand, stop: Operand, step: Operand, axes: Operand | None = ..., /,
        *, opset: Int = ...,
    ) -> Call:
        """x with a slice replaced.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _SoftPlus(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """log(1 + exp(x)).

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _SoftSign(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """x / (1 + abs(x)).

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Softmax(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., axis: Int = ...) -> Call:
        """exp(x) over its sum along an axis.

        opset: The opset whose version of the op is meant.
        axis: The default is 1.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., axis: Int = ...) -> Call: ...

class _SpaceToBatch(Op):
    @overload
    def __call__(
        self, x: Operand, block_shape: Operand, pads_begin: Operand, pads_end: Operand, /, *, opset: Int = ...,
    ) -> Call:
        """Pads, and moves blocks into the batch axis.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _SpaceToDepth(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ..., block_size: Other = ..., mode: Text = ...) -> Call:
        """Moves spatial blocks into channels.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., block_size: Other = ..., mode: Text = ...) -> Call: ...

class _SparseFillEmptyRows(Op):
    @overload
    def __call__(
        self, values: Operand, dense_shape: Operand, indices: Operand, default_value: Operand, /, *, opset: Int = ...,
    ) -> Call:
        """Puts a value in each empty row of a sparse matrix.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Split(Op):
    @overload
    def __call__(self, x: Operand, axis: Operand, /, *, opset: Int = ..., num_splits: Int = ...) -> Call:
        """Cuts an axis into equal parts.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., num_splits: Int = ...) -> Call: ...

class _Sqrt(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The square root of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _SquaredDifference(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """(a - b) ** 2.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _Squeeze(Op):
    @overload
    def __call__(
        self, x: Operand, axes: Operand | None = ..., /, *, opset: Int = ..., allow_axis_skip: Flag = ...,
    ) -> Call:
        """Drops axes of size 1.

        opset: The opset whose version of the op is meant.
        allow_axis_skip: The default is false.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., allow_axis_skip: Flag = ...) -> Call: ...

class _StridedSlice(Op):
    @overload
    def __call__(
        self, x: Operand, begin: Operand, end: Operand, stride: Operand | None = ..., /, *, opset: Int = ...,
        begin_mask: Ints = ..., ellipsis_mask: Ints = ..., end_mask: Ints = ..., new_axis_mask: Ints = ...,
        shrink_axis_mask: Ints = ...,
    ) -> Call:
        """A slice, with masks for open ends and for new and dropped axes.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., begin_mask: Ints = ..., ellipsis_mask: Ints = ...,
        end_mask: Ints = ..., new_axis_mask: Ints = ..., shrink_axis_mask: Ints = ...,
    ) -> Call: ...

class _StringTensorPack(Op):
    @overload
    def __call__(self, begins: Operand, ends: Operand, symbols: Operand, /, *, opset: Int = ...) -> Call:
        """Makes strings of ranges of bytes.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _StringTensorUnpack(Op):
    @overload
    def __call__(self, strings: Operand, /, *, opset: Int = ...) -> Call:
        """The bytes of strings, and where each begins and ends.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Subtract(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """a - b.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class _Swish(Op):
    @overload
    def __call__(self, x: Operand, beta: Operand | None = ..., /, *, opset: Int = ...) -> Call:
        """x * sigmoid(beta * x).

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Tan(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The tangent of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Tanh(Op):
    @overload
    def __call__(self, x: Operand, /, *, opset: Int = ...) -> Call:
        """The hyperbolic tangent of each element.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _TensorIterator(Op):
    @overload
    def __call__(
        self, /, *arguments: Operand, opset: Int = ..., back_edges: Other = ..., body: Other = ...,
        port_map: Other = ...,
    ) -> Call:
        """Runs a body on each slice of its inputs.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., back_edges: Other = ..., body: Other = ..., port_map: Other = ...,
    ) -> Call: ...

class _Tile(Op):
    @overload
    def __call__(self, x: Operand, repeats: Operand, /, *, opset: Int = ...) -> Call:
        """Repeats x along each axis.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _TopK(Op):
    @overload
    def __call__(
        self, x: Operand, k: Operand, /, *, opset: Int = ..., axis: Int = ..., index_element_type: TypeName = ...,
        mode: Text = ..., sort: Other = ..., stable: Other = ...,
    ) -> Call:
        """The k largest or smallest elements along an axis, and their indices.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., axis: Int = ..., index_element_type: TypeName = ...,
        mode: Text = ..., sort: Other = ..., stable: Other = ...,
    ) -> Call: ...

class _Transpose(Op):
    @overload
    def __call__(self, x: Operand, order: Operand, /, *, opset: Int = ...) -> Call:
        """Reorders the axes.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Unique(Op):
    @overload
    def __call__(
        self, x: Operand, axis: Operand | None = ..., /, *, opset: Int = ..., count_element_type: TypeName = ...,
        index_element_type: TypeName = ..., sorted: Other = ...,
    ) -> Call:
        """The distinct elements or slices, with their indices and counts.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, opset: Int = ..., count_element_type: TypeName = ...,
        index_element_type: TypeName = ..., sorted: Other = ...,
    ) -> Call: ...

class _Unsqueeze(Op):
    @overload
    def __call__(self, x: Operand, axes: Operand, /, *, opset: Int = ...) -> Call:
        """Adds axes of size 1.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _VariadicSplit(Op):
    @overload
    def __call__(self, x: Operand, axis: Operand, lengths: Operand, /, *, opset: Int = ...) -> Call:
        """Cuts an axis into parts of given lengths.

        opset: The opset whose version of the op is meant.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ...) -> Call: ...

class _Xor(Op):
    @overload
    def __call__(self, a: Operand, b: Operand, /, *, opset: Int = ..., auto_broadcast: Text = ...) -> Call:
        """Where just one is true.

        opset: The opset whose version of the op is meant.
        auto_broadcast: The default is numpy.
        """
    @overload
    def __call__(self, /, *operands: *_Open, opset: Int = ..., auto_broadcast: Text = ...) -> Call: ...

class Ops:
    def __call__(self, domain: str, name: str) -> Op: ...
    Abs: _Abs
    """The absolute value of each element."""
    Acos: _Acos
    """The arccosine of each element."""
    Acosh: _Acosh
    """The inverse hyperbolic cosine of each element."""
    AdaptiveAvgPool: _AdaptiveAvgPool
    """Averages over windows that give the wanted spatial sizes."""
    AdaptiveMaxPool: _AdaptiveMaxPool
    """The maxima of windows that give the wanted spatial sizes, and their indices."""
    Add: _Add
    """a + b."""
    Asin: _Asin
    """The arcsine of each element."""
    Asinh: _Asinh
    """The inverse hyperbolic sine of each element."""
    Assign: _Assign
    """Stores a value in a variable, for the next run."""
    Atan: _Atan
    """The arctangent of each element."""
    Atanh: _Atanh
    """The inverse hyperbolic tangent of each element."""
    AvgPool: _AvgPool
    """The average of each window."""
    BatchNormInference: _BatchNormInference
    """Normalizes each channel with stored statistics."""
    BatchToSpace: _BatchToSpace
    """Moves blocks from the batch axis into the others, and crops."""
    BinaryConvolution: _BinaryConvolution
    """A convolution whose filters have one bit for each weight."""
    BitwiseAnd: _BitwiseAnd
    """a & b."""
    BitwiseLeftShift: _BitwiseLeftShift
    """a << b."""
    BitwiseNot: _BitwiseNot
    """~x."""
    BitwiseOr: _BitwiseOr
    """a | b."""
    BitwiseRightShift: _BitwiseRightShift
    """a >> b."""
    BitwiseXor: _BitwiseXor
    """a ^ b."""
    Broadcast: _Broadcast
    """Repeats x to fill a shape."""
    Bucketize: _Bucketize
    """The index of the bucket that each element falls in."""
    CTCGreedyDecoder: _CTCGreedyDecoder
    """The likeliest class at each time step, without blanks."""
    CTCGreedyDecoderSeqLen: _CTCGreedyDecoderSeqLen
    """The likeliest classes without blanks, and their number."""
    CTCLoss: _CTCLoss
    """The connectionist temporal classification loss."""
    Ceiling: _Ceiling
    """Rounds each element up."""
    Clamp: _Clamp
    """Limits each element to the range from min to max."""
    Col2Im: _Col2Im
    """Adds sliding blocks up into an image."""
    Concat: _Concat
    """Joins tensors along an axis."""
    Convert: _Convert
    """Converts to another element type."""
    ConvertLike: _ConvertLike
    """Converts to the element type of another tensor."""
    ConvertPromoteTypes: _ConvertPromoteTypes
    """Converts two tensors to their common element type."""
    Convolution: _Convolution
    """A convolution, with channels first and no bias."""
    ConvolutionBackpropData: _ConvolutionBackpropData
    """A transposed convolution."""
    Cos: _Cos
    """The cosine of each element."""
    Cosh: _Cosh
    """The hyperbolic cosine of each element."""
    CumSum: _CumSum
    """The running sum along an axis."""
    DFT: _DFT
    """The discrete Fourier transform of complex numbers."""
    DeformableConvolution: _DeformableConvolution
    """A convolution that samples at shifted places."""
    DeformablePSROIPooling: _DeformablePSROIPooling
    """Position-sensitive pooling of regions, with shifted bins."""
    DepthToSpace: _DepthToSpace
    """Moves channels into spatial blocks."""
    DetectionOutput: _DetectionOutput
    """Decodes and filters boxes."""
    Divide: _Divide
    """a / b. Integers are rounded down, or towards 0 without m_pythondiv."""
    Einsum: _Einsum
    """Sums of products, as an equation says."""
    Elu: _Elu
    """x where it is positive, else alpha * (exp(x) - 1)."""
    EmbeddingBagOffsets: _EmbeddingBagOffsets
    """The sum or mean of a table's rows for each bag; offsets say where bags start."""
    EmbeddingBagOffsetsSum: _EmbeddingBagOffsetsSum
    """The sum of a table's rows for each bag; offsets say where bags start."""
    EmbeddingBagPacked: _EmbeddingBagPacked
    """The sum or mean of a table's rows for each row of indices."""
    EmbeddingBagPackedSum: _EmbeddingBagPackedSum
    """The sum of a table's rows for each row of indices."""
    EmbeddingSegmentsMean: _EmbeddingSegmentsMean
    """The mean of a table's rows for each segment."""
    EmbeddingSegmentsSum: _EmbeddingSegmentsSum
    """The sum of a table's rows for each segment."""
    Equal: _Equal
    """Where a == b."""
    Erf: _Erf
    """The error function of each element."""
    ErfInv: _ErfInv
    """The inverse error function of each element."""
    Exp: _Exp
    """The exponential of each element."""
    ExperimentalDetectronDetectionOutput: _ExperimentalDetectronDetectionOutput
    """Refines and filters Detectron's boxes."""
    ExperimentalDetectronGenerateProposalsSingleImage: _ExperimentalDetectronGenerateProposalsSingleImage
    """Proposes regions in one image."""
    ExperimentalDetectronPriorGridGenerator: _ExperimentalDetectronPriorGridGenerator
    """Puts prior boxes at each cell of a grid."""
    ExperimentalDetectronROIFeatureExtractor: _ExperimentalDetectronROIFeatureExtractor
    """Aligns regions on a pyramid of feature maps."""
    ExperimentalDetectronTopKROIs: _ExperimentalDetectronTopKROIs
    """The likeliest regions."""
    ExtractImagePatches: _ExtractImagePatches
    """Stacks the patches of an image along the channels."""
    Eye: _Eye
    """Matrices with ones on one diagonal."""
    FakeConvert: _FakeConvert
    """Rounds to an 8-bit float type, and keeps the original type."""
    FakeQuantize: _FakeQuantize
    """Rounds to evenly spaced levels, as floats."""
    Floor: _Floor
    """Rounds each element down."""
    FloorMod: _FloorMod
    """The remainder of a / b, with the sign of b."""
    GRN: _GRN
    """Divides by the L2 norm over the channels."""
    GRUCell: _GRUCell
    """One step of a gated recurrent unit."""
    GRUSequence: _GRUSequence
    """A gated recurrent unit over a sequence."""
    Gather: _Gather
    """Takes slices along an axis."""
    GatherElements: _GatherElements
    """Takes single elements along an axis."""
    GatherND: _GatherND
    """Takes slices at tuples of indices."""
    GatherTree: _GatherTree
    """Traces the beams of a beam search back."""
    Gelu: _Gelu
    """x times the normal distribution function of x."""
    GenerateProposals: _GenerateProposals
    """Proposes regions for each image of a batch."""
    Greater: _Greater
    """Where a > b."""
    GreaterEqual: _GreaterEqual
    """Where a >= b."""
    GridSample: _GridSample
    """Samples an image at given coordinates."""
    GroupConvolution: _GroupConvolution
    """A convolution in groups, which are the first axis of the filters."""
    GroupConvolutionBackpropData: _GroupConvolutionBackpropData
    """A transposed convolution in groups."""
    GroupNormalization: _GroupNormalization
    """Normalizes groups of channels."""
    GroupedMatMul: _GroupedMatMul
    """A matrix product for each of several groups."""
    HSigmoid: _HSigmoid
    """min(max(x + 3, 0), 6) / 6."""
    HSwish: _HSwish
    """x * min(max(x + 3, 0), 6) / 6."""
    HardSigmoid: _HardSigmoid
    """max(0, min(1, alpha * x + beta))."""
    Histc: _Histc
    """Counts the elements in bins of equal width."""
    I420toBGR: _I420toBGR
    """Converts an I420 image, in one plane or three, to BGR."""
    I420toRGB: _I420toRGB
    """Converts an I420 image, in one plane or three, to RGB."""
    IDFT: _IDFT
    """The inverse discrete Fourier transform of complex numbers."""
    IRDFT: _IRDFT
    """The inverse discrete Fourier transform to real numbers."""
    ISTFT: _ISTFT
    """The inverse short-time Fourier transform."""
    Identity: _Identity
    """x itself."""
    If: _If
    """Runs one of two bodies."""
    Interpolate: _Interpolate
    """Resizes some axes. The operands differ between its versions."""
    Inverse: _Inverse
    """The inverse of each square matrix."""
    IsFinite: _IsFinite
    """Where x is neither infinite nor NaN."""
    IsInf: _IsInf
    """Where x is infinite."""
    IsNaN: _IsNaN
    """Where x is NaN."""
    LRN: _LRN
    """Normalizes each element by its neighbours."""
    LSTMCell: _LSTMCell
    """One step of an LSTM."""
    LSTMSequence: _LSTMSequence
    """An LSTM over a sequence."""
    Less: _Less
    """Where a < b."""
    LessEqual: _LessEqual
    """Where a <= b."""
    Log: _Log
    """The natural logarithm of each element."""
    LogSoftmax: _LogSoftmax
    """The logarithm of Softmax along an axis."""
    LogicalAnd: _LogicalAnd
    """Where both are true."""
    LogicalNot: _LogicalNot
    """Where x is false."""
    LogicalOr: _LogicalOr
    """Where either is true."""
    LogicalXor: _LogicalXor
    """Where just one is true."""
    Loop: _Loop
    """Runs a body while a condition holds, up to a number of times."""
    MVN: _MVN
    """Subtracts the mean, and may divide by the standard deviation."""
    MatMul: _MatMul
    """The matrix product; either side may be transposed first."""
    MatrixNms: _MatrixNms
    """Lowers the scores of boxes that overlap, and keeps the best."""
    MaxPool: _MaxPool
    """The maximum of each window and, from opset 8, its index."""
    Maximum: _Maximum
    """The larger of each pair of elements."""
    Minimum: _Minimum
    """The smaller of each pair of elements."""
    Mish: _Mish
    """x * tanh(softplus(x))."""
    Mod: _Mod
    """The remainder of a / b, with the sign of a."""
    MulticlassNms: _MulticlassNms
    """Drops overlapping boxes, class by class."""
    Multinomial: _Multinomial
    """Draws class indices."""
    Multiply: _Multiply
    """a * b."""
    NMSRotated: _NMSRotated
    """Drops rotated boxes that overlap a better one."""
    NV12toBGR: _NV12toBGR
    """Converts an NV12 image, in one plane or two, to BGR."""
    NV12toRGB: _NV12toRGB
    """Converts an NV12 image, in one plane or two, to RGB."""
    Negative: _Negative
    """-x."""
    NonMaxSuppression: _NonMaxSuppression
    """Drops boxes that overlap a better one."""
    NonZero: _NonZero
    """The indices of the elements that are not 0."""
    NormalizeL2: _NormalizeL2
    """Divides by the L2 norm over some axes."""
    NotEqual: _NotEqual
    """Where a != b."""
    OneHot: _OneHot
    """Turns each index into a vector that marks one place."""
    PRelu: _PRelu
    """x where it is positive, else slope * x."""
    PSROIPooling: _PSROIPooling
    """Position-sensitive pooling of regions."""
    Pad: _Pad
    """Adds elements at the ends of each axis."""
    Power: _Power
    """a ** b."""
    PriorBox: _PriorBox
    """Prior boxes of given sizes and aspect ratios."""
    PriorBoxClustered: _PriorBoxClustered
    """Prior boxes of given widths and heights."""
    Proposal: _Proposal
    """Proposes the best regions."""
    RDFT: _RDFT
    """The discrete Fourier transform of real numbers."""
    RNNCell: _RNNCell
    """One step of a plain recurrent layer."""
    RNNSequence: _RNNSequence
    """A plain recurrent layer over a sequence."""
    ROIAlign: _ROIAlign
    """Pools each region to a fixed size, with interpolation."""
    ROIAlignRotated: _ROIAlignRotated
    """Pools each rotated region to a fixed size, with interpolation."""
    ROIPooling: _ROIPooling
    """Pools each region to a fixed size."""
    RandomUniform: _RandomUniform
    """Uniformly drawn numbers."""
    Range: _Range
    """Evenly spaced numbers."""
    ReadValue: _ReadValue
    """The value that a variable holds from the last run."""
    ReduceL1: _ReduceL1
    """The sum of absolute values over some axes."""
    ReduceL2: _ReduceL2
    """The root of the sum of squares over some axes."""
    ReduceLogicalAnd: _ReduceLogicalAnd
    """Whether all elements over some axes are true."""
    ReduceLogicalOr: _ReduceLogicalOr
    """Whether any element over some axes is true."""
    ReduceMax: _ReduceMax
    """The maximum over some axes."""
    ReduceMean: _ReduceMean
    """The mean over some axes."""
    ReduceMin: _ReduceMin
    """The minimum over some axes."""
    ReduceProd: _ReduceProd
    """The product over some axes."""
    ReduceSum: _ReduceSum
    """The sum over some axes."""
    RegionYolo: _RegionYolo
    """The activations of a YOLO detection layer."""
    Relu: _Relu
    """max(x, 0)."""
    ReorgYolo: _ReorgYolo
    """Moves spatial blocks into channels, in YOLO's order."""
    Reshape: _Reshape
    """The same elements in another shape. With special_zero, a 0 copies a size of x."""
    Reverse: _Reverse
    """Reverses some axes."""
    ReverseSequence: _ReverseSequence
    """Reverses the first elements of each sequence."""
    Roll: _Roll
    """Shifts elements along axes, wrapping around."""
    Round: _Round
    """Rounds each element to the nearest whole number."""
    STFT: _STFT
    """The short-time Fourier transform."""
    ScaledDotProductAttention: _ScaledDotProductAttention
    """softmax(query key^T * scale + mask) value."""
    ScatterElementsUpdate: _ScatterElementsUpdate
    """x with single elements updated along an axis."""
    ScatterNDUpdate: _ScatterNDUpdate
    """x with the slices at tuples of indices updated."""
    ScatterUpdate: _ScatterUpdate
    """x with slices along an axis replaced."""
    SearchSorted: _SearchSorted
    """Where each value belongs in a sorted sequence."""
    SegmentMax: _SegmentMax
    """The maximum of the rows of each segment."""
    Select: _Select
    """`chosen` where the condition holds, else `other`."""
    Selu: _Selu
    """scale * elu(x, alpha)."""
    ShapeOf: _ShapeOf
    """The sizes of x."""
    ShuffleChannels: _ShuffleChannels
    """Interleaves groups of channels."""
    Sigmoid: _Sigmoid
    """1 / (1 + exp(-x))."""
    Sign: _Sign
    """-1, 0 or 1, as each element is negative, zero or positive."""
    Sin: _Sin
    """The sine of each element."""
    Sinh: _Sinh
    """The hyperbolic sine of each element."""
    Slice: _Slice
    """A slice, as in Python."""
    SliceScatter: _SliceScatter
    """x with a slice replaced."""
    SoftPlus: _SoftPlus
    """log(1 + exp(x))."""
    SoftSign: _SoftSign
    """x / (1 + abs(x))."""
    Softmax: _Softmax
    """exp(x) over its sum along an axis."""
    SpaceToBatch: _SpaceToBatch
    """Pads, and moves blocks into the batch axis."""
    SpaceToDepth: _SpaceToDepth
    """Moves spatial blocks into channels."""
    SparseFillEmptyRows: _SparseFillEmptyRows
    """Puts a value in each empty row of a sparse matrix."""
    Split: _Split
    """Cuts an axis into equal parts."""
    Sqrt: _Sqrt
    """The square root of each element."""
    SquaredDifference: _SquaredDifference
    """(a - b) ** 2."""
    Squeeze: _Squeeze
    """Drops axes of size 1."""
    StridedSlice: _StridedSlice
    """A slice, with masks for open ends and for new and dropped axes."""
    StringTensorPack: _StringTensorPack
    """Makes strings of ranges of bytes."""
    StringTensorUnpack: _StringTensorUnpack
    """The bytes of strings, and where each begins and ends."""
    Subtract: _Subtract
    """a - b."""
    Swish: _Swish
    """x * sigmoid(beta * x)."""
    Tan: _Tan
    """The tangent of each element."""
    Tanh: _Tanh
    """The hyperbolic tangent of each element."""
    TensorIterator: _TensorIterator
    """Runs a body on each slice of its inputs."""
    Tile: _Tile
    """Repeats x along each axis."""
    TopK: _TopK
    """The k largest or smallest elements along an axis, and their indices."""
    Transpose: _Transpose
    """Reorders the axes."""
    Unique: _Unique
    """The distinct elements or slices, with their indices and counts."""
    Unsqueeze: _Unsqueeze
    """Adds axes of size 1."""
    VariadicSplit: _VariadicSplit
    """Cuts an axis into parts of given lengths."""
    Xor: _Xor
    """Where just one is true."""
