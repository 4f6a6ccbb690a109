# Generated from the C header by bindgen. Do not edit.
# fmt: off
import ctypes

FELLOE_MAX_RANK: int
FELLOE_MAX_ELEMENTS: int
FELLOE_WINDOW_LENGTH: int
FELLOE_OK: int
FELLOE_INVALID_ARGUMENT: int
FELLOE_INVALID_SHAPE: int
FELLOE_TOO_LARGE: int
FELLOE_OUT_OF_MEMORY: int
FELLOE_DEVICE_UNAVAILABLE: int
FELLOE_DEVICE_FAILED: int
FELLOE_BAD_PLUGIN: int
FELLOE_UNSUPPORTED: int
FELLOE_POOL_MAX: int
FELLOE_POOL_AVERAGE: int
FELLOE_POOL_AVERAGE_WITH_PADDING: int
FELLOE_PAD_CONSTANT: int
FELLOE_PAD_EDGE: int
FELLOE_PAD_REFLECT: int
FELLOE_PAD_WRAP: int

class felloe_device(ctypes.c_void_p): ...
class felloe_tensor(ctypes.c_void_p): ...

def felloe_version() -> bytes | None: ...
def felloe_last_error() -> bytes | None: ...
def felloe_device_count() -> int: ...
def felloe_device_at(
    index: int,
    device: felloe_device | ctypes.Array[felloe_device] | None,
    /,
) -> int: ...
def felloe_device_find(
    name: bytes | None,
    device: felloe_device | ctypes.Array[felloe_device] | None,
    /,
) -> int: ...
def felloe_device_name(
    device: felloe_device,
    name: ctypes.c_char_p | ctypes.Array[ctypes.c_char_p] | None,
    /,
) -> int: ...
def felloe_device_description(
    device: felloe_device,
    description: ctypes.c_char_p | ctypes.Array[ctypes.c_char_p] | None,
    /,
) -> int: ...
def felloe_unavailable_count() -> int: ...
def felloe_unavailable_at(
    index: int,
    name: ctypes.c_char_p | ctypes.Array[ctypes.c_char_p] | None,
    reason: ctypes.c_char_p | ctypes.Array[ctypes.c_char_p] | None,
    /,
) -> int: ...
def felloe_plugin_load(
    path: bytes | None,
    kind: ctypes.c_char_p | ctypes.Array[ctypes.c_char_p] | None,
    /,
) -> int: ...
def felloe_shape_count(
    rank: int,
    shape: ctypes.c_int64 | ctypes.Array[ctypes.c_int64] | None,
    count: ctypes.c_size_t | ctypes.Array[ctypes.c_size_t] | None,
    /,
) -> int: ...
def felloe_tensor_create(
    rank: int,
    shape: ctypes.c_int64 | ctypes.Array[ctypes.c_int64] | None,
    values: ctypes.c_float | ctypes.Array[ctypes.c_float] | None,
    count: int,
    tensor: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_tensor_reshape(
    x: felloe_tensor,
    rank: int,
    shape: ctypes.c_int64 | ctypes.Array[ctypes.c_int64] | None,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_tensor_outline(
    rank: int,
    shape: ctypes.c_int64 | ctypes.Array[ctypes.c_int64] | None,
    tensor: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_tensor_free(
    tensor: felloe_tensor,
    /,
) -> None: ...
def felloe_tensor_shape(
    tensor: felloe_tensor,
    rank: ctypes.c_size_t | ctypes.Array[ctypes.c_size_t] | None,
    shape: ctypes._Pointer[ctypes.c_int64] | ctypes.Array[ctypes._Pointer[ctypes.c_int64]] | None,
    /,
) -> int: ...
def felloe_tensor_values(
    tensor: felloe_tensor,
    count: ctypes.c_size_t | ctypes.Array[ctypes.c_size_t] | None,
    values: ctypes._Pointer[ctypes.c_float] | ctypes.Array[ctypes._Pointer[ctypes.c_float]] | None,
    /,
) -> int: ...
def felloe_live_bytes() -> int: ...
def felloe_copied_bytes() -> int: ...
def felloe_copied_bytes64() -> int: ...
def felloe_sigmoid(
    device: felloe_device,
    x: felloe_tensor,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_sigmoid_backward(
    device: felloe_device,
    dy: felloe_tensor,
    x: felloe_tensor,
    dx: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_relu(
    device: felloe_device,
    x: felloe_tensor,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_relu_backward(
    device: felloe_device,
    dy: felloe_tensor,
    x: felloe_tensor,
    dx: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_tanh(
    device: felloe_device,
    x: felloe_tensor,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_tanh_backward(
    device: felloe_device,
    dy: felloe_tensor,
    x: felloe_tensor,
    dx: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_softmax(
    device: felloe_device,
    x: felloe_tensor,
    axis: int,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_softmax_backward(
    device: felloe_device,
    dy: felloe_tensor,
    x: felloe_tensor,
    axis: int,
    dx: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_lrn(
    device: felloe_device,
    x: felloe_tensor,
    size: int,
    alpha: float,
    beta: float,
    k: float,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_lrn_backward(
    device: felloe_device,
    dy: felloe_tensor,
    x: felloe_tensor,
    size: int,
    alpha: float,
    beta: float,
    k: float,
    dx: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_conv2d(
    device: felloe_device,
    x: felloe_tensor,
    w: felloe_tensor,
    stride_h: int,
    stride_w: int,
    padding_h: int,
    padding_w: int,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_conv2d_backward(
    device: felloe_device,
    dy: felloe_tensor,
    x: felloe_tensor,
    w: felloe_tensor,
    stride_h: int,
    stride_w: int,
    padding_h: int,
    padding_w: int,
    dx: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    dw: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_max_pool2d(
    device: felloe_device,
    x: felloe_tensor,
    kernel_h: int,
    kernel_w: int,
    stride_h: int,
    stride_w: int,
    padding_h: int,
    padding_w: int,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_max_pool2d_backward(
    device: felloe_device,
    dy: felloe_tensor,
    x: felloe_tensor,
    kernel_h: int,
    kernel_w: int,
    stride_h: int,
    stride_w: int,
    padding_h: int,
    padding_w: int,
    dx: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_avg_pool2d(
    device: felloe_device,
    x: felloe_tensor,
    kernel_h: int,
    kernel_w: int,
    stride_h: int,
    stride_w: int,
    padding_h: int,
    padding_w: int,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_avg_pool2d_backward(
    device: felloe_device,
    dy: felloe_tensor,
    x: felloe_tensor,
    kernel_h: int,
    kernel_w: int,
    stride_h: int,
    stride_w: int,
    padding_h: int,
    padding_w: int,
    dx: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_convolve(
    device: felloe_device,
    x: felloe_tensor,
    w: felloe_tensor,
    bias: felloe_tensor,
    addend: felloe_tensor,
    window: ctypes.c_int64 | ctypes.Array[ctypes.c_int64] | None,
    groups: int,
    low: float,
    high: float,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_pool(
    device: felloe_device,
    x: felloe_tensor,
    kind: int,
    kernel_h: int,
    kernel_w: int,
    window: ctypes.c_int64 | ctypes.Array[ctypes.c_int64] | None,
    ceil_mode: int,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_matmul(
    device: felloe_device,
    a: felloe_tensor,
    b: felloe_tensor,
    transpose_a: int,
    transpose_b: int,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_add(
    device: felloe_device,
    a: felloe_tensor,
    b: felloe_tensor,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_subtract(
    device: felloe_device,
    a: felloe_tensor,
    b: felloe_tensor,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_multiply(
    device: felloe_device,
    a: felloe_tensor,
    b: felloe_tensor,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_divide(
    device: felloe_device,
    a: felloe_tensor,
    b: felloe_tensor,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_clip(
    device: felloe_device,
    x: felloe_tensor,
    low: float,
    high: float,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_sqrt(
    device: felloe_device,
    x: felloe_tensor,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_mean(
    device: felloe_device,
    x: felloe_tensor,
    first_axis: int,
    last_axis: int,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_concat(
    device: felloe_device,
    count: int,
    tensors: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    axis: int,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_pad(
    device: felloe_device,
    x: felloe_tensor,
    rank: int,
    before: ctypes.c_int64 | ctypes.Array[ctypes.c_int64] | None,
    after: ctypes.c_int64 | ctypes.Array[ctypes.c_int64] | None,
    mode: int,
    value: float,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_transpose(
    device: felloe_device,
    x: felloe_tensor,
    rank: int,
    order: ctypes.c_int64 | ctypes.Array[ctypes.c_int64] | None,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_slice(
    device: felloe_device,
    x: felloe_tensor,
    axis: int,
    start: int,
    count: int,
    step: int,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
def felloe_expand(
    device: felloe_device,
    x: felloe_tensor,
    rank: int,
    shape: ctypes.c_int64 | ctypes.Array[ctypes.c_int64] | None,
    y: felloe_tensor | ctypes.Array[felloe_tensor] | None,
    /,
) -> int: ...
