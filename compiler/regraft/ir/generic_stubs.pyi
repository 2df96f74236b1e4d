# Written by tools/op_stubs.py. Only type checkers and editors read this file.
# From onnx 1.24.0, up to opset 29.
# The names and the first sentences of the docs come from the operator schemas of ONNX (https://github.com/onnx/onnx),
# Copyright (c) ONNX Project Contributors, under the Apache License 2.0 (https://www.apache.org/licenses/LICENSE-2.0).

from collections.abc import Iterator
from types import EllipsisType
from typing import TypeAlias, overload

from regraft.ir.aliases import Operand
from regraft.ir.attribute_types import Int, Ints, Text, TypeCode
from regraft.ir.expr import Call, Op

_Open: TypeAlias = tuple[*tuple[Operand | None, ...], EllipsisType]

class _Add(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Performs element-wise binary addition (with Numpy-style broadcasting support).

        A: First operand.
        B: Second operand.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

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

class _Concat(Op):
    @overload
    def __call__(self, inputs: Operand, /, *more: Operand, axis: Int = ...) -> Call:
        """Concatenate a list of tensors into a single tensor.

        inputs: List of tensors for concatenation
        axis: Which axis to concat on.
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

class _Div(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Performs element-wise binary division (with Numpy-style broadcasting support).

        A: First operand.
        B: Second operand.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Equal(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Returns the tensor resulted from performing the `equal` logical operation elementwise on the input ...

        A: First input operand for the logical operator.
        B: Second input operand for the logical operator.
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

class _Flatten(Op):
    @overload
    def __call__(self, input: Operand, /, *, axis: Int = ...) -> Call:
        """Flattens the input tensor into a 2D matrix.

        input: A tensor of rank >= axis.
        axis: Indicate up to which input dimensions (exclusive) should be flattened to the outer dimension of the ...
        """
    @overload
    def __call__(self, /, *operands: *_Open, axis: Int = ...) -> Call: ...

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

class _Identity(Op):
    @overload
    def __call__(self, input: Operand, /) -> Call:
        """Identity operator

        input: Input tensor
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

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

class _MatMul(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Matrix product that behaves like numpy.matmul.

        A: N-dimensional matrix A
        B: N-dimensional matrix B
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

class _Min(Op):
    @overload
    def __call__(self, data_0: Operand, /, *more: Operand) -> Call:
        """Element-wise min of each of the input tensors (with Numpy-style broadcasting support).

        data_0: List of tensors for min.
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

class _Neg(Op):
    @overload
    def __call__(self, X: Operand, /) -> Call:
        """Neg takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where each element ...

        X: Input tensor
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

class _Pow(Op):
    @overload
    def __call__(self, X: Operand, Y: Operand, /) -> Call:
        """Pow takes input data (Tensor<T>) and exponent Tensor, and produces one output data (Tensor<T>) where ...

        X: First operand, base of the exponent.
        Y: Second operand, power of the exponent.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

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

class _Sub(Op):
    @overload
    def __call__(self, A: Operand, B: Operand, /) -> Call:
        """Performs element-wise binary subtraction (with Numpy-style broadcasting support).

        A: First operand.
        B: Second operand.
        """
    @overload
    def __call__(self, /, *operands: *_Open) -> Call: ...

class _Transpose(Op):
    @overload
    def __call__(self, data: Operand, /, *, perm: Ints = ...) -> Call:
        """Returns a transpose of the input tensor.

        data: An input tensor.
        perm: A list of integers.
        """
    @overload
    def __call__(self, /, *operands: *_Open, perm: Ints = ...) -> Call: ...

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

class Ops:
    def __iter__(self) -> Iterator[Op]: ...
    Add: _Add
    """Performs element-wise binary addition (with Numpy-style broadcasting support)."""
    Cast: _Cast
    """The operator casts the elements of a given input tensor to a data type specified by the 'to' argument and ..."""
    Concat: _Concat
    """Concatenate a list of tensors into a single tensor."""
    Div: _Div
    """Performs element-wise binary division (with Numpy-style broadcasting support)."""
    Equal: _Equal
    """Returns the tensor resulted from performing the `equal` logical operation elementwise on the input tensors ..."""
    Expand: _Expand
    """Broadcast the input tensor following the given shape and the broadcast rule."""
    Flatten: _Flatten
    """Flattens the input tensor into a 2D matrix."""
    Gather: _Gather
    """Given `data` tensor of rank r >= 1, and `indices` tensor of rank q, gather entries of the axis dimension ..."""
    Greater: _Greater
    """Returns the tensor resulted from performing the `greater` logical operation elementwise on the input ..."""
    GreaterOrEqual: _GreaterOrEqual
    """Returns the tensor resulted from performing the `greater_equal` logical operation elementwise on the input ..."""
    Identity: _Identity
    """Identity operator"""
    Less: _Less
    """Returns the tensor resulted from performing the `less` logical operation elementwise on the input tensors ..."""
    LessOrEqual: _LessOrEqual
    """Returns the tensor resulted from performing the `less_equal` logical operation elementwise on the input ..."""
    MatMul: _MatMul
    """Matrix product that behaves like numpy.matmul."""
    Max: _Max
    """Element-wise max of each of the input tensors (with Numpy-style broadcasting support)."""
    Min: _Min
    """Element-wise min of each of the input tensors (with Numpy-style broadcasting support)."""
    Mod: _Mod
    """Performs an element-wise binary modulo operation."""
    Mul: _Mul
    """Performs element-wise binary multiplication (with Numpy-style broadcasting support)."""
    Neg: _Neg
    """Neg takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where each element flipped ..."""
    Not: _Not
    """Returns the negation of the input tensor element-wise."""
    Pow: _Pow
    """Pow takes input data (Tensor<T>) and exponent Tensor, and produces one output data (Tensor<T>) where the ..."""
    Relu: _Relu
    """Relu takes one input data (Tensor<T>) and produces one output data (Tensor<T>) where the rectified linear ..."""
    Reshape: _Reshape
    """Reshape the input tensor similar to numpy.reshape."""
    Shape: _Shape
    """Takes a tensor as input and outputs an 1D int64 tensor containing the shape of the input tensor."""
    Slice: _Slice
    """Produces a slice of the input tensor along multiple axes."""
    Squeeze: _Squeeze
    """Remove single-dimensional entries from the shape of a tensor."""
    Sub: _Sub
    """Performs element-wise binary subtraction (with Numpy-style broadcasting support)."""
    Transpose: _Transpose
    """Returns a transpose of the input tensor."""
    Unsqueeze: _Unsqueeze
    """Insert single-dimensional entries to the shape of an input tensor (`data`)."""
    Where: _Where
    """Return elements, either from X or Y, depending on condition."""
