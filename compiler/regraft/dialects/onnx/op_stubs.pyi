# Written by tools/op_stubs.py. Only type checkers and editors read this file.
# From onnx 1.24.0, up to opset 29.
# The names and the first sentences of the docs come from the operator schemas of ONNX (https://github.com/onnx/onnx),
# Copyright (c) ONNX Project Contributors, under the Apache License 2.0 (https://www.apache.org/licenses/LICENSE-2.0).

from types import EllipsisType
from typing import TypeAlias, overload

from regraft.ir.aliases import Operand
from regraft.ir.attribute_types import Body, Float, Floats, Int, Ints, Other, Stored, Text, Texts, TypeCode
from regraft.ir.expr import Call, Op

_Open: TypeAlias = tuple[*tuple[Operand | None, ...], EllipsisType]

class _Abs(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Absolute takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where absolute ...

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Acos(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the arccosine (inverse of cosine) of the given input tensor, element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Acosh(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the hyperbolic arccosine of the given input tensor element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Add(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Performs element-wise binary addition (with Numpy-style broadcasting support).

        A: First operand.
        B: Second operand.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _AffineGrid(Op):
    @overload
    def __call__(self, theta: Operand, size: Operand, /, *, align_corners: Int = ...) -> Call:
        """Generates a 2D or 3D flow field (sampling grid), given a batch of affine matrices theta ...

        theta: input batch of affine matrices with shape (N, 2, 3) for 2D or (N, 3, 4) for 3D
        size: the target output image size (N, C, H, W) for 2D or (N, C, D, H, W) for 3D
        align_corners: if align_corners=1, consider -1 and 1 to refer to the centers of the corner pixels. if ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, align_corners: Int = ...) -> Call: ...

class _And(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulted from performing the `and` logical operation elementwise on the input ...

        A: First input operand for the logical operator.
        B: Second input operand for the logical operator.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _ArgMax(Op):
    @overload
    def __call__(
        self, data: Operand, /, *, axis: Int = ..., keepdims: Int = ..., select_last_index: Int = ...,
    ) -> Call:
        """Computes the indices of the max elements of the input tensor's element along the provided axis.

        data: An input tensor.
        axis: The axis in which to compute the arg indices.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        select_last_index: Whether to select the last index or the first index if the {name} appears in multiple ...
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axis: Int = ..., keepdims: Int = ..., select_last_index: Int = ...,
    ) -> Call: ...

class _ArgMin(Op):
    @overload
    def __call__(
        self, data: Operand, /, *, axis: Int = ..., keepdims: Int = ..., select_last_index: Int = ...,
    ) -> Call:
        """Computes the indices of the min elements of the input tensor's element along the provided axis.

        data: An input tensor.
        axis: The axis in which to compute the arg indices.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        select_last_index: Whether to select the last index or the first index if the {name} appears in multiple ...
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axis: Int = ..., keepdims: Int = ..., select_last_index: Int = ...,
    ) -> Call: ...

class _Asin(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the arcsine (inverse of sine) of the given input tensor, element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Asinh(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the hyperbolic arcsine of the given input tensor element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Atan(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the arctangent (inverse of tangent) of the given input tensor, element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Atanh(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the hyperbolic arctangent of the given input tensor element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Attention(Op):
    @overload
    def __call__(
        self, Q: Operand, K: Operand, V: Operand, attn_mask: Operand | None = ..., past_key: Operand | None = ...,
        past_value: Operand | None = ..., nonpad_kv_seqlen: Operand | None = ..., /, *, is_causal: Int = ...,
        kv_num_heads: Int = ..., left_window_size: Int = ..., q_num_heads: Int = ..., qk_matmul_output_mode: Int = ...,
        right_window_size: Int = ..., scale: Float = ..., softcap: Float = ..., softmax_precision: TypeCode = ...,
    ) -> Call:
        """Computes scaled dot product attention on query, key and value tensors, using an optional attention ...

        Q: Query tensor. 4D tensor with shape `(batch_size, q_num_heads, q_sequence_length, head_size)` or 3D tensor ...
        K: Key tensor. 4D tensor with shape `(batch_size, kv_num_heads, kv_sequence_length, head_size)` or 3D tensor ...
        V: Value tensor. 4D tensor with shape `(batch_size, kv_num_heads, kv_sequence_length, v_head_size)` or 3D ...
        attn_mask: Attention mask.
        past_key: Past state for key with shape `(batch_size, kv_num_heads, past_sequence_length, head_size)`.
        past_value: Past state for value with shape `(batch_size, kv_num_heads, past_sequence_length, v_head_size)`.
        nonpad_kv_seqlen: A vector of integers of shape `(batch_size,)` that indicates the number of valid (i.e., ...
        is_causal: If set to `1`, causal masking is applied.
        kv_num_heads: Number of heads of key and value.
        left_window_size: Maximum number of positions to the left of the current absolute query position that may be ...
        q_num_heads: Number of heads of query.
        qk_matmul_output_mode: Determines what the optional 4th output contains: `0` (default): raw QK matmul ...
        right_window_size: Maximum number of positions to the right of the current absolute query position that may ...
        scale: Scaling factor applied to $Q*K^T$.
        softcap: Soft cap for attention logits, applied as `softcap * tanh(logits / softcap)`.
        softmax_precision: Specifies the precision for softmax computation.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, is_causal: Int = ..., kv_num_heads: Int = ..., left_window_size: Int = ...,
        q_num_heads: Int = ..., qk_matmul_output_mode: Int = ..., right_window_size: Int = ..., scale: Float = ...,
        softcap: Float = ..., softmax_precision: TypeCode = ...,
    ) -> Call: ...

class _AveragePool(Op):
    @overload
    def __call__(
        self, X: Operand, /, *, auto_pad: Text = ..., ceil_mode: Int = ..., count_include_pad: Int = ...,
        dilations: Ints = ..., kernel_shape: Ints = ..., pads: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """AveragePool consumes an input tensor X and applies average pooling across the tensor according to ...

        X: Input data tensor from the previous operator; dimensions for image case are (N x C x H x W), where N is ...
        auto_pad: auto_pad must be either NOTSET, SAME_UPPER, SAME_LOWER or VALID.
        ceil_mode: Whether to use ceil or floor (default) to compute the output shape.
        count_include_pad: Whether include pad pixels when calculating values for the edges.
        dilations: Dilation value along each spatial axis of filter.
        kernel_shape: The size of the kernel along each axis.
        pads: Padding for the beginning and ending along each spatial axis, it can take any value greater than or ...
        strides: Stride along each spatial axis.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, auto_pad: Text = ..., ceil_mode: Int = ..., count_include_pad: Int = ...,
        dilations: Ints = ..., kernel_shape: Ints = ..., pads: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _BatchNormalization(Op):
    @overload
    def __call__(
        self, X: Operand, scale: Operand, B: Operand, input_mean: Operand, input_var: Operand, /, *,
        epsilon: Float = ..., momentum: Float = ..., spatial: Int = ..., training_mode: Int = ...,
    ) -> Call:
        """Carries out batch normalization as described in the paper https://arxiv.org/abs/1502.03167.

        X: Input data tensor from the previous operator; dimensions are in the form of (N x C x D1 x D2 ... Dn), ...
        scale: Scale tensor of shape (C).
        B: Bias tensor of shape (C).
        input_mean: running (training) or estimated (testing) mean tensor of shape (C).
        input_var: running (training) or estimated (testing) variance tensor of shape (C).
        epsilon: The epsilon value to use to avoid division by zero.
        momentum: Factor used in computing the running mean and variance.e.g., running_mean = running_mean * ...
        spatial: If true, compute the mean and variance across per activation.
        training_mode: If set to true, it indicates BatchNormalization is being used for training, and outputs 1 and ...
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, epsilon: Float = ..., momentum: Float = ..., spatial: Int = ...,
        training_mode: Int = ...,
    ) -> Call: ...

class _Bernoulli(Op):
    @overload
    def __call__(self, input: Operand, /, *, dtype: TypeCode = ..., seed: Float = ...) -> Call:
        """Draws binary random numbers (0 or 1) from a Bernoulli distribution.

        input: All values in input have to be in the range:[0, 1].
        dtype: The data type for the elements of the output tensor. if not specified, we will use the data type of ...
        seed: (Optional) Seed to the random generator, if not specified we will auto generate one.
        """
    @overload
    def __call__(self, /, *operands: *_Open, dtype: TypeCode = ..., seed: Float = ...) -> Call: ...

class _BitCast(Op):
    @overload
    def __call__(self, input: Operand, /, *, to: TypeCode = ...) -> Call:
        """Reinterprets the binary representation of a tensor as a different data type, specified by the 'to' ...

        input: Input tensor to be bitcast.
        to: The data type to which the input tensor is bitwise reinterpreted.
        """
    @overload
    def __call__(self, /, *operands: *_Open, to: TypeCode = ...) -> Call: ...

class _BitShift(Op):
    @overload
    def __call__(self, X: Operand, Y: Operand, /, *, direction: Text = ...) -> Call:
        """Bitwise shift operator performs element-wise operation.

        X: First operand, input to be shifted.
        Y: Second operand, amounts of shift.
        direction: Direction of moving bits.
        """
    @overload
    def __call__(self, /, *operands: *_Open, direction: Text = ...) -> Call: ...

class _BitwiseAnd(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulting from performing the bitwise `and` operation elementwise on the input ...

        A: First input operand for the bitwise operator.
        B: Second input operand for the bitwise operator.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _BitwiseNot(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Returns the bitwise not of the input tensor element-wise.

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _BitwiseOr(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulting from performing the bitwise `or` operation elementwise on the input ...

        A: First input operand for the bitwise operator.
        B: Second input operand for the bitwise operator.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _BitwiseXor(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulting from performing the bitwise `xor` operation elementwise on the input ...

        A: First input operand for the bitwise operator.
        B: Second input operand for the bitwise operator.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _BlackmanWindow(Op):
    @overload
    def __call__(self, size: Operand, /, *, output_datatype: TypeCode = ..., periodic: Int = ...) -> Call:
        """Generates a Blackman window as described in the paper https://ieeexplore.ieee.org/document/1455106.

        size: A scalar value indicating the length of the window.
        output_datatype: The data type of the output tensor.
        periodic: If 1, returns a periodic window of length size, equivalent to the first size elements of a ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, output_datatype: TypeCode = ..., periodic: Int = ...) -> Call: ...

class _Cast(Op):
    @overload
    def __call__(
        self, input: Operand, /, *, round_mode: Text = ..., saturate: Int = ..., to: TypeCode = ...,
    ) -> Call:
        """The operator casts the elements of a given input tensor to a data type specified by the 'to' argument ...

        input: Input tensor to be cast.
        round_mode: Rounding mode for conversion to float8e8m0.
        saturate: The parameter defines how the conversion behaves if an input value is out of range of the ...
        to: The data type to which the elements of the input tensor are cast.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, round_mode: Text = ..., saturate: Int = ..., to: TypeCode = ...,
    ) -> Call: ...

class _CastLike(Op):
    @overload
    def __call__(
        self, input: Operand, target_type: Operand, /, *, round_mode: Text = ..., saturate: Int = ...,
    ) -> Call:
        """The operator casts the elements of a given input tensor (the first input) to the same data type as the ...

        input: Input tensor to be cast.
        target_type: The (first) input tensor will be cast to produce a tensor of the same type as this (second ...
        round_mode: Rounding mode for conversion to float8e8m0.
        saturate: The parameter defines how the conversion behaves if an input value is out of range of the ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, round_mode: Text = ..., saturate: Int = ...) -> Call: ...

class _CausalConvWithState(Op):
    @overload
    def __call__(
        self, input: Operand, weight: Operand, bias: Operand | None = ..., past_state: Operand | None = ..., /, *,
        activation: Text = ..., dilation: Int = ...,
    ) -> Call:
        """Stateful causal one-dimensional depthwise convolution.

        input: Input tensor with shape (batch_size, channels, length).
        weight: Depthwise convolution kernel with shape (channels, 1, k), where k must be >= 1.
        bias: Optional per-channel bias with shape (channels).
        past_state: Raw chronological history with shape (batch_size, channels, (k - 1) * dilation).
        activation: Fused activation function.
        dilation: Spacing between kernel samples.
        """
    @overload
    def __call__(self, /, *operands: *_Open, activation: Text = ..., dilation: Int = ...) -> Call: ...

class _Ceil(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Ceil takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the ceil is, y = ...

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Celu(Op):
    @overload
    def __call__(self, X: Operand, /, *, alpha: Float = ...) -> Call:
        """Continuously Differentiable Exponential Linear Units: Perform the linear unit element-wise on the ...

        X: Input tensor
        alpha: The Alpha value in Celu formula which control the shape of the unit.
        """
    @overload
    def __call__(self, /, *operands: *_Open, alpha: Float = ...) -> Call: ...

class _CenterCropPad(Op):
    @overload
    def __call__(self, input_data: Operand, shape: Operand, /, *, axes: Ints = ...) -> Call:
        """Center crop or pad an input to given dimensions.

        input_data: Input to extract the centered crop from.
        shape: 1-D tensor representing the cropping window dimensions.
        axes: If provided, it specifies a subset of axes that 'shape' refer to.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axes: Ints = ...) -> Call: ...

class _Clip(Op):
    @overload
    def __call__(
        self, input: Operand, min_: Operand | None = ..., max_: Operand | None = ..., /, *, max: Operand | None = ...,
        min: Operand | None = ...,
    ) -> Call:
        """Clip operator limits the given input within an interval.

        input: Input tensor whose elements to be clipped
        min_: Minimum value, under which element is replaced by min.
        max_: Maximum value, above which element is replaced by max.
        max: Stands for operand 2, in every opset.
        min: Stands for operand 1, in every opset.
        """
    @overload
    def __call__(self, /, *operands: *_Open, max: Operand | None = ..., min: Operand | None = ...) -> Call: ...

class _Col2Im(Op):
    @overload
    def __call__(
        self, input: Operand, image_shape: Operand, block_shape: Operand, /, *, dilations: Ints = ..., pads: Ints = ...,
        strides: Ints = ...,
    ) -> Call:
        """The operator rearranges column blocks back into a multidimensional image

        input: Input data tensor to be rearranged from column blocks back into an image.
        image_shape: The shape of the spatial dimensions of the image after rearranging the column blocks.This is a ...
        block_shape: The shape of the block to apply on the input.This is a 1-dimensional tensor of size of at least ...
        dilations: 1-dimensional tensor with dilation value along each spatial axis of the image.
        pads: 1-dimensional tensor with padding value for the beginning and ending along each spatial axis, it can ...
        strides: 1-dimensional tensor with stride value along each spatial axis.
        """
    @overload
    def __call__(self, /, *operands: *_Open, dilations: Ints = ..., pads: Ints = ..., strides: Ints = ...) -> Call: ...

class _Compress(Op):
    @overload
    def __call__(self, input: Operand, condition: Operand, /, *, axis: Int = ...) -> Call:
        """Selects slices from an input tensor along a given axis where condition evaluates to True for each axis ...

        input: Tensor of rank r >= 1.
        condition: Rank 1 tensor of booleans to indicate which slices or data elements to be selected.
        axis: (Optional) Axis along which to take slices.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _Concat(Op):
    @overload
    def __call__(self, inputs: Operand, /, *more: Operand, axis: Int = ...) -> Call:
        """Concatenate a list of tensors into a single tensor.

        inputs: List of tensors for concatenation
        axis: Which axis to concat on.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _ConcatFromSequence(Op):
    @overload
    def __call__(self, input_sequence: Operand, /, *, axis: Int = ..., new_axis: Int = ...) -> Call:
        """Concatenate a sequence of tensors into a single tensor.

        input_sequence: Sequence of tensors for concatenation
        axis: Which axis to concat on.
        new_axis: Insert and concatenate on a new axis or not, default 0 means do not insert new axis.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ..., new_axis: Int = ...) -> Call: ...

class _ConstantOfShape(Op):
    @overload
    def __call__(self, input: Operand, /, *, value: Stored = ...) -> Call:
        """Generate a tensor with given value and shape.

        input: 1D tensor.
        value: (Optional) The value of the output elements.Should be a one-element tensor.
        """
    @overload
    def __call__(self, /, *operands: *_Open, value: Stored = ...) -> Call: ...

class _Conv(Op):
    @overload
    def __call__(
        self, X: Operand, W: Operand, B: Operand | None = ..., /, *, auto_pad: Text = ..., dilations: Ints = ...,
        group: Int = ..., kernel_shape: Ints = ..., pads: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """The convolution operator consumes an input tensor and a filter, and computes the output.

        X: Input data tensor from previous layer; has size (N x C x H x W), where N is the batch size, C is the ...
        W: The weight tensor that will be used in the convolutions; has size (M x C/group x kH x kW), where C is the ...
        B: Optional 1D bias to be added to the convolution, has size of M.
        auto_pad: auto_pad must be either NOTSET, SAME_UPPER, SAME_LOWER or VALID.
        dilations: dilation value along each spatial axis of the filter.
        group: number of groups input channels and output channels are divided into.
        kernel_shape: The shape of the convolution kernel.
        pads: Padding for the beginning and ending along each spatial axis, it can take any value greater than or ...
        strides: Stride along each spatial axis.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, auto_pad: Text = ..., dilations: Ints = ..., group: Int = ...,
        kernel_shape: Ints = ..., pads: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _ConvInteger(Op):
    @overload
    def __call__(
        self, x: Operand, w: Operand, x_zero_point: Operand | None = ..., w_zero_point: Operand | None = ..., /, *,
        auto_pad: Text = ..., dilations: Ints = ..., group: Int = ..., kernel_shape: Ints = ..., pads: Ints = ...,
        strides: Ints = ...,
    ) -> Call:
        """The integer convolution operator consumes an input tensor, its zero-point, a filter, and its zero- ...

        x: Input data tensor from previous layer; has size (N x C x H x W), where N is the batch size, C is the ...
        w: The weight tensor that will be used in the convolutions; has size (M x C/group x kH x kW), where C is the ...
        x_zero_point: Zero point tensor for input 'x'.
        w_zero_point: Zero point tensor for input 'w'.
        auto_pad: auto_pad must be either NOTSET, SAME_UPPER, SAME_LOWER or VALID.
        dilations: dilation value along each spatial axis of the filter.
        group: number of groups input channels and output channels are divided into. default is 1.
        kernel_shape: The shape of the convolution kernel.
        pads: Padding for the beginning and ending along each spatial axis, it can take any value greater than or ...
        strides: Stride along each spatial axis.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, auto_pad: Text = ..., dilations: Ints = ..., group: Int = ...,
        kernel_shape: Ints = ..., pads: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _ConvTranspose(Op):
    @overload
    def __call__(
        self, X: Operand, W: Operand, B: Operand | None = ..., /, *, auto_pad: Text = ..., dilations: Ints = ...,
        group: Int = ..., kernel_shape: Ints = ..., output_padding: Ints = ..., output_shape: Ints = ...,
        pads: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """The convolution transpose operator consumes an input tensor and a filter, and computes the output.

        X: Input data tensor from previous layer; has size (N x C x H x W), where N is the batch size, C is the ...
        W: The weight tensor that will be used in the convolutions; has size (C x M/group x kH x kW), where C is the ...
        B: Optional 1D bias to be added to the convolution, has size of M.
        auto_pad: auto_pad must be either NOTSET, SAME_UPPER, SAME_LOWER or VALID.
        dilations: dilation value along each spatial axis of the filter.
        group: number of groups input channels and output channels are divided into.
        kernel_shape: The shape of the convolution kernel.
        output_padding: Additional elements added to the side with higher coordinate indices in the output.
        output_shape: The shape of the output can be explicitly set which will cause pads values to be auto generated.
        pads: Padding for the beginning and ending along each spatial axis, it can take any value greater than or ...
        strides: Stride along each spatial axis.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, auto_pad: Text = ..., dilations: Ints = ..., group: Int = ...,
        kernel_shape: Ints = ..., output_padding: Ints = ..., output_shape: Ints = ..., pads: Ints = ...,
        strides: Ints = ...,
    ) -> Call: ...

class _Cos(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the cosine of the given input tensor, element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Cosh(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the hyperbolic cosine of the given input tensor element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _CumProd(Op):
    @overload
    def __call__(self, x: Operand, axis: Operand, /, *, exclusive: Int = ..., reverse: Int = ...) -> Call:
        """Performs cumulative product of the input elements along the given axis.

        x: An input tensor that is to be processed.
        axis: A 0-D tensor.
        exclusive: If set to 1 will return exclusive product in which the top element is not included.
        reverse: If set to 1 will perform the products in reverse direction.
        """
    @overload
    def __call__(self, /, *operands: *_Open, exclusive: Int = ..., reverse: Int = ...) -> Call: ...

class _CumSum(Op):
    @overload
    def __call__(self, x: Operand, axis: Operand, /, *, exclusive: Int = ..., reverse: Int = ...) -> Call:
        """Performs cumulative sum of the input elements along the given axis.

        x: An input tensor that is to be processed.
        axis: A 0-D tensor.
        exclusive: If set to 1 will return exclusive sum in which the top element is not included.
        reverse: If set to 1 will perform the sums in reverse direction.
        """
    @overload
    def __call__(self, /, *operands: *_Open, exclusive: Int = ..., reverse: Int = ...) -> Call: ...

class _DFT(Op):
    @overload
    def __call__(
        self, input: Operand, dft_length: Operand | None = ..., axis_: Operand | None = ..., /, *, axis: Int = ...,
        inverse: Int = ..., onesided: Int = ...,
    ) -> Call:
        """Computes the discrete Fourier Transform (DFT) of the input.

        input: For real input, the following shape is expected: ...
        dft_length: The length of the signal as a scalar.
        axis_: The axis as a scalar on which to perform the DFT.
        axis: The axis on which to perform the DFT.
        inverse: Whether to perform the inverse discrete Fourier Transform.
        onesided: If `onesided` is `1`, only values for `k` in `[0, 1, 2, ..., floor(n_fft/2) + 1]` are used or ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ..., inverse: Int = ..., onesided: Int = ...) -> Call: ...

class _DeformConv(Op):
    @overload
    def __call__(
        self, X: Operand, W: Operand, offset: Operand, B: Operand | None = ..., mask: Operand | None = ..., /, *,
        dilations: Ints = ..., group: Int = ..., kernel_shape: Ints = ..., offset_group: Int = ..., pads: Ints = ...,
        strides: Ints = ...,
    ) -> Call:
        """Performs deformable convolution as described in https://arxiv.org/abs/1703.06211 and ...

        X: Input data tensor.
        W: Weight tensor that will be used in the convolutions.
        offset: Offset tensor denoting the offset for the sampling locations in the convolution kernel.
        B: Optional 1D bias of length oC to be added to the convolution.
        mask: The mask tensor to be applied to each position in the convolution kernel.
        dilations: Dilation value along each spatial axis of the kernel.
        group: Number of groups the input and output channels, C and oC, are divided into.
        kernel_shape: Shape of the convolution kernel.
        offset_group: Number of groups of offset.
        pads: Padding for the beginning and end along each spatial axis.
        strides: Stride along each spatial axis.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, dilations: Ints = ..., group: Int = ..., kernel_shape: Ints = ...,
        offset_group: Int = ..., pads: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _DepthToSpace(Op):
    @overload
    def __call__(self, input: Operand, /, *, blocksize: Int = ..., mode: Text = ...) -> Call:
        """DepthToSpace rearranges (permutes) data from depth into blocks of spatial data.

        input: Input tensor of [N,C,H,W], where N is the batch axis, C is the channel or depth, H is the height and ...
        blocksize: Blocks of [blocksize, blocksize] are moved.
        mode: DCR (default) for depth-column-row order re-arrangement.
        """
    @overload
    def __call__(self, /, *operands: *_Open, blocksize: Int = ..., mode: Text = ...) -> Call: ...

class _DequantizeLinear(Op):
    @overload
    def __call__(
        self, x: Operand, x_scale: Operand, x_zero_point: Operand | None = ..., /, *, axis: Int = ...,
        block_size: Int = ..., output_dtype: TypeCode = ...,
    ) -> Call:
        """The linear dequantization operator.

        x: N-D quantized input tensor to be de-quantized.
        x_scale: Scale for input `x`.
        x_zero_point: Zero point for input `x`.
        axis: (Optional) The axis of the dequantizing dimension of the input tensor.
        block_size: (Optional) The size of the quantization block (number of times every scale is replicated).
        output_dtype: (Optional) The output data type.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axis: Int = ..., block_size: Int = ..., output_dtype: TypeCode = ...,
    ) -> Call: ...

class _DequantizePacked(Op):
    @overload
    def __call__(
        self, x: Operand, /, *, format: Text = ..., output_dtype: TypeCode = ..., shape: Ints = ...,
    ) -> Call:
        """Dequantizes the packed payload of one quantized tensor.

        x: Consecutive quantization blocks with little-endian fields.
        format: ONNX-defined, case-sensitive fixed quantization format identifier.
        output_dtype: ONNX TensorProto data type of the output: FLOAT, FLOAT16, BFLOAT16, or DOUBLE.
        shape: Logical output dimensions in ONNX order; rank at least one.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, format: Text = ..., output_dtype: TypeCode = ..., shape: Ints = ...,
    ) -> Call: ...

class _Det(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Det calculates determinant of a square matrix or batches of square matrices.

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Div(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Performs element-wise binary division (with Numpy-style broadcasting support).

        A: First operand.
        B: Second operand.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Dropout(Op):
    @overload
    def __call__(
        self, data: Operand, ratio_: Operand | None = ..., training_mode: Operand | None = ..., /, *,
        ratio: Operand | None = ..., seed: Int = ...,
    ) -> Call:
        """Dropout takes an input floating-point tensor, an optional input ratio (floating-point scalar) and an ...

        data: The input data as Tensor.
        ratio_: The ratio of random dropout, with value in [0, 1).
        training_mode: If set to true then it indicates dropout is being used for training.
        ratio: Stands for operand 1, in every opset.
        seed: (Optional) Seed to the random generator, if not specified we will auto generate one.
        """
    @overload
    def __call__(self, /, *operands: *_Open, ratio: Operand | None = ..., seed: Int = ...) -> Call: ...

class _DynamicQuantizeLinear(Op):
    @overload
    def __call__(self, x: Operand, /) -> Call:
        """A Function to fuse calculation for Scale, Zero Point and FP32->8Bit conversion of FP32 Input data.

        x: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Einsum(Op):
    @overload
    def __call__(self, Inputs: Operand, /, *more: Operand, equation: Text = ...) -> Call:
        """An einsum of the form `term1, term2 -> output-term` produces an output tensor using the following equation

        Inputs: Operands
        equation: Einsum expression string.
        """
    @overload
    def __call__(self, /, *operands: *_Open, equation: Text = ...) -> Call: ...

class _Elu(Op):
    @overload
    def __call__(self, X: Operand, /, *, alpha: Float = ...) -> Call:
        """Elu takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the function `f(x) ...

        X: Input tensor
        alpha: Coefficient of ELU.
        """
    @overload
    def __call__(self, /, *operands: *_Open, alpha: Float = ...) -> Call: ...

class _Equal(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulted from performing the `equal` logical operation elementwise on the input ...

        A: First input operand for the logical operator.
        B: Second input operand for the logical operator.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Erf(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Computes the error function of the given input tensor element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Exp(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the exponential of the given input tensor, element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Expand(Op):
    @overload
    def __call__(self, input: Operand, shape: Operand, /) -> Call:
        """Broadcast the input tensor following the given shape and the broadcast rule.

        input: Input tensor
        shape: A 1-D tensor indicates the shape you want to expand to, following the broadcast rule
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Expm1(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Computes `exp(x) - 1` element-wise, where `exp` is the exponential to base `e`.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _EyeLike(Op):
    @overload
    def __call__(self, input: Operand, /, *, dtype: TypeCode = ..., k: Int = ...) -> Call:
        """Generate a 2D tensor (matrix) with ones on the diagonal and zeros everywhere else.

        input: 2D input tensor to copy shape, and optionally, type information from.
        dtype: (Optional) The data type for the elements of the output tensor.
        k: (Optional) Index of the diagonal to be populated with ones.
        """
    @overload
    def __call__(self, /, *operands: *_Open, dtype: TypeCode = ..., k: Int = ...) -> Call: ...

class _Flatten(Op):
    @overload
    def __call__(self, input: Operand, /, *, axis: Int = ...) -> Call:
        """Flattens the input tensor into a 2D matrix.

        input: A tensor of rank >= axis.
        axis: Indicate up to which input dimensions (exclusive) should be flattened to the outer dimension of the ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _Floor(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Floor takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the floor is, y ...

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _GRU(Op):
    @overload
    def __call__(
        self, X: Operand, W: Operand, R: Operand, B: Operand | None = ..., sequence_lens: Operand | None = ...,
        initial_h: Operand | None = ..., /, *, activation_alpha: Floats = ..., activation_beta: Floats = ...,
        activations: Texts = ..., clip: Float = ..., direction: Text = ..., hidden_size: Int = ..., layout: Int = ...,
        linear_before_reset: Int = ...,
    ) -> Call:
        """Computes an one-layer GRU.

        X: The input sequences packed (and potentially padded) into one 3-D tensor with the shape of `[seq_length, ...
        W: The weight tensor for the gates.
        R: The recurrence weight tensor.
        B: The bias tensor for the gates.
        sequence_lens: Optional tensor specifying lengths of the sequences in a batch.
        initial_h: Optional initial value of the hidden.
        activation_alpha: Optional scaling values used by some activation functions.
        activation_beta: Optional scaling values used by some activation functions.
        activations: A list of 2 (or 4 if bidirectional) activation functions for update, reset, and hidden gates.
        clip: Cell clip threshold.
        direction: Specify if the RNN is forward, reverse, or bidirectional.
        hidden_size: Number of neurons in the hidden layer
        layout: The shape format of inputs X, initial_h and outputs Y, Y_h.
        linear_before_reset: When computing the output of the hidden gate, apply the linear transformation before ...
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, activation_alpha: Floats = ..., activation_beta: Floats = ...,
        activations: Texts = ..., clip: Float = ..., direction: Text = ..., hidden_size: Int = ..., layout: Int = ...,
        linear_before_reset: Int = ...,
    ) -> Call: ...

class _Gather(Op):
    @overload
    def __call__(self, data: Operand, indices: Operand, /, *, axis: Int = ...) -> Call:
        """Given `data` tensor of rank r >= 1, and `indices` tensor of rank q, gather entries of the axis ...

        data: Tensor of rank r >= 1.
        indices: Tensor of int32/int64 indices, of any rank q.
        axis: Which axis to gather on.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _GatherElements(Op):
    @overload
    def __call__(self, data: Operand, indices: Operand, /, *, axis: Int = ...) -> Call:
        """GatherElements takes two inputs `data` and `indices` of the same rank r >= 1 and an optional attribute ...

        data: Tensor of rank r >= 1.
        indices: Tensor of int32/int64 indices, with the same rank r as the input.
        axis: Which axis to gather on.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _GatherND(Op):
    @overload
    def __call__(self, data: Operand, indices: Operand, /, *, batch_dims: Int = ...) -> Call:
        """Given `data` tensor of rank `r` >= 1, `indices` tensor of rank `q` >= 1, and `batch_dims` integer `b`, ...

        data: Tensor of rank r >= 1.
        indices: Tensor of rank q >= 1.
        batch_dims: The number of leading batch dimensions shared by data and indices.
        """
    @overload
    def __call__(self, /, *operands: *_Open, batch_dims: Int = ...) -> Call: ...

class _GeGLU(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /, *, approximate: Text = ...) -> Call:
        """GeGLU is a gated activation that takes two inputs, a gate `A` and a linear (value) input `B`, and ...

        A: Gate input tensor
        B: Linear (value) input tensor
        approximate: Gelu approximation algorithm used for the gate: `'none'` (default) or `'tanh'`.
        """
    @overload
    def __call__(self, /, *operands: *_Open, approximate: Text = ...) -> Call: ...

class _Gelu(Op):
    @overload
    def __call__(self, X: Operand, /, *, approximate: Text = ...) -> Call:
        """Gelu takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the gaussian ...

        X: Input tensor
        approximate: Gelu approximation algorithm: `'tanh'`, `'none'`(default).`'none'`: do not use ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, approximate: Text = ...) -> Call: ...

class _Gemm(Op):
    @overload
    def __call__(
        self, A: Operand, B: Operand, C: Operand | None = ..., /, *, alpha: Float = ..., beta: Float = ...,
        transA: Int = ..., transB: Int = ...,
    ) -> Call:
        """Generalized matrix multiplication: `Y = alpha * A' * B' + beta * C`.

        A: Input tensor A.
        B: Input tensor B.
        C: Optional input tensor C.
        alpha: Scalar multiplier for the product of input tensors A * B.
        beta: Scalar multiplier for input tensor C.
        transA: Whether to swap the last two axes of A.
        transB: Whether B should be transposed
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, alpha: Float = ..., beta: Float = ..., transA: Int = ..., transB: Int = ...,
    ) -> Call: ...

class _GlobalAveragePool(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """GlobalAveragePool consumes an input tensor X and applies average pooling across the values in the same ...

        X: Input data tensor from the previous operator; dimensions for image case are (N x C x H x W), where N is ...
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _GlobalLpPool(Op):
    @overload
    def __call__(self, X: Operand, /, *, p: Int = ...) -> Call:
        """GlobalLpPool consumes an input tensor X and applies lp pool pooling across the values in the same channel.

        X: Input data tensor from the previous operator; dimensions for image case are (N x C x H x W), where N is ...
        p: p value of the Lp norm used to pool over the input data.
        """
    @overload
    def __call__(self, /, *operands: *_Open, p: Int = ...) -> Call: ...

class _GlobalMaxPool(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """GlobalMaxPool consumes an input tensor X and applies max pooling across the values in the same channel.

        X: Input data tensor from the previous operator; dimensions for image case are (N x C x H x W), where N is ...
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Greater(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulted from performing the `greater` logical operation elementwise on the input ...

        A: First input operand for the logical operator.
        B: Second input operand for the logical operator.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _GreaterOrEqual(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulted from performing the `greater_equal` logical operation elementwise on the ...

        A: First input operand for the logical operator.
        B: Second input operand for the logical operator.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _GridSample(Op):
    @overload
    def __call__(
        self, X: Operand, grid: Operand, /, *, align_corners: Int = ..., mode: Text = ..., padding_mode: Text = ...,
    ) -> Call:
        """Given an input `X` and a flow-field `grid`, computes the output `Y` using `X` values and pixel ...

        X: Input tensor of rank r+2 that has shape (N, C, D1, D2, ..., Dr), where N is the batch size, C is the ...
        grid: Input offset of shape (N, D1_out, D2_out, ..., Dr_out, r), where D1_out, D2_out, ..., Dr_out are the ...
        align_corners: If align_corners=1, the extrema (-1 and 1) are considered as referring to the center points ...
        mode: Three interpolation modes: linear (default), nearest and cubic.
        padding_mode: Support padding modes for outside grid values: `zeros`(default), `border`, `reflection`. ...
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, align_corners: Int = ..., mode: Text = ..., padding_mode: Text = ...,
    ) -> Call: ...

class _GroupNormalization(Op):
    @overload
    def __call__(
        self, X: Operand, scale: Operand, bias: Operand, /, *, epsilon: Float = ..., num_groups: Int = ...,
        stash_type: TypeCode = ...,
    ) -> Call:
        """A GroupNormalization function.

        X: Input data tensor.
        scale: Scale tensor of shape `(C)`.
        bias: Bias tensor of shape `(C)`.
        epsilon: The epsilon value to use to avoid division by zero.
        num_groups: The number of groups of channels.
        stash_type: The floating-point precision used in stage one of the computation.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, epsilon: Float = ..., num_groups: Int = ..., stash_type: TypeCode = ...,
    ) -> Call: ...

class _GroupedMatMul(Op):
    @overload
    def __call__(
        self, input: Operand, weights: Operand, group_indices: Operand, bias: Operand | None = ..., /, *,
        transB: Int = ...,
    ) -> Call:
        """GroupedMatMul multiplies each row of a token matrix by one or more selected group (expert) weight ...

        input: Token matrix with shape [M, K].
        weights: Stack of G group weight matrices with shape [G, K, N] if transB is zero, or [G, N, K] if transB is ...
        group_indices: Group index for each token and selection, with shape [M, S].
        bias: Optional per-group bias with shape [G, N].
        transB: Whether to transpose the last two axes of weights before multiplication.
        """
    @overload
    def __call__(self, /, *operands: *_Open, transB: Int = ...) -> Call: ...

class _HammingWindow(Op):
    @overload
    def __call__(
        self, size: Operand, /, *, alpha: Float = ..., beta: Float = ..., output_datatype: TypeCode = ...,
        periodic: Int = ...,
    ) -> Call:
        """Generates a one-dimensional Hamming window of length `N`, where `N` is the positive integer specified ...

        size: A scalar value indicating the length of the window.
        alpha: The constant coefficient `alpha` of the window.
        beta: The cosine coefficient `beta` of the window.
        output_datatype: The data type of the output tensor.
        periodic: If 1, returns a periodic window of length size, equivalent to the first size elements of a ...
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, alpha: Float = ..., beta: Float = ..., output_datatype: TypeCode = ...,
        periodic: Int = ...,
    ) -> Call: ...

class _HannWindow(Op):
    @overload
    def __call__(self, size: Operand, /, *, output_datatype: TypeCode = ..., periodic: Int = ...) -> Call:
        """Generates a Hann window as described in the paper https://ieeexplore.ieee.org/document/1455106.

        size: A scalar value indicating the length of the window.
        output_datatype: The data type of the output tensor.
        periodic: If 1, returns a periodic window of length size, equivalent to the first size elements of a ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, output_datatype: TypeCode = ..., periodic: Int = ...) -> Call: ...

class _HardSigmoid(Op):
    @overload
    def __call__(self, X: Operand, /, *, alpha: Float = ..., beta: Float = ...) -> Call:
        """HardSigmoid takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the ...

        X: Input tensor
        alpha: Value of alpha.
        beta: Value of beta.
        """
    @overload
    def __call__(self, /, *operands: *_Open, alpha: Float = ..., beta: Float = ...) -> Call: ...

class _HardSwish(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """HardSwish takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the ...

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Hardmax(Op):
    @overload
    def __call__(self, input: Operand, /, *, axis: Int = ...) -> Call:
        """The operator computes the hardmax values for the given input:

        input: The input tensor of rank >= axis.
        axis: Describes the dimension Hardmax will be performed on.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _Identity(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Identity operator

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _If(Op):
    @overload
    def __call__(self, cond: Operand, /, *, else_branch: Body = ..., then_branch: Body = ...) -> Call:
        """If conditional

        cond: Condition for the if.
        else_branch: Graph to run if condition is false.
        then_branch: Graph to run if condition is true.
        """
    @overload
    def __call__(self, /, *operands: *_Open, else_branch: Body = ..., then_branch: Body = ...) -> Call: ...

class _ImageDecoder(Op):
    @overload
    def __call__(self, encoded_stream: Operand, /, *, pixel_format: Text = ...) -> Call:
        """Loads and decodes and image from a file.

        encoded_stream: Encoded stream
        pixel_format: Pixel format.
        """
    @overload
    def __call__(self, /, *operands: *_Open, pixel_format: Text = ...) -> Call: ...

class _InstanceNormalization(Op):
    @overload
    def __call__(self, input: Operand, scale: Operand, B: Operand, /, *, epsilon: Float = ...) -> Call:
        """Carries out instance normalization as described in the paper https://arxiv.org/abs/1607.08022.

        input: Input data tensor from the previous operator; dimensions for image case are (N x C x H x W), where N ...
        scale: The input 1-dimensional scale tensor of size C.
        B: The input 1-dimensional bias tensor of size C.
        epsilon: The epsilon value to use to avoid division by zero.
        """
    @overload
    def __call__(self, /, *operands: *_Open, epsilon: Float = ...) -> Call: ...

class _IsInf(Op):
    @overload
    def __call__(self, X: Operand, /, *, detect_negative: Int = ..., detect_positive: Int = ...) -> Call:
        """Map infinity to true and other values to false.

        X: input
        detect_negative: (Optional) Whether map negative infinity to true.
        detect_positive: (Optional) Whether map positive infinity to true.
        """
    @overload
    def __call__(self, /, *operands: *_Open, detect_negative: Int = ..., detect_positive: Int = ...) -> Call: ...

class _IsNaN(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Returns which elements of the input are NaN.

        X: input
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _LRN(Op):
    @overload
    def __call__(
        self, X: Operand, /, *, alpha: Float = ..., beta: Float = ..., bias: Float = ..., size: Int = ...,
    ) -> Call:
        """Local Response Normalization proposed in the AlexNet paper.

        X: Input data tensor from the previous operator; dimensions for image case are (N x C x H x W), where N is ...
        alpha: Scaling parameter.
        beta: The exponent.
        size: The number of channels to sum over
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, alpha: Float = ..., beta: Float = ..., bias: Float = ..., size: Int = ...,
    ) -> Call: ...

class _LSTM(Op):
    @overload
    def __call__(
        self, X: Operand, W: Operand, R: Operand, B: Operand | None = ..., sequence_lens: Operand | None = ...,
        initial_h: Operand | None = ..., initial_c: Operand | None = ..., P: Operand | None = ..., /, *,
        activation_alpha: Floats = ..., activation_beta: Floats = ..., activations: Texts = ..., clip: Float = ...,
        direction: Text = ..., hidden_size: Int = ..., input_forget: Int = ..., layout: Int = ...,
    ) -> Call:
        """Computes an one-layer LSTM.

        X: The input sequences packed (and potentially padded) into one 3-D tensor with the shape of `[seq_length, ...
        W: The weight tensor for the gates.
        R: The recurrence weight tensor.
        B: The bias tensor for input gate.
        sequence_lens: Optional tensor specifying lengths of the sequences in a batch.
        initial_h: Optional initial value of the hidden.
        initial_c: Optional initial value of the cell.
        P: The weight tensor for peepholes.
        activation_alpha: Optional scaling values used by some activation functions.
        activation_beta: Optional scaling values used by some activation functions.
        activations: A list of 3 (or 6 if bidirectional) activation functions for input, output, forget, cell, and ...
        clip: Cell clip threshold.
        direction: Specify if the RNN is forward, reverse, or bidirectional.
        hidden_size: Number of neurons in the hidden layer
        input_forget: Couple the input and forget gates if 1.
        layout: The shape format of inputs X, initial_h, initial_c and outputs Y, Y_h, Y_c.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, activation_alpha: Floats = ..., activation_beta: Floats = ...,
        activations: Texts = ..., clip: Float = ..., direction: Text = ..., hidden_size: Int = ...,
        input_forget: Int = ..., layout: Int = ...,
    ) -> Call: ...

class _LayerNormalization(Op):
    @overload
    def __call__(
        self, X: Operand, Scale: Operand, B: Operand | None = ..., /, *, axis: Int = ..., epsilon: Float = ...,
        stash_type: TypeCode = ...,
    ) -> Call:
        """This is layer normalization defined in ONNX as function.

        X: Tensor to be normalized.
        Scale: Scale tensor.
        B: Bias tensor.
        axis: The first normalization dimension.
        epsilon: The epsilon value to use to avoid division by zero.
        stash_type: Type of Mean and InvStdDev.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axis: Int = ..., epsilon: Float = ..., stash_type: TypeCode = ...,
    ) -> Call: ...

class _LeakyRelu(Op):
    @overload
    def __call__(self, X: Operand, /, *, alpha: Float = ...) -> Call:
        """LeakyRelu takes input data (Tensor<T>) and an argument alpha, and produces one output data (Tensor<T>) ...

        X: Input tensor
        alpha: Coefficient of leakage.
        """
    @overload
    def __call__(self, /, *operands: *_Open, alpha: Float = ...) -> Call: ...

class _Less(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulted from performing the `less` logical operation elementwise on the input ...

        A: First input operand for the logical operator.
        B: Second input operand for the logical operator.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _LessOrEqual(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulted from performing the `less_equal` logical operation elementwise on the ...

        A: First input operand for the logical operator.
        B: Second input operand for the logical operator.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _LinearAttention(Op):
    @overload
    def __call__(
        self, query: Operand, key: Operand, value: Operand, past_state: Operand | None = ...,
        decay: Operand | None = ..., beta: Operand | None = ..., /, *, chunk_size: Int = ..., kv_num_heads: Int = ...,
        q_num_heads: Int = ..., scale: Float = ..., update_rule: Text = ..., v_num_heads: Int = ...,
    ) -> Call:
        """Unified recurrent linear attention for prefill and autoregressive decoding.

        query: Query vectors with 3D packed shape (B, T, H_q * d_k).
        key: Key vectors with 3D packed shape (B, T, H_kv * d_k).
        value: Value vectors with 3D packed shape (B, T, H_v * d_v), where H_v is kv_num_heads unless a positive ...
        past_state: Recurrent state from previous step with shape (B, H_v, d_k, d_v).
        decay: Exponential decay gate in log-space, with shape (B, T, H_v * d_k) or (B, T, H_v).
        beta: Update rate with shape (B, T, H_v) or (B, T, 1).
        chunk_size: Implementation hint for processing sequence chunks.
        kv_num_heads: Number of compact key heads.
        q_num_heads: Number of query heads.
        scale: Output scaling factor.
        update_rule: The update rule for the linear attention recurrence.
        v_num_heads: Value/state head count.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, chunk_size: Int = ..., kv_num_heads: Int = ..., q_num_heads: Int = ...,
        scale: Float = ..., update_rule: Text = ..., v_num_heads: Int = ...,
    ) -> Call: ...

class _Log(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the natural log of the given input tensor, element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Log1p(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Computes `y = ln(1 + x)` element-wise, where `ln` is the natural logarithm.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _LogCumSumExp(Op):
    @overload
    def __call__(self, X: Operand, /, *, axis: Int = ...) -> Call:
        """Computes the inclusive, forward cumulative log-sum-exp of `X` along `axis`.

        X: Floating-point input tensor of rank at least one.
        axis: Axis along which to compute inclusive prefixes, defaulting to 0.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _LogSoftmax(Op):
    @overload
    def __call__(self, input: Operand, /, *, axis: Int = ...) -> Call:
        """The operator computes the log of softmax values for the given input:

        input: The input tensor of rank >= axis.
        axis: Describes the dimension LogSoftmax will be performed on.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _Loop(Op):
    @overload
    def __call__(self, M: Operand | None, cond: Operand | None, /, *v_initial: Operand, body: Body = ...) -> Call:
        """Generic Looping construct.

        M: A maximum trip-count for the loop specified at runtime.
        cond: A boolean termination condition.
        v_initial: The initial values of any loop-carried dependencies (values that change across loop iterations)
        body: The graph run each iteration.
        """
    @overload
    def __call__(self, /, *operands: *_Open, body: Body = ...) -> Call: ...

class _LpNormalization(Op):
    @overload
    def __call__(self, input: Operand, /, *, axis: Int = ..., p: Int = ...) -> Call:
        """Given a matrix, apply Lp-normalization along the provided axis.

        input: Input matrix
        axis: The axis on which to apply normalization, -1 mean last axis.
        p: The order of the normalization, only 1 or 2 are supported.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ..., p: Int = ...) -> Call: ...

class _LpPool(Op):
    @overload
    def __call__(
        self, X: Operand, /, *, auto_pad: Text = ..., ceil_mode: Int = ..., dilations: Ints = ...,
        kernel_shape: Ints = ..., p: Int = ..., pads: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """LpPool consumes an input tensor X and applies Lp pooling across the tensor according to kernel sizes, ...

        X: Input data tensor from the previous operator; dimensions for image case are (N x C x H x W), where N is ...
        auto_pad: auto_pad must be either NOTSET, SAME_UPPER, SAME_LOWER or VALID.
        ceil_mode: Whether to use ceil or floor (default) to compute the output shape.
        dilations: dilation value along each spatial axis of the filter.
        kernel_shape: The size of the kernel along each axis.
        p: p value of the Lp norm used to pool over the input data.
        pads: Padding for the beginning and ending along each spatial axis, it can take any value greater than or ...
        strides: Stride along each spatial axis.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, auto_pad: Text = ..., ceil_mode: Int = ..., dilations: Ints = ...,
        kernel_shape: Ints = ..., p: Int = ..., pads: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _MatMul(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Matrix product that behaves like numpy.matmul.

        A: N-dimensional matrix A
        B: N-dimensional matrix B
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _MatMulInteger(Op):
    @overload
    def __call__(
        self, A: Operand, B: Operand, a_zero_point: Operand | None = ..., b_zero_point: Operand | None = ..., /,
    ) -> Call:
        """Matrix product that behaves like numpy.matmul.

        A: N-dimensional matrix A
        B: N-dimensional matrix B
        a_zero_point: Zero point tensor for input 'A'.
        b_zero_point: Zero point tensor for input 'B'.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Max(Op):
    @overload
    def __call__(self, data_0: Operand, /, *more: Operand) -> Call:
        """Element-wise max of each of the input tensors (with Numpy-style broadcasting support).

        data_0: List of tensors for max.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _MaxPool(Op):
    @overload
    def __call__(
        self, X: Operand, /, *, auto_pad: Text = ..., ceil_mode: Int = ..., dilations: Ints = ...,
        kernel_shape: Ints = ..., pads: Ints = ..., storage_order: Int = ..., strides: Ints = ...,
    ) -> Call:
        """MaxPool consumes an input tensor X and applies max pooling across the tensor according to kernel ...

        X: Input data tensor from the previous operator; dimensions for image case are (N x C x H x W), where N is ...
        auto_pad: auto_pad must be either NOTSET, SAME_UPPER, SAME_LOWER or VALID.
        ceil_mode: Whether to use ceil or floor (default) to compute the output shape.
        dilations: Dilation value along each spatial axis of filter.
        kernel_shape: The size of the kernel along each axis.
        pads: Padding for the beginning and ending along each spatial axis, it can take any value greater than or ...
        storage_order: The storage order of the tensor. 0 is row major, and 1 is column major.
        strides: Stride along each spatial axis.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, auto_pad: Text = ..., ceil_mode: Int = ..., dilations: Ints = ...,
        kernel_shape: Ints = ..., pads: Ints = ..., storage_order: Int = ..., strides: Ints = ...,
    ) -> Call: ...

class _MaxRoiPool(Op):
    @overload
    def __call__(
        self, X: Operand, rois: Operand, /, *, pooled_shape: Ints = ..., spatial_scale: Float = ...,
    ) -> Call:
        """ROI max pool consumes an input tensor X and region of interests (RoIs) to apply max pooling across ...

        X: Input data tensor from the previous operator; dimensions for image case are (N x C x H x W), where N is ...
        rois: RoIs (Regions of Interest) to pool over.
        pooled_shape: ROI pool output shape (height, width).
        spatial_scale: Multiplicative spatial scale factor to translate ROI coordinates from their input scale to ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, pooled_shape: Ints = ..., spatial_scale: Float = ...) -> Call: ...

class _MaxUnpool(Op):
    @overload
    def __call__(
        self, X: Operand, I: Operand, output_shape: Operand | None = ..., /, *, kernel_shape: Ints = ...,
        pads: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """MaxUnpool essentially computes the partial inverse of the MaxPool op.

        X: Input data tensor that has to be unpooled.
        I: Input data tensor containing the indices corresponding to elements in the first input tensor X.This ...
        output_shape: The shape of the output can be explicitly set which will cause pads values to be auto generated.
        kernel_shape: The size of the kernel along each axis.
        pads: Padding for the beginning and ending along each spatial axis, it can take any value greater than or ...
        strides: Stride along each spatial axis.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, kernel_shape: Ints = ..., pads: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _Mean(Op):
    @overload
    def __call__(self, data_0: Operand, /, *more: Operand) -> Call:
        """Element-wise mean of each of the input tensors (with Numpy-style broadcasting support).

        data_0: List of tensors for mean.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _MeanVarianceNormalization(Op):
    @overload
    def __call__(self, X: Operand, /, *, axes: Ints = ..., epsilon: Float = ...) -> Call:
        """Computes mean-variance normalization of `X`: `Y = (X - mean) / (sqrt(variance) + epsilon)`, where ...

        X: Input tensor
        axes: Axes over which to compute mean and variance.
        epsilon: Value added to the standard deviation in the denominator.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axes: Ints = ..., epsilon: Float = ...) -> Call: ...

class _MelWeightMatrix(Op):
    @overload
    def __call__(
        self, num_mel_bins: Operand, dft_length: Operand, sample_rate: Operand, lower_edge_hertz: Operand,
        upper_edge_hertz: Operand, /, *, output_datatype: TypeCode = ...,
    ) -> Call:
        """Generate a MelWeightMatrix that can be used to re-weight a Tensor containing a linearly sampled ...

        num_mel_bins: The number of bands in the mel spectrum.
        dft_length: The size of the original DFT.
        sample_rate: Samples per second of the input signal used to create the spectrogram.
        lower_edge_hertz: Lower bound on the frequencies to be included in the mel spectrum.
        upper_edge_hertz: The desired top edge of the highest frequency band.
        output_datatype: The data type of the output tensor.
        """
    @overload
    def __call__(self, /, *operands: *_Open, output_datatype: TypeCode = ...) -> Call: ...

class _Min(Op):
    @overload
    def __call__(self, data_0: Operand, /, *more: Operand) -> Call:
        """Element-wise min of each of the input tensors (with Numpy-style broadcasting support).

        data_0: List of tensors for min.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Mish(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Mish: A Self Regularized Non-Monotonic Neural Activation Function.

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Mod(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /, *, fmod: Int = ...) -> Call:
        """Performs an element-wise binary modulo operation.

        A: Dividend tensor
        B: Divisor tensor
        fmod: Whether the operator should use floor (0) or truncation (1) to calculate the quotient.
        """
    @overload
    def __call__(self, /, *operands: *_Open, fmod: Int = ...) -> Call: ...

class _Mul(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Performs element-wise binary multiplication (with Numpy-style broadcasting support).

        A: First operand.
        B: Second operand.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Multinomial(Op):
    @overload
    def __call__(
        self, input: Operand, /, *, dtype: TypeCode = ..., sample_size: Int = ..., seed: Float = ...,
    ) -> Call:
        """Generate a tensor of samples from a multinomial distribution according to the probabilities of each of ...

        input: Input tensor with shape [batch_size, class_size], where class_size is the number of all possible ...
        dtype: (Optional) The data type for the elements of the output tensor, if not specified, we will use int32.
        sample_size: Number of times to sample.
        seed: (Optional) Seed to the random generator, if not specified we will auto generate one.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, dtype: TypeCode = ..., sample_size: Int = ..., seed: Float = ...,
    ) -> Call: ...

class _Neg(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Neg takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where each element ...

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _NegativeLogLikelihoodLoss(Op):
    @overload
    def __call__(
        self, input: Operand, target: Operand, weight: Operand | None = ..., /, *, ignore_index: Int = ...,
        reduction: Text = ...,
    ) -> Call:
        """A NegativeLogLikelihoodLoss operator computes (weighted) negative log likelihood loss.

        input: Input tensor of shape (N, C) or (N, C, d1, d2, ..., dk).
        target: Target tensor of shape (N) or (N, d1, d2, ..., dk).
        weight: Optional rescaling weight tensor.
        ignore_index: Specifies a target value that is ignored and does not contribute to the input gradient.
        reduction: Type of reduction to apply to loss: none, sum, mean (default).
        """
    @overload
    def __call__(self, /, *operands: *_Open, ignore_index: Int = ..., reduction: Text = ...) -> Call: ...

class _NonMaxSuppression(Op):
    @overload
    def __call__(
        self, boxes: Operand, scores: Operand, max_output_boxes_per_class: Operand | None = ...,
        iou_threshold: Operand | None = ..., score_threshold: Operand | None = ..., /, *, center_point_box: Int = ...,
    ) -> Call:
        """Filter out boxes that have high intersection-over-union (IOU) overlap with previously selected boxes.

        boxes: An input tensor with shape [num_batches, spatial_dimension, 4].
        scores: An input tensor with shape [num_batches, num_classes, spatial_dimension]
        max_output_boxes_per_class: Integer representing the maximum number of boxes to be selected per batch per class.
        iou_threshold: Float representing the threshold for deciding whether boxes overlap too much with respect to IOU.
        score_threshold: Float representing the threshold for deciding when to remove boxes based on score.
        center_point_box: Integer indicate the format of the box data.
        """
    @overload
    def __call__(self, /, *operands: *_Open, center_point_box: Int = ...) -> Call: ...

class _NonZero(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Returns the indices of the elements that are non-zero (in row-major order - by dimension).

        X: input
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Not(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Returns the negation of the input tensor element-wise.

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _OneHot(Op):
    @overload
    def __call__(self, indices: Operand, depth: Operand, values: Operand, /, *, axis: Int = ...) -> Call:
        """Produces a one-hot tensor based on inputs.

        indices: Input tensor containing indices.
        depth: Scalar or Rank 1 tensor containing exactly one element, specifying the number of classes in one-hot ...
        values: Rank 1 tensor containing exactly two elements, in the format [off_value, on_value], where 'on_value' ...
        axis: (Optional) Axis along which one-hot representation in added.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _Optional(Op):
    @overload
    def __call__(self, input: Operand | None = ..., /, *, type: Other = ...) -> Call:
        """Constructs an optional-type value containing either an empty optional of a certain type specified by ...

        input: The input element.
        type: Type of the element in the optional output
        """
    @overload
    def __call__(self, /, *operands: *_Open, type: Other = ...) -> Call: ...

class _OptionalGetElement(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """If the input is a tensor or sequence type, it returns the input.

        input: The optional input.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _OptionalHasElement(Op):
    @overload
    def __call__(self, input: Operand | None = ..., /) -> Call:
        """Returns true if (1) the input is an optional-type and contains an element, or, (2) the input is a ...

        input: The optional input.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Or(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulted from performing the `or` logical operation elementwise on the input ...

        A: First input operand for the logical operator.
        B: Second input operand for the logical operator.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _PRelu(Op):
    @overload
    def __call__(self, X: Operand, slope: Operand, /) -> Call:
        """PRelu takes input data (Tensor<T>) and slope tensor as input, and produces one output data (Tensor<T>) ...

        X: Input tensor
        slope: Slope tensor.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Pack(Op):
    @overload
    def __call__(
        self, X: Operand, /, *, axis: Int = ..., bits: Int = ..., group_size: Int = ..., output_type: Int = ...,
        radix: Int = ...,
    ) -> Call:
        """Packs UINT8 codes into UINT8 (default) or UINT32 words along `axis` (default -1).

        X: UINT8 tensor of rank at least 1, with codes below the selected radix.
        axis: Axis along which independent sequences are packed.
        bits: Number of bits per unsigned code.
        group_size: Codes per group.
        output_type: Packed storage type: TensorProto UINT8 (2) or UINT32 (12).
        radix: Base of grouped codes, in [2, 256].
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axis: Int = ..., bits: Int = ..., group_size: Int = ..., output_type: Int = ...,
        radix: Int = ...,
    ) -> Call: ...

class _Pad(Op):
    @overload
    def __call__(
        self, data: Operand, pads_: Operand | None = ..., constant_value: Operand | None = ...,
        axes: Operand | None = ..., /, *, mode: Text = ..., pads: Operand | None = ..., value: Operand | None = ...,
    ) -> Call:
        """Given a tensor containing the data to be padded (`data`), a tensor containing the number of start and ...

        data: Input tensor.
        pads_: Tensor of integers indicating the number of padding elements to add or remove (if negative) at the ...
        constant_value: (Optional) A scalar value to be used if the mode chosen is `constant` (by default it is 0, ...
        axes: 1-D tensor of axes that `pads` apply to.
        mode: Supported modes: `constant`(default), `reflect`, `edge`, `wrap`
        pads: Stands for operand 1, in every opset.
        value: Stands for operand 2, in every opset.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, mode: Text = ..., pads: Operand | None = ..., value: Operand | None = ...,
    ) -> Call: ...

class _Pow(Op):
    @overload
    def __call__(self, X: Operand, Y: Operand, /) -> Call:
        """Pow takes input data (Tensor<T>) and exponent Tensor, and produces one output data (Tensor<T>) where ...

        X: First operand, base of the exponent.
        Y: Second operand, power of the exponent.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _QLinearConv(Op):
    @overload
    def __call__(
        self, x: Operand, x_scale: Operand, x_zero_point: Operand, w: Operand, w_scale: Operand, w_zero_point: Operand,
        y_scale: Operand, y_zero_point: Operand, B: Operand | None = ..., /, *, auto_pad: Text = ...,
        dilations: Ints = ..., group: Int = ..., kernel_shape: Ints = ..., pads: Ints = ..., strides: Ints = ...,
    ) -> Call:
        """The convolution operator consumes a quantized input tensor, its scale and zero point, a quantized ...

        x: Input data tensor from previous layer; has size (N x C x H x W), where N is the batch size, C is the ...
        x_scale: Scale tensor for input 'x'.
        x_zero_point: Zero point tensor for input 'x'.
        w: The weight tensor that will be used in the convolutions; has size (M x C/group x kH x kW), where C is the ...
        w_scale: Scale tensor for input 'w'.
        w_zero_point: Zero point tensor for input 'w'.
        y_scale: Scale tensor for output 'y'.
        y_zero_point: Zero point tensor for output 'y'.
        B: Optional 1D bias to be added to the convolution, has size of M.
        auto_pad: auto_pad must be either NOTSET, SAME_UPPER, SAME_LOWER or VALID.
        dilations: dilation value along each spatial axis of the filter.
        group: number of groups input channels and output channels are divided into. default is 1.
        kernel_shape: The shape of the convolution kernel.
        pads: Padding for the beginning and ending along each spatial axis, it can take any value greater than or ...
        strides: Stride along each spatial axis.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, auto_pad: Text = ..., dilations: Ints = ..., group: Int = ...,
        kernel_shape: Ints = ..., pads: Ints = ..., strides: Ints = ...,
    ) -> Call: ...

class _QLinearMatMul(Op):
    @overload
    def __call__(
        self, a: Operand, a_scale: Operand, a_zero_point: Operand, b: Operand, b_scale: Operand, b_zero_point: Operand,
        y_scale: Operand, y_zero_point: Operand, /,
    ) -> Call:
        """Matrix product that behaves like numpy.matmul.

        a: N-dimensional quantized matrix a
        a_scale: scale of quantized input a
        a_zero_point: zero point of quantized input a
        b: N-dimensional quantized matrix b
        b_scale: scale of quantized input b
        b_zero_point: zero point of quantized input b
        y_scale: scale of quantized output y
        y_zero_point: zero point of quantized output y
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _QuantizeLinear(Op):
    @overload
    def __call__(
        self, x: Operand, y_scale: Operand, y_zero_point: Operand | None = ..., /, *, axis: Int = ...,
        block_size: Int = ..., output_dtype: TypeCode = ..., precision: TypeCode = ..., saturate: Int = ...,
    ) -> Call:
        """The linear quantization operator consumes a high-precision tensor, a scale, and a zero point to ...

        x: N-D full precision Input tensor to be quantized.
        y_scale: Scale for doing quantization to get `y`.
        y_zero_point: Zero point for doing quantization to get `y`.
        axis: (Optional) The axis of the dequantizing dimension of the input tensor.
        block_size: (Optional) The size of the quantization block (number of times every scale is replicated).
        output_dtype: (Optional) The output data type.
        precision: (Optional) The precision of the division operation between `x` and `y_scale`.
        saturate: The parameter defines how the conversion behaves if an input value is out of range of the ...
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axis: Int = ..., block_size: Int = ..., output_dtype: TypeCode = ...,
        precision: TypeCode = ..., saturate: Int = ...,
    ) -> Call: ...

class _RMSNormalization(Op):
    @overload
    def __call__(
        self, X: Operand, scale: Operand, /, *, axis: Int = ..., epsilon: Float = ..., stash_type: TypeCode = ...,
    ) -> Call:
        """This is RMS normalization defined in ONNX as function as described in the paper ...

        X: The input tensor to be normalized.
        scale: Scale tensor.
        axis: The first normalization dimension.
        epsilon: The epsilon value to use to avoid division by zero.
        stash_type: The floating-point precision used in stage one of the computation.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axis: Int = ..., epsilon: Float = ..., stash_type: TypeCode = ...,
    ) -> Call: ...

class _RNN(Op):
    @overload
    def __call__(
        self, X: Operand, W: Operand, R: Operand, B: Operand | None = ..., sequence_lens: Operand | None = ...,
        initial_h: Operand | None = ..., /, *, activation_alpha: Floats = ..., activation_beta: Floats = ...,
        activations: Texts = ..., clip: Float = ..., direction: Text = ..., hidden_size: Int = ..., layout: Int = ...,
    ) -> Call:
        """Computes an one-layer simple RNN.

        X: The input sequences packed (and potentially padded) into one 3-D tensor with the shape of `[seq_length, ...
        W: The weight tensor for input gate.
        R: The recurrence weight tensor.
        B: The bias tensor for input gate.
        sequence_lens: Optional tensor specifying lengths of the sequences in a batch.
        initial_h: Optional initial value of the hidden.
        activation_alpha: Optional scaling values used by some activation functions.
        activation_beta: Optional scaling values used by some activation functions.
        activations: One (or two if bidirectional) activation function for input gate.
        clip: Cell clip threshold.
        direction: Specify if the RNN is forward, reverse, or bidirectional.
        hidden_size: Number of neurons in the hidden layer
        layout: The shape format of inputs X, initial_h and outputs Y, Y_h.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, activation_alpha: Floats = ..., activation_beta: Floats = ...,
        activations: Texts = ..., clip: Float = ..., direction: Text = ..., hidden_size: Int = ..., layout: Int = ...,
    ) -> Call: ...

class _RandomNormal(Op):
    @overload
    def __call__(
        self, /, *, dtype: TypeCode = ..., mean: Float = ..., scale: Float = ..., seed: Float = ..., shape: Ints = ...,
    ) -> Call:
        """Generate a tensor with random values drawn from a normal distribution.

        dtype: The data type for the elements of the output tensor.
        mean: The mean of the normal distribution.
        scale: The standard deviation of the normal distribution.
        seed: (Optional) Seed to the random generator, if not specified we will auto generate one.
        shape: The shape of the output tensor.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, dtype: TypeCode = ..., mean: Float = ..., scale: Float = ..., seed: Float = ...,
        shape: Ints = ...,
    ) -> Call: ...

class _RandomNormalLike(Op):
    @overload
    def __call__(
        self, input: Operand, /, *, dtype: TypeCode = ..., mean: Float = ..., scale: Float = ..., seed: Float = ...,
    ) -> Call:
        """Generate a tensor with random values drawn from a normal distribution.

        input: Input tensor to copy shape and optionally type information from.
        dtype: (Optional) The data type for the elements of the output tensor, if not specified, we will use the ...
        mean: The mean of the normal distribution.
        scale: The standard deviation of the normal distribution.
        seed: (Optional) Seed to the random generator, if not specified we will auto generate one.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, dtype: TypeCode = ..., mean: Float = ..., scale: Float = ..., seed: Float = ...,
    ) -> Call: ...

class _RandomUniform(Op):
    @overload
    def __call__(
        self, /, *, dtype: TypeCode = ..., high: Float = ..., low: Float = ..., seed: Float = ..., shape: Ints = ...,
    ) -> Call:
        """Generate a tensor with random values drawn from a uniform distribution.

        dtype: The data type for the elements of the output tensor.
        high: Upper boundary of the output values.
        low: Lower boundary of the output values.
        seed: (Optional) Seed to the random generator, if not specified we will auto generate one.
        shape: The shape of the output tensor.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, dtype: TypeCode = ..., high: Float = ..., low: Float = ..., seed: Float = ...,
        shape: Ints = ...,
    ) -> Call: ...

class _RandomUniformLike(Op):
    @overload
    def __call__(
        self, input: Operand, /, *, dtype: TypeCode = ..., high: Float = ..., low: Float = ..., seed: Float = ...,
    ) -> Call:
        """Generate a tensor with random values drawn from a uniform distribution.

        input: Input tensor to copy shape and optionally type information from.
        dtype: (Optional) The data type for the elements of the output tensor, if not specified, we will use the ...
        high: Upper boundary of the output values.
        low: Lower boundary of the output values.
        seed: (Optional) Seed to the random generator, if not specified we will auto generate one.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, dtype: TypeCode = ..., high: Float = ..., low: Float = ..., seed: Float = ...,
    ) -> Call: ...

class _Range(Op):
    @overload
    def __call__(self, start: Operand, limit: Operand, delta: Operand, /, *, stash_type: TypeCode = ...) -> Call:
        """Generate a tensor containing a sequence of numbers that begin at `start` and extends by increments of ...

        start: Scalar.
        limit: Scalar.
        delta: Scalar.
        stash_type: The data type used for intermediate computation when T is float16 or bfloat16.
        """
    @overload
    def __call__(self, /, *operands: *_Open, stash_type: TypeCode = ...) -> Call: ...

class _Reciprocal(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Reciprocal takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the ...

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _ReduceL1(Op):
    @overload
    def __call__(
        self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ..., keepdims: Int = ...,
        noop_with_empty_axes: Int = ...,
    ) -> Call:
        """Computes the L1 norm of the input tensor's elements along the provided axes.

        data: An input tensor.
        axes_: Optional input list of integers, along which to reduce.
        axes: Stands for operand 1, in every opset.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        noop_with_empty_axes: Defines behavior when axes is not provided or is empty.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axes: Operand | None = ..., keepdims: Int = ..., noop_with_empty_axes: Int = ...,
    ) -> Call: ...

class _ReduceL2(Op):
    @overload
    def __call__(
        self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ..., keepdims: Int = ...,
        noop_with_empty_axes: Int = ...,
    ) -> Call:
        """Computes the L2 norm of the input tensor's elements along the provided axes.

        data: An input tensor.
        axes_: Optional input list of integers, along which to reduce.
        axes: Stands for operand 1, in every opset.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        noop_with_empty_axes: Defines behavior when axes is not provided or is empty.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axes: Operand | None = ..., keepdims: Int = ..., noop_with_empty_axes: Int = ...,
    ) -> Call: ...

class _ReduceLogSum(Op):
    @overload
    def __call__(
        self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ..., keepdims: Int = ...,
        noop_with_empty_axes: Int = ...,
    ) -> Call:
        """Computes the log sum of the input tensor's elements along the provided axes.

        data: An input tensor.
        axes_: Optional input list of integers, along which to reduce.
        axes: Stands for operand 1, in every opset.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        noop_with_empty_axes: Defines behavior when axes is not provided or is empty.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axes: Operand | None = ..., keepdims: Int = ..., noop_with_empty_axes: Int = ...,
    ) -> Call: ...

class _ReduceLogSumExp(Op):
    @overload
    def __call__(
        self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ..., keepdims: Int = ...,
        noop_with_empty_axes: Int = ...,
    ) -> Call:
        """Computes the log sum exponent of the input tensor's elements along the provided axes.

        data: An input tensor.
        axes_: Optional input list of integers, along which to reduce.
        axes: Stands for operand 1, in every opset.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        noop_with_empty_axes: Defines behavior when axes is not provided or is empty.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axes: Operand | None = ..., keepdims: Int = ..., noop_with_empty_axes: Int = ...,
    ) -> Call: ...

class _ReduceMax(Op):
    @overload
    def __call__(
        self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ..., keepdims: Int = ...,
        noop_with_empty_axes: Int = ...,
    ) -> Call:
        """Computes the max of the input tensor's elements along the provided axes.

        data: An input tensor.
        axes_: Optional input list of integers, along which to reduce.
        axes: Stands for operand 1, in every opset.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        noop_with_empty_axes: Defines behavior when axes is not provided or is empty.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axes: Operand | None = ..., keepdims: Int = ..., noop_with_empty_axes: Int = ...,
    ) -> Call: ...

class _ReduceMean(Op):
    @overload
    def __call__(
        self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ..., keepdims: Int = ...,
        noop_with_empty_axes: Int = ...,
    ) -> Call:
        """Computes the mean of the input tensor's elements along the provided axes.

        data: An input tensor.
        axes_: Optional input list of integers, along which to reduce.
        axes: Stands for operand 1, in every opset.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        noop_with_empty_axes: Defines behavior when axes is not provided or is empty.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axes: Operand | None = ..., keepdims: Int = ..., noop_with_empty_axes: Int = ...,
    ) -> Call: ...

class _ReduceMin(Op):
    @overload
    def __call__(
        self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ..., keepdims: Int = ...,
        noop_with_empty_axes: Int = ...,
    ) -> Call:
        """Computes the min of the input tensor's elements along the provided axes.

        data: An input tensor.
        axes_: Optional input list of integers, along which to reduce.
        axes: Stands for operand 1, in every opset.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        noop_with_empty_axes: Defines behavior when axes is not provided or is empty.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axes: Operand | None = ..., keepdims: Int = ..., noop_with_empty_axes: Int = ...,
    ) -> Call: ...

class _ReduceProd(Op):
    @overload
    def __call__(
        self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ..., keepdims: Int = ...,
        noop_with_empty_axes: Int = ...,
    ) -> Call:
        """Computes the product of the input tensor's elements along the provided axes.

        data: An input tensor.
        axes_: Optional input list of integers, along which to reduce.
        axes: Stands for operand 1, in every opset.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        noop_with_empty_axes: Defines behavior when axes is not provided or is empty.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axes: Operand | None = ..., keepdims: Int = ..., noop_with_empty_axes: Int = ...,
    ) -> Call: ...

class _ReduceSum(Op):
    @overload
    def __call__(
        self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ..., keepdims: Int = ...,
        noop_with_empty_axes: Int = ...,
    ) -> Call:
        """Computes the sum of the input tensor's elements along the provided axes.

        data: An input tensor.
        axes_: Optional input list of integers, along which to reduce.
        axes: Stands for operand 1, in every opset.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        noop_with_empty_axes: Defines behavior when axes is not provided or is empty.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axes: Operand | None = ..., keepdims: Int = ..., noop_with_empty_axes: Int = ...,
    ) -> Call: ...

class _ReduceSumSquare(Op):
    @overload
    def __call__(
        self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ..., keepdims: Int = ...,
        noop_with_empty_axes: Int = ...,
    ) -> Call:
        """Computes the sum square of the input tensor's elements along the provided axes.

        data: An input tensor.
        axes_: Optional input list of integers, along which to reduce.
        axes: Stands for operand 1, in every opset.
        keepdims: Keep the reduced dimension or not, default 1 means keep reduced dimension.
        noop_with_empty_axes: Defines behavior when axes is not provided or is empty.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axes: Operand | None = ..., keepdims: Int = ..., noop_with_empty_axes: Int = ...,
    ) -> Call: ...

class _RegexFullMatch(Op):
    @overload
    def __call__(self, X: Operand, /, *, pattern: Text = ...) -> Call:
        """RegexFullMatch performs a full regex match on each element of the input tensor.

        X: Tensor with strings to match on.
        pattern: Regex pattern to match on.
        """
    @overload
    def __call__(self, /, *operands: *_Open, pattern: Text = ...) -> Call: ...

class _Relu(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Relu takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the rectified ...

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Reshape(Op):
    @overload
    def __call__(self, data: Operand, shape: Operand, /, *, allowzero: Int = ...) -> Call:
        """Reshape the input tensor similar to numpy.reshape.

        data: An input tensor.
        shape: Specified shape for output.
        allowzero: (Optional) By default, when any value in the 'shape' input is equal to zero the corresponding ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, allowzero: Int = ...) -> Call: ...

class _Resize(Op):
    @overload
    def __call__(
        self, X: Operand, roi: Operand | None = ..., scales: Operand | None = ..., sizes: Operand | None = ..., /, *,
        antialias: Int = ..., axes: Ints = ..., coordinate_transformation_mode: Text = ..., cubic_coeff_a: Float = ...,
        exclude_outside: Int = ..., extrapolation_value: Float = ..., keep_aspect_ratio_policy: Text = ...,
        mode: Text = ..., nearest_mode: Text = ...,
    ) -> Call:
        """Resize the input tensor.

        X: N-D tensor
        roi: 1-D tensor given as [start1, ..., startN, end1, ..., endN], where N is the rank of X or the length of ...
        scales: The scale array along each dimension.
        sizes: Target size of the output tensor.
        antialias: If set to 1, 'linear' and 'cubic' interpolation modes will use an antialiasing filter when ...
        axes: If provided, it specifies a subset of axes that 'roi', 'scales' and 'sizes' refer to.
        coordinate_transformation_mode: This attribute describes how to transform the coordinate in the resized ...
        cubic_coeff_a: The coefficient 'a' used in cubic interpolation.
        exclude_outside: If set to 1, the weight of sampling locations outside the tensor will be set to 0 and the ...
        extrapolation_value: When coordinate_transformation_mode is 'tf_crop_and_resize' and x_original is outside ...
        keep_aspect_ratio_policy: This attribute describes how to interpret the `sizes` input with regard to keeping ...
        mode: Three interpolation modes: 'nearest' (default), 'linear' and 'cubic'.
        nearest_mode: Four modes: 'round_prefer_floor' (default, as known as round half down), 'round_prefer_ceil' ...
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, antialias: Int = ..., axes: Ints = ..., coordinate_transformation_mode: Text = ...,
        cubic_coeff_a: Float = ..., exclude_outside: Int = ..., extrapolation_value: Float = ...,
        keep_aspect_ratio_policy: Text = ..., mode: Text = ..., nearest_mode: Text = ...,
    ) -> Call: ...

class _ReverseSequence(Op):
    @overload
    def __call__(
        self, input: Operand, sequence_lens: Operand, /, *, batch_axis: Int = ..., time_axis: Int = ...,
    ) -> Call:
        """Reverse batch of sequences having different lengths specified by `sequence_lens`.

        input: Tensor of rank r >= 2.
        sequence_lens: Tensor specifying lengths of the sequences in a batch.
        batch_axis: (Optional) Specify which axis is batch axis.
        time_axis: (Optional) Specify which axis is time axis.
        """
    @overload
    def __call__(self, /, *operands: *_Open, batch_axis: Int = ..., time_axis: Int = ...) -> Call: ...

class _RoiAlign(Op):
    @overload
    def __call__(
        self, X: Operand, rois: Operand, batch_indices: Operand, /, *, coordinate_transformation_mode: Text = ...,
        mode: Text = ..., output_height: Int = ..., output_width: Int = ..., sampling_ratio: Int = ...,
        spatial_scale: Float = ...,
    ) -> Call:
        """Region of Interest (RoI) align operation described in the Mask R-CNN paper.

        X: Input data tensor from the previous operator; 4-D feature map of shape (N, C, H, W), where N is the batch ...
        rois: RoIs (Regions of Interest) to pool over; rois is 2-D input of shape (num_rois, 4) given as [[x1, y1, ...
        batch_indices: 1-D tensor of shape (num_rois,) with each element denoting the index of the corresponding ...
        coordinate_transformation_mode: Allowed values are 'half_pixel' and 'output_half_pixel'.
        mode: The pooling method.
        output_height: default 1; Pooled output Y's height.
        output_width: default 1; Pooled output Y's width.
        sampling_ratio: Number of sampling points in the interpolation grid used to compute the output value of each ...
        spatial_scale: Multiplicative spatial scale factor to translate ROI coordinates from their input spatial ...
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, coordinate_transformation_mode: Text = ..., mode: Text = ...,
        output_height: Int = ..., output_width: Int = ..., sampling_ratio: Int = ..., spatial_scale: Float = ...,
    ) -> Call: ...

class _RotaryEmbedding(Op):
    @overload
    def __call__(
        self, X: Operand, cos_cache: Operand, sin_cache: Operand, position_ids: Operand | None = ..., /, *,
        interleaved: Int = ..., num_heads: Int = ..., rotary_embedding_dim: Int = ...,
    ) -> Call:
        """RotaryEmbedding is the implementation of rotary positional embeddings (RoPE) based on the paper ...

        X: The input tensor representing the token embeddings. 4D tensor with shape `(batch_size, num_heads, ...
        cos_cache: The cosine values for the rotation. 2D tensor with shape `(max_position_id_plus_1, head_size / ...
        sin_cache: The sine values for the rotation. 2D tensor with shape `(max_position_id_plus_1, head_size / 2)` ...
        position_ids: The position indices for the tokens. 2D tensor with shape `(batch_size, sequence_length)`
        interleaved: Rotate using interleaved pattern.
        num_heads: Number of attention heads.
        rotary_embedding_dim: Rotary embedding dimension used to apply partial rotary embeddings.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, interleaved: Int = ..., num_heads: Int = ..., rotary_embedding_dim: Int = ...,
    ) -> Call: ...

class _Round(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Round takes one input Tensor and rounds the values, element-wise, meaning it finds the nearest integer ...

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _STFT(Op):
    @overload
    def __call__(
        self, signal: Operand, frame_step: Operand, window: Operand | None = ..., frame_length: Operand | None = ..., /,
        *, onesided: Int = ...,
    ) -> Call:
        """Computes the Short-time Fourier Transform of the signal.

        signal: Input tensor representing a real or complex valued signal.
        frame_step: A scalar representing the number of samples to step between successive DFTs.
        window: An optional 1-D tensor representing the window function to be applied to each frame of the signal ...
        frame_length: An optional scalar representing the length of each frame (i.e., the DFT size).
        onesided: If onesided is 1, only values for w in [0, 1, 2, ..., floor(n_fft/2) + 1] are returned because the ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, onesided: Int = ...) -> Call: ...

class _Scan(Op):
    @overload
    def __call__(
        self, initial_state_and_scan_inputs: Operand, /, *more: Operand, body: Body = ..., directions: Ints = ...,
        num_scan_inputs: Int = ..., scan_input_axes: Ints = ..., scan_input_directions: Ints = ...,
        scan_output_axes: Ints = ..., scan_output_directions: Ints = ...,
    ) -> Call:
        """Scan can be used to iterate over one or more scan_input tensors, constructing zero or more scan_output ...

        initial_state_and_scan_inputs: Initial values of the loop's N state variables followed by M scan_inputs
        body: The graph run each iteration.
        directions: An optional list of M flags.
        num_scan_inputs: An attribute specifying the number of scan_inputs M.
        scan_input_axes: An optional list of M flags.
        scan_input_directions: An optional list of M flags.
        scan_output_axes: An optional list of K flags.
        scan_output_directions: An optional list of K flags, one for each scan_output.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, body: Body = ..., directions: Ints = ..., num_scan_inputs: Int = ...,
        scan_input_axes: Ints = ..., scan_input_directions: Ints = ..., scan_output_axes: Ints = ...,
        scan_output_directions: Ints = ...,
    ) -> Call: ...

class _Scatter(Op):
    @overload
    def __call__(self, data: Operand, indices: Operand, updates: Operand, /, *, axis: Int = ...) -> Call:
        """This operator is deprecated.

        data: Tensor of rank r >= 1.
        indices: Tensor of int32/int64 indices, of r >= 1 (same rank as input).
        updates: Tensor of rank r >=1 (same rank and shape as indices)
        axis: Which axis to scatter on.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _ScatterElements(Op):
    @overload
    def __call__(
        self, data: Operand, indices: Operand, updates: Operand, /, *, axis: Int = ..., reduction: Text = ...,
    ) -> Call:
        """ScatterElements takes three inputs `data`, `indices`, and `updates` of the same rank r >= 1.

        data: Tensor of rank r >= 1.
        indices: Tensor of int32/int64 indices, of r >= 1 (same rank as input).
        updates: Tensor of rank r >=1 (same rank and shape as indices)
        axis: Which axis to scatter on.
        reduction: Type of reduction to apply: none (default), add, mul, max, min, mean.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ..., reduction: Text = ...) -> Call: ...

class _ScatterND(Op):
    @overload
    def __call__(self, data: Operand, indices: Operand, updates: Operand, /, *, reduction: Text = ...) -> Call:
        """ScatterND takes `data` of rank r >= 1, `indices` of rank q >= 1, and `updates` of rank q + r - k - 1, ...

        data: Tensor of rank r >= 1.
        indices: Tensor of rank q >= 1.
        updates: Tensor of rank q + r - indices_shape[-1] - 1.
        reduction: Type of reduction to apply: none (default), add, mul, max, min, mean.
        """
    @overload
    def __call__(self, /, *operands: *_Open, reduction: Text = ...) -> Call: ...

class _Selu(Op):
    @overload
    def __call__(self, X: Operand, /, *, alpha: Float = ..., gamma: Float = ...) -> Call:
        """Selu takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the scaled ...

        X: Input tensor
        alpha: Coefficient of SELU default to 1.67326319217681884765625 (i.e., float32 approximation of ...
        gamma: Coefficient of SELU default to 1.05070102214813232421875 (i.e., float32 approximation of ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, alpha: Float = ..., gamma: Float = ...) -> Call: ...

class _SequenceAt(Op):
    @overload
    def __call__(self, input_sequence: Operand, position: Operand, /) -> Call:
        """Outputs a tensor copy from the tensor at 'position' in 'input_sequence'.

        input_sequence: Input sequence.
        position: Position of the tensor in the sequence.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _SequenceConstruct(Op):
    @overload
    def __call__(self, inputs: Operand, /, *more: Operand) -> Call:
        """Construct a tensor sequence containing 'inputs' tensors.

        inputs: Tensors.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _SequenceEmpty(Op):
    @overload
    def __call__(self, /, *, dtype: TypeCode = ...) -> Call:
        """Construct an empty tensor sequence, with given data type.

        dtype: (Optional) The data type of the tensors in the output sequence.
        """
    @overload
    def __call__(self, /, *operands: *_Open, dtype: TypeCode = ...) -> Call: ...

class _SequenceErase(Op):
    @overload
    def __call__(self, input_sequence: Operand, position: Operand | None = ..., /) -> Call:
        """Outputs a tensor sequence that removes the tensor at 'position' from 'input_sequence'.

        input_sequence: Input sequence.
        position: Position of the tensor in the sequence.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _SequenceInsert(Op):
    @overload
    def __call__(self, input_sequence: Operand, tensor: Operand, position: Operand | None = ..., /) -> Call:
        """Outputs a tensor sequence that inserts 'tensor' into 'input_sequence' at 'position'.

        input_sequence: Input sequence.
        tensor: Input tensor to be inserted into the input sequence.
        position: Position in the sequence where the new tensor is inserted.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _SequenceLength(Op):
    @overload
    def __call__(self, input_sequence: Operand, /) -> Call:
        """Produces a scalar(tensor of empty shape) containing the number of tensors in 'input_sequence'.

        input_sequence: Input sequence.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _SequenceMap(Op):
    @overload
    def __call__(self, input_sequence: Operand, /, *additional_inputs: Operand, body: Body = ...) -> Call:
        """Applies a sub-graph to each sample in the input sequence(s).

        input_sequence: Input sequence.
        additional_inputs: Additional inputs to the graph
        body: The graph to be run for each sample in the sequence(s).
        """
    @overload
    def __call__(self, /, *operands: *_Open, body: Body = ...) -> Call: ...

class _Shape(Op):
    @overload
    def __call__(self, data: Operand, /, *, end: Int = ..., start: Int = ...) -> Call:
        """Takes a tensor as input and outputs an 1D int64 tensor containing the shape of the input tensor.

        data: An input tensor.
        end: (Optional) Ending axis for slicing the shape.
        start: (Optional) Starting axis for slicing the shape.
        """
    @overload
    def __call__(self, /, *operands: *_Open, end: Int = ..., start: Int = ...) -> Call: ...

class _Shrink(Op):
    @overload
    def __call__(self, input: Operand, /, *, bias: Float = ..., lambd: Float = ...) -> Call:
        """Shrink takes one input data (Tensor<numeric>) and produces one Tensor output, having same datatype and ...

        input: The input data as Tensor.
        bias: The bias value added to output.
        lambd: The lambd value for the Shrink formulation.
        """
    @overload
    def __call__(self, /, *operands: *_Open, bias: Float = ..., lambd: Float = ...) -> Call: ...

class _Sigmoid(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Sigmoid takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the sigmoid ...

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Sign(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculate the sign of the given input tensor element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Sin(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the sine of the given input tensor, element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Sinh(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the hyperbolic sine of the given input tensor element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Size(Op):
    @overload
    def __call__(self, data: Operand, /) -> Call:
        """Takes a tensor as input and outputs a int64 scalar that equals to the total number of elements of the ...

        data: An input tensor.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Slice(Op):
    @overload
    def __call__(
        self, data: Operand, starts_: Operand | None = ..., ends_: Operand | None = ..., axes_: Operand | None = ...,
        steps: Operand | None = ..., /, *, axes: Operand | None = ..., ends: Operand | None = ...,
        starts: Operand | None = ...,
    ) -> Call:
        """Produces a slice of the input tensor along multiple axes.

        data: Tensor of data to extract slices from.
        starts_: 1-D tensor of starting indices of corresponding axis in `axes`
        ends_: 1-D tensor of ending indices (exclusive) of corresponding axis in `axes`
        axes_: 1-D tensor of axes that `starts` and `ends` apply to.
        steps: 1-D tensor of slice step of corresponding axis in `axes`.
        axes: Stands for operand 3, in every opset.
        ends: Stands for operand 2, in every opset.
        starts: Stands for operand 1, in every opset.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axes: Operand | None = ..., ends: Operand | None = ...,
        starts: Operand | None = ...,
    ) -> Call: ...

class _Softmax(Op):
    @overload
    def __call__(self, input: Operand, /, *, axis: Int = ...) -> Call:
        """The operator computes the normalized exponential values for the given input:

        input: The input tensor of rank >= axis.
        axis: Describes the dimension Softmax will be performed on.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _SoftmaxCrossEntropyLoss(Op):
    @overload
    def __call__(
        self, scores: Operand, labels: Operand, weights: Operand | None = ..., /, *, ignore_index: Int = ...,
        reduction: Text = ...,
    ) -> Call:
        """Loss function that measures the softmax cross entropy between 'scores' and 'labels'.

        scores: The predicted outputs with shape [batch_size, class_size], or [batch_size, class_size, D1, D2 , ..., ...
        labels: The ground truth output tensor, with shape [batch_size], or [batch_size, D1, D2, ..., Dk], where K ...
        weights: A manual rescaling weight given to each class.
        ignore_index: Specifies a target value that is ignored and does not contribute to the input gradient.
        reduction: Type of reduction to apply to loss: none, sum, mean(default).
        """
    @overload
    def __call__(self, /, *operands: *_Open, ignore_index: Int = ..., reduction: Text = ...) -> Call: ...

class _Softplus(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Softplus takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the softplus ...

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Softsign(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the softsign (x/(1+|x|)) of the given input tensor element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _SpaceToDepth(Op):
    @overload
    def __call__(self, input: Operand, /, *, blocksize: Int = ..., mode: Text = ...) -> Call:
        """SpaceToDepth rearranges blocks of spatial data into depth.

        input: Input tensor of [N,C,H,W], where N is the batch axis, C is the channel or depth, H is the height and ...
        blocksize: Blocks of [blocksize, blocksize] are moved.
        mode: DCR (default) for depth-column-row order re-arrangement.
        """
    @overload
    def __call__(self, /, *operands: *_Open, blocksize: Int = ..., mode: Text = ...) -> Call: ...

class _Split(Op):
    @overload
    def __call__(
        self, input: Operand, split_: Operand | None = ..., /, *, axis: Int = ..., num_outputs: Int = ...,
        split: Operand | None = ...,
    ) -> Call:
        """Split a tensor into a list of tensors, along the specified 'axis'.

        input: The tensor to split
        split_: Optional length of each output.
        axis: Which axis to split on.
        num_outputs: Number of outputs to split parts of the tensor into.
        split: Stands for operand 1, in every opset.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axis: Int = ..., num_outputs: Int = ..., split: Operand | None = ...,
    ) -> Call: ...

class _SplitToSequence(Op):
    @overload
    def __call__(
        self, input: Operand, split: Operand | None = ..., /, *, axis: Int = ..., keepdims: Int = ...,
    ) -> Call:
        """Split a tensor into a sequence of tensors, along the specified 'axis'.

        input: The tensor to split
        split: Length of each output.
        axis: Which axis to split on.
        keepdims: Keep the split dimension or not.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ..., keepdims: Int = ...) -> Call: ...

class _Sqrt(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Square root takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the square ...

        X: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Squeeze(Op):
    @overload
    def __call__(self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ...) -> Call:
        """Remove single-dimensional entries from the shape of a tensor.

        data: Tensors with at least max(dims) dimensions.
        axes_: 1D tensor of integers indicating the dimensions to squeeze.
        axes: Stands for operand 1, in every opset.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axes: Operand | None = ...) -> Call: ...

class _StringConcat(Op):
    @overload
    def __call__(self, X: Operand, Y: Operand, /) -> Call:
        """StringConcat concatenates string tensors elementwise (with NumPy-style broadcasting support)

        X: Tensor to prepend in concatenation
        Y: Tensor to append in concatenation
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _StringNormalizer(Op):
    @overload
    def __call__(
        self, X: Operand, /, *, case_change_action: Text = ..., is_case_sensitive: Int = ..., locale: Text = ...,
        stopwords: Texts = ...,
    ) -> Call:
        """StringNormalization performs string operations for basic cleaning.

        X: UTF-8 strings to normalize
        case_change_action: string enum that cases output to be lowercased/uppercases/unchanged.
        is_case_sensitive: Boolean.
        locale: Environment dependent string that denotes the locale according to which output strings needs to be ...
        stopwords: List of stop words.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, case_change_action: Text = ..., is_case_sensitive: Int = ..., locale: Text = ...,
        stopwords: Texts = ...,
    ) -> Call: ...

class _StringSplit(Op):
    @overload
    def __call__(self, X: Operand, /, *, delimiter: Text = ..., maxsplit: Int = ...) -> Call:
        """StringSplit splits a string tensor's elements into substrings based on a delimiter attribute and a ...

        X: Tensor of strings to split.
        delimiter: Delimiter to split on.
        maxsplit: Maximum number of splits (from left to right).
        """
    @overload
    def __call__(self, /, *operands: *_Open, delimiter: Text = ..., maxsplit: Int = ...) -> Call: ...

class _Sub(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Performs element-wise binary subtraction (with Numpy-style broadcasting support).

        A: First operand.
        B: Second operand.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Sum(Op):
    @overload
    def __call__(self, data_0: Operand, /, *more: Operand) -> Call:
        """Element-wise sum of each of the input tensors (with Numpy-style broadcasting support).

        data_0: List of tensors for sum.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _SwiGLU(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /, *, alpha: Float = ...) -> Call:
        """SwiGLU is a gated activation that takes two inputs, a gate `A` and a linear (value) input `B`, and ...

        A: Gate input tensor
        B: Linear (value) input tensor
        alpha: Coefficient that scales the gate input inside the sigmoid of the Swish activation.
        """
    @overload
    def __call__(self, /, *operands: *_Open, alpha: Float = ...) -> Call: ...

class _Swish(Op):
    @overload
    def __call__(self, X: Operand, /, *, alpha: Float = ...) -> Call:
        """Swish function takes one input data (Tensor<T>) and produces one output data (Tensor<T>) of the same ...

        X: Input tensor
        alpha: Coefficient to multiply with input before sigmoid.
        """
    @overload
    def __call__(self, /, *operands: *_Open, alpha: Float = ...) -> Call: ...

class _Tan(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the tangent of the given input tensor, element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Tanh(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Calculates the hyperbolic tangent of the given input tensor element-wise.

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _TensorScatter(Op):
    @overload
    def __call__(
        self, past_cache: Operand, update: Operand, write_indices: Operand | None = ..., /, *, axis: Int = ...,
        mode: Text = ...,
    ) -> Call:
        """TensorScatter is a generic tensor update operation, motivated by the requirements for KV cache updates ...

        past_cache: Past state cache for key or value with shape `(batch_size, D1, D2, ..., max_sequence_length, ...
        update: New update tensor with shape `(batch_size, D1, D2, ..., sequence_length, ..., Dn)`.
        write_indices: Write indices for the incoming update tensor in the cache.
        axis: Sequence dimension of the `past_cache` and `update` tensors.
        mode: Write mode of cache update.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ..., mode: Text = ...) -> Call: ...

class _TfIdfVectorizer(Op):
    @overload
    def __call__(
        self, X: Operand, /, *, max_gram_length: Int = ..., max_skip_count: Int = ..., min_gram_length: Int = ...,
        mode: Text = ..., ngram_counts: Ints = ..., ngram_indexes: Ints = ..., pool_int64s: Ints = ...,
        pool_strings: Texts = ..., weights: Floats = ...,
    ) -> Call:
        """This transform extracts n-grams from the input sequence and save them as a vector.

        X: Input for n-gram extraction
        max_gram_length: Maximum n-gram length.
        max_skip_count: Maximum number of items (integers/strings) to be skipped when constructing an n-gram from X.
        min_gram_length: Minimum n-gram length.
        mode: The weighting criteria.
        ngram_counts: The starting indexes of 1-grams, 2-grams, and so on in pool.
        ngram_indexes: list of int64s (type: AttributeProto::INTS).
        pool_int64s: List of int64 n-grams learned from the training set.
        pool_strings: List of strings n-grams learned from the training set.
        weights: list of floats.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, max_gram_length: Int = ..., max_skip_count: Int = ..., min_gram_length: Int = ...,
        mode: Text = ..., ngram_counts: Ints = ..., ngram_indexes: Ints = ..., pool_int64s: Ints = ...,
        pool_strings: Texts = ..., weights: Floats = ...,
    ) -> Call: ...

class _ThresholdedRelu(Op):
    @overload
    def __call__(self, X: Operand, /, *, alpha: Float = ...) -> Call:
        """ThresholdedRelu takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the ...

        X: Input tensor
        alpha: Threshold value
        """
    @overload
    def __call__(self, /, *operands: *_Open, alpha: Float = ...) -> Call: ...

class _Tile(Op):
    @overload
    def __call__(self, input: Operand, repeats: Operand, /) -> Call:
        """Constructs a tensor by tiling a given tensor.

        input: Input tensor of any shape.
        repeats: 1D int64 tensor of the same length as input's dimension number, includes numbers of repeated copies ...
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _TopK(Op):
    @overload
    def __call__(
        self, X: Operand, K: Operand | None = ..., /, *, axis: Int = ..., k: Operand | None = ..., largest: Int = ...,
        sorted: Int = ...,
    ) -> Call:
        """Retrieve the top-K largest or smallest elements along a specified axis.

        X: Tensor of shape [a_0, a_1, ..., a_{n-1}]
        K: A 1-D tensor containing a single positive value corresponding to the number of top elements to retrieve
        axis: Dimension on which to do the sort.
        k: Stands for operand 1, in every opset.
        largest: Whether to return the top-K largest or smallest elements.
        sorted: Whether to return the elements in sorted order.
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axis: Int = ..., k: Operand | None = ..., largest: Int = ..., sorted: Int = ...,
    ) -> Call: ...

class _Transpose(Op):
    @overload
    def __call__(self, data: Operand, /, *, perm: Ints = ...) -> Call:
        """Returns a transpose of the input tensor.

        data: An input tensor.
        perm: A list of integers.
        """
    @overload
    def __call__(self, /, *operands: *_Open, perm: Ints = ...) -> Call: ...

class _Trilu(Op):
    @overload
    def __call__(self, input: Operand, k: Operand | None = ..., /, *, upper: Int = ...) -> Call:
        """Given a 2-D matrix or batches of 2-D matrices, returns the upper or lower triangular part of the ...

        input: Input tensor of rank 2 or higher.
        k: A 0-D tensor containing a single value corresponding to the number diagonals above or below the main ...
        upper: Boolean.
        """
    @overload
    def __call__(self, /, *operands: *_Open, upper: Int = ...) -> Call: ...

class _Unique(Op):
    @overload
    def __call__(self, X: Operand, /, *, axis: Int = ..., sorted: Int = ...) -> Call:
        """Find the unique elements of a tensor.

        X: A N-D input tensor that is to be processed.
        axis: (Optional) The dimension to apply unique.
        sorted: (Optional) Whether to sort the unique elements in ascending order before returning as output.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ..., sorted: Int = ...) -> Call: ...

class _Unpack(Op):
    @overload
    def __call__(
        self, X: Operand, count: Operand, /, *, axis: Int = ..., bits: Int = ..., group_size: Int = ...,
        radix: Int = ...,
    ) -> Call:
        """Unpacks UINT8 or UINT32 storage words into UINT8 unsigned integer codes independently along `axis` ...

        X: UINT8 or UINT32 tensor of rank at least 1, with the exact packed word count along axis.
        count: Scalar INT64 tensor giving the logical output length along axis.
        axis: Axis along which independent sequences are unpacked.
        bits: Number of bits per unsigned code.
        group_size: Codes per group.
        radix: Base of grouped codes, in [2, 256].
        """
    @overload
    def __call__(
        self, /, *operands: *_Open, axis: Int = ..., bits: Int = ..., group_size: Int = ..., radix: Int = ...,
    ) -> Call: ...

class _Unsqueeze(Op):
    @overload
    def __call__(self, data: Operand, axes_: Operand | None = ..., /, *, axes: Operand | None = ...) -> Call:
        """Insert single-dimensional entries to the shape of an input tensor (`data`).

        data: Original tensor
        axes_: 1D tensor of integers indicating the dimensions to be inserted.
        axes: Stands for operand 1, in every opset.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axes: Operand | None = ...) -> Call: ...

class _Upsample(Op):
    @overload
    def __call__(
        self, X: Operand, scales_: Operand | None = ..., /, *, mode: Text = ..., scales: Operand | None = ...,
    ) -> Call:
        """Upsample the input tensor.

        X: N-D tensor
        scales_: The scale array along each dimension.
        mode: Two interpolation modes: nearest (default), and linear (including bilinear, trilinear, etc)
        scales: Stands for operand 1, in every opset.
        """
    @overload
    def __call__(self, /, *operands: *_Open, mode: Text = ..., scales: Operand | None = ...) -> Call: ...

class _Where(Op):
    @overload
    def __call__(self, condition: Operand, X: Operand, Y: Operand, /) -> Call:
        """Return elements, either from X or Y, depending on condition.

        condition: When True (nonzero), yield X, otherwise yield Y
        X: values selected at indices where condition is True
        Y: values selected at indices where condition is False
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Xor(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulted from performing the `xor` logical operation elementwise on the input ...

        A: First input operand for the logical operator.
        B: Second input operand for the logical operator.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class Ops:
    def __call__(self, domain: str, name: str) -> Op: ...
    Abs: _Abs
    """Absolute takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where absolute value, y ..."""
    Acos: _Acos
    """Calculates the arccosine (inverse of cosine) of the given input tensor, element-wise."""
    Acosh: _Acosh
    """Calculates the hyperbolic arccosine of the given input tensor element-wise."""
    Add: _Add
    """Performs element-wise binary addition (with Numpy-style broadcasting support)."""
    AffineGrid: _AffineGrid
    """Generates a 2D or 3D flow field (sampling grid), given a batch of affine matrices theta ..."""
    And: _And
    """Returns the tensor resulted from performing the `and` logical operation elementwise on the input tensors ..."""
    ArgMax: _ArgMax
    """Computes the indices of the max elements of the input tensor's element along the provided axis."""
    ArgMin: _ArgMin
    """Computes the indices of the min elements of the input tensor's element along the provided axis."""
    Asin: _Asin
    """Calculates the arcsine (inverse of sine) of the given input tensor, element-wise."""
    Asinh: _Asinh
    """Calculates the hyperbolic arcsine of the given input tensor element-wise."""
    Atan: _Atan
    """Calculates the arctangent (inverse of tangent) of the given input tensor, element-wise."""
    Atanh: _Atanh
    """Calculates the hyperbolic arctangent of the given input tensor element-wise."""
    Attention: _Attention
    """Computes scaled dot product attention on query, key and value tensors, using an optional attention mask if ..."""
    AveragePool: _AveragePool
    """AveragePool consumes an input tensor X and applies average pooling across the tensor according to kernel ..."""
    BatchNormalization: _BatchNormalization
    """Carries out batch normalization as described in the paper https://arxiv.org/abs/1502.03167."""
    Bernoulli: _Bernoulli
    """Draws binary random numbers (0 or 1) from a Bernoulli distribution."""
    BitCast: _BitCast
    """Reinterprets the binary representation of a tensor as a different data type, specified by the 'to' attribute."""
    BitShift: _BitShift
    """Bitwise shift operator performs element-wise operation."""
    BitwiseAnd: _BitwiseAnd
    """Returns the tensor resulting from performing the bitwise `and` operation elementwise on the input tensors ..."""
    BitwiseNot: _BitwiseNot
    """Returns the bitwise not of the input tensor element-wise."""
    BitwiseOr: _BitwiseOr
    """Returns the tensor resulting from performing the bitwise `or` operation elementwise on the input tensors ..."""
    BitwiseXor: _BitwiseXor
    """Returns the tensor resulting from performing the bitwise `xor` operation elementwise on the input tensors ..."""
    BlackmanWindow: _BlackmanWindow
    """Generates a Blackman window as described in the paper https://ieeexplore.ieee.org/document/1455106."""
    Cast: _Cast
    """The operator casts the elements of a given input tensor to a data type specified by the 'to' argument and ..."""
    CastLike: _CastLike
    """The operator casts the elements of a given input tensor (the first input) to the same data type as the ..."""
    CausalConvWithState: _CausalConvWithState
    """Stateful causal one-dimensional depthwise convolution."""
    Ceil: _Ceil
    """Ceil takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the ceil is, y = ..."""
    Celu: _Celu
    """Continuously Differentiable Exponential Linear Units: Perform the linear unit element-wise on the input ..."""
    CenterCropPad: _CenterCropPad
    """Center crop or pad an input to given dimensions."""
    Clip: _Clip
    """Clip operator limits the given input within an interval."""
    Col2Im: _Col2Im
    """The operator rearranges column blocks back into a multidimensional image"""
    Compress: _Compress
    """Selects slices from an input tensor along a given axis where condition evaluates to True for each axis index."""
    Concat: _Concat
    """Concatenate a list of tensors into a single tensor."""
    ConcatFromSequence: _ConcatFromSequence
    """Concatenate a sequence of tensors into a single tensor."""
    ConstantOfShape: _ConstantOfShape
    """Generate a tensor with given value and shape."""
    Conv: _Conv
    """The convolution operator consumes an input tensor and a filter, and computes the output."""
    ConvInteger: _ConvInteger
    """The integer convolution operator consumes an input tensor, its zero-point, a filter, and its zero-point, ..."""
    ConvTranspose: _ConvTranspose
    """The convolution transpose operator consumes an input tensor and a filter, and computes the output."""
    Cos: _Cos
    """Calculates the cosine of the given input tensor, element-wise."""
    Cosh: _Cosh
    """Calculates the hyperbolic cosine of the given input tensor element-wise."""
    CumProd: _CumProd
    """Performs cumulative product of the input elements along the given axis."""
    CumSum: _CumSum
    """Performs cumulative sum of the input elements along the given axis."""
    DFT: _DFT
    """Computes the discrete Fourier Transform (DFT) of the input."""
    DeformConv: _DeformConv
    """Performs deformable convolution as described in https://arxiv.org/abs/1703.06211 and ..."""
    DepthToSpace: _DepthToSpace
    """DepthToSpace rearranges (permutes) data from depth into blocks of spatial data."""
    DequantizeLinear: _DequantizeLinear
    """The linear dequantization operator."""
    DequantizePacked: _DequantizePacked
    """Dequantizes the packed payload of one quantized tensor."""
    Det: _Det
    """Det calculates determinant of a square matrix or batches of square matrices."""
    Div: _Div
    """Performs element-wise binary division (with Numpy-style broadcasting support)."""
    Dropout: _Dropout
    """Dropout takes an input floating-point tensor, an optional input ratio (floating-point scalar) and an ..."""
    DynamicQuantizeLinear: _DynamicQuantizeLinear
    """A Function to fuse calculation for Scale, Zero Point and FP32->8Bit conversion of FP32 Input data."""
    Einsum: _Einsum
    """An einsum of the form `term1, term2 -> output-term` produces an output tensor using the following equation"""
    Elu: _Elu
    """Elu takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the function `f(x) = ..."""
    Equal: _Equal
    """Returns the tensor resulted from performing the `equal` logical operation elementwise on the input tensors ..."""
    Erf: _Erf
    """Computes the error function of the given input tensor element-wise."""
    Exp: _Exp
    """Calculates the exponential of the given input tensor, element-wise."""
    Expand: _Expand
    """Broadcast the input tensor following the given shape and the broadcast rule."""
    Expm1: _Expm1
    """Computes `exp(x) - 1` element-wise, where `exp` is the exponential to base `e`."""
    EyeLike: _EyeLike
    """Generate a 2D tensor (matrix) with ones on the diagonal and zeros everywhere else."""
    Flatten: _Flatten
    """Flattens the input tensor into a 2D matrix."""
    Floor: _Floor
    """Floor takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the floor is, y = ..."""
    GRU: _GRU
    """Computes an one-layer GRU."""
    Gather: _Gather
    """Given `data` tensor of rank r >= 1, and `indices` tensor of rank q, gather entries of the axis dimension ..."""
    GatherElements: _GatherElements
    """GatherElements takes two inputs `data` and `indices` of the same rank r >= 1 and an optional attribute ..."""
    GatherND: _GatherND
    """Given `data` tensor of rank `r` >= 1, `indices` tensor of rank `q` >= 1, and `batch_dims` integer `b`, ..."""
    GeGLU: _GeGLU
    """GeGLU is a gated activation that takes two inputs, a gate `A` and a linear (value) input `B`, and produces ..."""
    Gelu: _Gelu
    """Gelu takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the gaussian error ..."""
    Gemm: _Gemm
    """Generalized matrix multiplication: `Y = alpha * A' * B' + beta * C`."""
    GlobalAveragePool: _GlobalAveragePool
    """GlobalAveragePool consumes an input tensor X and applies average pooling across the values in the same ..."""
    GlobalLpPool: _GlobalLpPool
    """GlobalLpPool consumes an input tensor X and applies lp pool pooling across the values in the same channel."""
    GlobalMaxPool: _GlobalMaxPool
    """GlobalMaxPool consumes an input tensor X and applies max pooling across the values in the same channel."""
    Greater: _Greater
    """Returns the tensor resulted from performing the `greater` logical operation elementwise on the input ..."""
    GreaterOrEqual: _GreaterOrEqual
    """Returns the tensor resulted from performing the `greater_equal` logical operation elementwise on the input ..."""
    GridSample: _GridSample
    """Given an input `X` and a flow-field `grid`, computes the output `Y` using `X` values and pixel locations ..."""
    GroupNormalization: _GroupNormalization
    """A GroupNormalization function."""
    GroupedMatMul: _GroupedMatMul
    """GroupedMatMul multiplies each row of a token matrix by one or more selected group (expert) weight matrices."""
    HammingWindow: _HammingWindow
    """Generates a one-dimensional Hamming window of length `N`, where `N` is the positive integer specified by ..."""
    HannWindow: _HannWindow
    """Generates a Hann window as described in the paper https://ieeexplore.ieee.org/document/1455106."""
    HardSigmoid: _HardSigmoid
    """HardSigmoid takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the ..."""
    HardSwish: _HardSwish
    """HardSwish takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the HardSwish ..."""
    Hardmax: _Hardmax
    """The operator computes the hardmax values for the given input:"""
    Identity: _Identity
    """Identity operator"""
    If: _If
    """If conditional"""
    ImageDecoder: _ImageDecoder
    """Loads and decodes and image from a file."""
    InstanceNormalization: _InstanceNormalization
    """Carries out instance normalization as described in the paper https://arxiv.org/abs/1607.08022."""
    IsInf: _IsInf
    """Map infinity to true and other values to false."""
    IsNaN: _IsNaN
    """Returns which elements of the input are NaN."""
    LRN: _LRN
    """Local Response Normalization proposed in the AlexNet paper."""
    LSTM: _LSTM
    """Computes an one-layer LSTM."""
    LayerNormalization: _LayerNormalization
    """This is layer normalization defined in ONNX as function."""
    LeakyRelu: _LeakyRelu
    """LeakyRelu takes input data (Tensor<T>) and an argument alpha, and produces one output data (Tensor<T>) ..."""
    Less: _Less
    """Returns the tensor resulted from performing the `less` logical operation elementwise on the input tensors ..."""
    LessOrEqual: _LessOrEqual
    """Returns the tensor resulted from performing the `less_equal` logical operation elementwise on the input ..."""
    LinearAttention: _LinearAttention
    """Unified recurrent linear attention for prefill and autoregressive decoding."""
    Log: _Log
    """Calculates the natural log of the given input tensor, element-wise."""
    Log1p: _Log1p
    """Computes `y = ln(1 + x)` element-wise, where `ln` is the natural logarithm."""
    LogCumSumExp: _LogCumSumExp
    """Computes the inclusive, forward cumulative log-sum-exp of `X` along `axis`."""
    LogSoftmax: _LogSoftmax
    """The operator computes the log of softmax values for the given input:"""
    Loop: _Loop
    """Generic Looping construct."""
    LpNormalization: _LpNormalization
    """Given a matrix, apply Lp-normalization along the provided axis."""
    LpPool: _LpPool
    """LpPool consumes an input tensor X and applies Lp pooling across the tensor according to kernel sizes, ..."""
    MatMul: _MatMul
    """Matrix product that behaves like numpy.matmul."""
    MatMulInteger: _MatMulInteger
    """Matrix product that behaves like numpy.matmul."""
    Max: _Max
    """Element-wise max of each of the input tensors (with Numpy-style broadcasting support)."""
    MaxPool: _MaxPool
    """MaxPool consumes an input tensor X and applies max pooling across the tensor according to kernel sizes, ..."""
    MaxRoiPool: _MaxRoiPool
    """ROI max pool consumes an input tensor X and region of interests (RoIs) to apply max pooling across each ..."""
    MaxUnpool: _MaxUnpool
    """MaxUnpool essentially computes the partial inverse of the MaxPool op."""
    Mean: _Mean
    """Element-wise mean of each of the input tensors (with Numpy-style broadcasting support)."""
    MeanVarianceNormalization: _MeanVarianceNormalization
    """Computes mean-variance normalization of `X`: `Y = (X - mean) / (sqrt(variance) + epsilon)`, where `mean = ..."""
    MelWeightMatrix: _MelWeightMatrix
    """Generate a MelWeightMatrix that can be used to re-weight a Tensor containing a linearly sampled frequency ..."""
    Min: _Min
    """Element-wise min of each of the input tensors (with Numpy-style broadcasting support)."""
    Mish: _Mish
    """Mish: A Self Regularized Non-Monotonic Neural Activation Function."""
    Mod: _Mod
    """Performs an element-wise binary modulo operation."""
    Mul: _Mul
    """Performs element-wise binary multiplication (with Numpy-style broadcasting support)."""
    Multinomial: _Multinomial
    """Generate a tensor of samples from a multinomial distribution according to the probabilities of each of the ..."""
    Neg: _Neg
    """Neg takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where each element flipped ..."""
    NegativeLogLikelihoodLoss: _NegativeLogLikelihoodLoss
    """A NegativeLogLikelihoodLoss operator computes (weighted) negative log likelihood loss."""
    NonMaxSuppression: _NonMaxSuppression
    """Filter out boxes that have high intersection-over-union (IOU) overlap with previously selected boxes."""
    NonZero: _NonZero
    """Returns the indices of the elements that are non-zero (in row-major order - by dimension)."""
    Not: _Not
    """Returns the negation of the input tensor element-wise."""
    OneHot: _OneHot
    """Produces a one-hot tensor based on inputs."""
    Optional: _Optional
    """Constructs an optional-type value containing either an empty optional of a certain type specified by the ..."""
    OptionalGetElement: _OptionalGetElement
    """If the input is a tensor or sequence type, it returns the input."""
    OptionalHasElement: _OptionalHasElement
    """Returns true if (1) the input is an optional-type and contains an element, or, (2) the input is a tensor ..."""
    Or: _Or
    """Returns the tensor resulted from performing the `or` logical operation elementwise on the input tensors ..."""
    PRelu: _PRelu
    """PRelu takes input data (Tensor<T>) and slope tensor as input, and produces one output data (Tensor<T>) ..."""
    Pack: _Pack
    """Packs UINT8 codes into UINT8 (default) or UINT32 words along `axis` (default -1)."""
    Pad: _Pad
    """Given a tensor containing the data to be padded (`data`), a tensor containing the number of start and end ..."""
    Pow: _Pow
    """Pow takes input data (Tensor<T>) and exponent Tensor, and produces one output data (Tensor<T>) where the ..."""
    QLinearConv: _QLinearConv
    """The convolution operator consumes a quantized input tensor, its scale and zero point, a quantized filter, ..."""
    QLinearMatMul: _QLinearMatMul
    """Matrix product that behaves like numpy.matmul."""
    QuantizeLinear: _QuantizeLinear
    """The linear quantization operator consumes a high-precision tensor, a scale, and a zero point to compute ..."""
    RMSNormalization: _RMSNormalization
    """This is RMS normalization defined in ONNX as function as described in the paper ..."""
    RNN: _RNN
    """Computes an one-layer simple RNN."""
    RandomNormal: _RandomNormal
    """Generate a tensor with random values drawn from a normal distribution."""
    RandomNormalLike: _RandomNormalLike
    """Generate a tensor with random values drawn from a normal distribution."""
    RandomUniform: _RandomUniform
    """Generate a tensor with random values drawn from a uniform distribution."""
    RandomUniformLike: _RandomUniformLike
    """Generate a tensor with random values drawn from a uniform distribution."""
    Range: _Range
    """Generate a tensor containing a sequence of numbers that begin at `start` and extends by increments of ..."""
    Reciprocal: _Reciprocal
    """Reciprocal takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the reciprocal ..."""
    ReduceL1: _ReduceL1
    """Computes the L1 norm of the input tensor's elements along the provided axes."""
    ReduceL2: _ReduceL2
    """Computes the L2 norm of the input tensor's elements along the provided axes."""
    ReduceLogSum: _ReduceLogSum
    """Computes the log sum of the input tensor's elements along the provided axes."""
    ReduceLogSumExp: _ReduceLogSumExp
    """Computes the log sum exponent of the input tensor's elements along the provided axes."""
    ReduceMax: _ReduceMax
    """Computes the max of the input tensor's elements along the provided axes."""
    ReduceMean: _ReduceMean
    """Computes the mean of the input tensor's elements along the provided axes."""
    ReduceMin: _ReduceMin
    """Computes the min of the input tensor's elements along the provided axes."""
    ReduceProd: _ReduceProd
    """Computes the product of the input tensor's elements along the provided axes."""
    ReduceSum: _ReduceSum
    """Computes the sum of the input tensor's elements along the provided axes."""
    ReduceSumSquare: _ReduceSumSquare
    """Computes the sum square of the input tensor's elements along the provided axes."""
    RegexFullMatch: _RegexFullMatch
    """RegexFullMatch performs a full regex match on each element of the input tensor."""
    Relu: _Relu
    """Relu takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the rectified linear ..."""
    Reshape: _Reshape
    """Reshape the input tensor similar to numpy.reshape."""
    Resize: _Resize
    """Resize the input tensor."""
    ReverseSequence: _ReverseSequence
    """Reverse batch of sequences having different lengths specified by `sequence_lens`."""
    RoiAlign: _RoiAlign
    """Region of Interest (RoI) align operation described in the Mask R-CNN paper."""
    RotaryEmbedding: _RotaryEmbedding
    """RotaryEmbedding is the implementation of rotary positional embeddings (RoPE) based on the paper ..."""
    Round: _Round
    """Round takes one input Tensor and rounds the values, element-wise, meaning it finds the nearest integer for ..."""
    STFT: _STFT
    """Computes the Short-time Fourier Transform of the signal."""
    Scan: _Scan
    """Scan can be used to iterate over one or more scan_input tensors, constructing zero or more scan_output ..."""
    Scatter: _Scatter
    """This operator is deprecated."""
    ScatterElements: _ScatterElements
    """ScatterElements takes three inputs `data`, `indices`, and `updates` of the same rank r >= 1."""
    ScatterND: _ScatterND
    """ScatterND takes `data` of rank r >= 1, `indices` of rank q >= 1, and `updates` of rank q + r - k - 1, ..."""
    Selu: _Selu
    """Selu takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the scaled ..."""
    SequenceAt: _SequenceAt
    """Outputs a tensor copy from the tensor at 'position' in 'input_sequence'."""
    SequenceConstruct: _SequenceConstruct
    """Construct a tensor sequence containing 'inputs' tensors."""
    SequenceEmpty: _SequenceEmpty
    """Construct an empty tensor sequence, with given data type."""
    SequenceErase: _SequenceErase
    """Outputs a tensor sequence that removes the tensor at 'position' from 'input_sequence'."""
    SequenceInsert: _SequenceInsert
    """Outputs a tensor sequence that inserts 'tensor' into 'input_sequence' at 'position'."""
    SequenceLength: _SequenceLength
    """Produces a scalar(tensor of empty shape) containing the number of tensors in 'input_sequence'."""
    SequenceMap: _SequenceMap
    """Applies a sub-graph to each sample in the input sequence(s)."""
    Shape: _Shape
    """Takes a tensor as input and outputs an 1D int64 tensor containing the shape of the input tensor."""
    Shrink: _Shrink
    """Shrink takes one input data (Tensor<numeric>) and produces one Tensor output, having same datatype and ..."""
    Sigmoid: _Sigmoid
    """Sigmoid takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the sigmoid ..."""
    Sign: _Sign
    """Calculate the sign of the given input tensor element-wise."""
    Sin: _Sin
    """Calculates the sine of the given input tensor, element-wise."""
    Sinh: _Sinh
    """Calculates the hyperbolic sine of the given input tensor element-wise."""
    Size: _Size
    """Takes a tensor as input and outputs a int64 scalar that equals to the total number of elements of the ..."""
    Slice: _Slice
    """Produces a slice of the input tensor along multiple axes."""
    Softmax: _Softmax
    """The operator computes the normalized exponential values for the given input:"""
    SoftmaxCrossEntropyLoss: _SoftmaxCrossEntropyLoss
    """Loss function that measures the softmax cross entropy between 'scores' and 'labels'."""
    Softplus: _Softplus
    """Softplus takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the softplus ..."""
    Softsign: _Softsign
    """Calculates the softsign (x/(1+|x|)) of the given input tensor element-wise."""
    SpaceToDepth: _SpaceToDepth
    """SpaceToDepth rearranges blocks of spatial data into depth."""
    Split: _Split
    """Split a tensor into a list of tensors, along the specified 'axis'."""
    SplitToSequence: _SplitToSequence
    """Split a tensor into a sequence of tensors, along the specified 'axis'."""
    Sqrt: _Sqrt
    """Square root takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the square ..."""
    Squeeze: _Squeeze
    """Remove single-dimensional entries from the shape of a tensor."""
    StringConcat: _StringConcat
    """StringConcat concatenates string tensors elementwise (with NumPy-style broadcasting support)"""
    StringNormalizer: _StringNormalizer
    """StringNormalization performs string operations for basic cleaning."""
    StringSplit: _StringSplit
    """StringSplit splits a string tensor's elements into substrings based on a delimiter attribute and a ..."""
    Sub: _Sub
    """Performs element-wise binary subtraction (with Numpy-style broadcasting support)."""
    Sum: _Sum
    """Element-wise sum of each of the input tensors (with Numpy-style broadcasting support)."""
    SwiGLU: _SwiGLU
    """SwiGLU is a gated activation that takes two inputs, a gate `A` and a linear (value) input `B`, and ..."""
    Swish: _Swish
    """Swish function takes one input data (Tensor<T>) and produces one output data (Tensor<T>) of the same ..."""
    Tan: _Tan
    """Calculates the tangent of the given input tensor, element-wise."""
    Tanh: _Tanh
    """Calculates the hyperbolic tangent of the given input tensor element-wise."""
    TensorScatter: _TensorScatter
    """TensorScatter is a generic tensor update operation, motivated by the requirements for KV cache updates for ..."""
    TfIdfVectorizer: _TfIdfVectorizer
    """This transform extracts n-grams from the input sequence and save them as a vector."""
    ThresholdedRelu: _ThresholdedRelu
    """ThresholdedRelu takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the ..."""
    Tile: _Tile
    """Constructs a tensor by tiling a given tensor."""
    TopK: _TopK
    """Retrieve the top-K largest or smallest elements along a specified axis."""
    Transpose: _Transpose
    """Returns a transpose of the input tensor."""
    Trilu: _Trilu
    """Given a 2-D matrix or batches of 2-D matrices, returns the upper or lower triangular part of the tensor(s)."""
    Unique: _Unique
    """Find the unique elements of a tensor."""
    Unpack: _Unpack
    """Unpacks UINT8 or UINT32 storage words into UINT8 unsigned integer codes independently along `axis` ..."""
    Unsqueeze: _Unsqueeze
    """Insert single-dimensional entries to the shape of an input tensor (`data`)."""
    Upsample: _Upsample
    """Upsample the input tensor."""
    Where: _Where
    """Return elements, either from X or Y, depending on condition."""
    Xor: _Xor
    """Returns the tensor resulted from performing the `xor` logical operation elementwise on the input tensors ..."""
