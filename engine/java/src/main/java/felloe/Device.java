package felloe;

import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.util.List;
import java.util.function.Function;

/**
 * Runs operations, each with the meaning of PyTorch's. Get one from {@link Felloe#device}. Threads may share it.
 *
 * <p>{@code opBackward} takes {@code dy}, the gradient at op's result, and then op's own arguments. It gives the
 * gradient at {@code x}.
 */
public final class Device {
    private final Pointer device;

    Device(Pointer device) {
        this.device = device;
    }

    /** What {@link Felloe#device(String)} takes to give this device. */
    public String name() {
        Call call = Call.begin();
        Call.check(Abi.felloe_device_name(device, call.first));
        return Call.text(call.first);
    }

    /** A line for people, whose wording may change. */
    public String description() {
        Call call = Call.begin();
        Call.check(Abi.felloe_device_description(device, call.first));
        return Call.text(call.first);
    }

    public Tensor sigmoid(Tensor x) {
        return run(x, (in, y) -> Abi.felloe_sigmoid(device, in, y));
    }

    public Tensor sigmoidBackward(Tensor dy, Tensor x) {
        return dy.with("dy", slope -> run(x, (in, dx) -> Abi.felloe_sigmoid_backward(device, slope, in, dx)));
    }

    public Tensor relu(Tensor x) {
        return run(x, (in, y) -> Abi.felloe_relu(device, in, y));
    }

    public Tensor reluBackward(Tensor dy, Tensor x) {
        return dy.with("dy", slope -> run(x, (in, dx) -> Abi.felloe_relu_backward(device, slope, in, dx)));
    }

    public Tensor tanh(Tensor x) {
        return run(x, (in, y) -> Abi.felloe_tanh(device, in, y));
    }

    public Tensor tanhBackward(Tensor dy, Tensor x) {
        return dy.with("dy", slope -> run(x, (in, dx) -> Abi.felloe_tanh_backward(device, slope, in, dx)));
    }

    /** A negative axis counts from the last. */
    public Tensor softmax(Tensor x, int axis) {
        return run(x, (in, y) -> Abi.felloe_softmax(device, in, axis, y));
    }

    public Tensor softmaxBackward(Tensor dy, Tensor x, int axis) {
        return dy.with("dy", slope -> run(x, (in, dx) -> Abi.felloe_softmax_backward(device, slope, in, axis, dx)));
    }

    /** x / (k + alpha * the mean of x squared over {@code size} neighbouring channels)^beta, for x of (N, C, ...). */
    public Tensor lrn(Tensor x, long size, double alpha, double beta, double k) {
        return run(x, (in, y) -> Abi.felloe_lrn(device, in, size, alpha, beta, k, y));
    }

    public Tensor lrnBackward(Tensor dy, Tensor x, long size, double alpha, double beta, double k) {
        return dy.with(
                "dy",
                slope -> run(x, (in, dx) -> Abi.felloe_lrn_backward(device, slope, in, size, alpha, beta, k, dx)));
    }

    /** Cross-correlates x, (N, C, H, W) or (C, H, W), with w, (filters, C, height, width). */
    public Tensor conv2d(Tensor x, Tensor w, Size stride, Size padding) {
        return w.with(
                "w",
                weights -> run(
                        x,
                        (in, y) -> Abi.felloe_conv2d(
                                device,
                                in,
                                weights,
                                stride.height(),
                                stride.width(),
                                padding.height(),
                                padding.width(),
                                y)));
    }

    public Gradients conv2dBackward(Tensor dy, Tensor x, Tensor w, Size stride, Size padding) {
        Pointer dw = Call.begin().second;
        Tensor dx = dy.with(
                "dy",
                slope -> w.with(
                        "w",
                        weights -> run(
                                x,
                                (in, result) -> Abi.felloe_conv2d_backward(
                                        device,
                                        slope,
                                        in,
                                        weights,
                                        stride.height(),
                                        stride.width(),
                                        padding.height(),
                                        padding.width(),
                                        result,
                                        dw))));
        return new Gradients(dx, new Tensor(dw));
    }

    /** Padding never wins. */
    public Tensor maxPool2d(Tensor x, Size kernel, Size stride, Size padding) {
        return run(
                x,
                (in, y) -> Abi.felloe_max_pool2d(
                        device,
                        in,
                        kernel.height(),
                        kernel.width(),
                        stride.height(),
                        stride.width(),
                        padding.height(),
                        padding.width(),
                        y));
    }

    public Tensor maxPool2dBackward(Tensor dy, Tensor x, Size kernel, Size stride, Size padding) {
        return dy.with(
                "dy",
                slope -> run(
                        x,
                        (in, dx) -> Abi.felloe_max_pool2d_backward(
                                device,
                                slope,
                                in,
                                kernel.height(),
                                kernel.width(),
                                stride.height(),
                                stride.width(),
                                padding.height(),
                                padding.width(),
                                dx)));
    }

    /** Padding counts as zeros. */
    public Tensor avgPool2d(Tensor x, Size kernel, Size stride, Size padding) {
        return run(
                x,
                (in, y) -> Abi.felloe_avg_pool2d(
                        device,
                        in,
                        kernel.height(),
                        kernel.width(),
                        stride.height(),
                        stride.width(),
                        padding.height(),
                        padding.width(),
                        y));
    }

    public Tensor avgPool2dBackward(Tensor dy, Tensor x, Size kernel, Size stride, Size padding) {
        return dy.with(
                "dy",
                slope -> run(
                        x,
                        (in, dx) -> Abi.felloe_avg_pool2d_backward(
                                device,
                                slope,
                                in,
                                kernel.height(),
                                kernel.width(),
                                stride.height(),
                                stride.width(),
                                padding.height(),
                                padding.width(),
                                dx)));
    }

    /** clip(convolution + bias + addend, low, high), for w of (filters, C / groups, height, width). Both may be null. */
    public Tensor convolve(
            Tensor x, Tensor w, Tensor bias, Tensor addend, Window window, long groups, double low, double high) {
        return w.with(
                "w",
                weights -> withOptional(
                        bias,
                        "bias",
                        offsets -> withOptional(
                                addend,
                                "addend",
                                other -> run(
                                        x,
                                        (in, y) -> Abi.felloe_convolve(
                                                device,
                                                in,
                                                weights,
                                                offsets,
                                                other,
                                                window.numbers(),
                                                groups,
                                                low,
                                                high,
                                                y)))));
    }

    /** With {@code ceilMode}, a last window may overhang the padding. */
    public Tensor pool(Tensor x, Pooling kind, Size kernel, Window window, boolean ceilMode) {
        return run(
                x,
                (in, y) -> Abi.felloe_pool(
                        device,
                        in,
                        kind.number,
                        kernel.height(),
                        kernel.width(),
                        window.numbers(),
                        ceilMode ? 1 : 0,
                        y));
    }

    /** The products of the matrices in the last two axes. The other axes broadcast. */
    public Tensor matmul(Tensor a, Tensor b, boolean transposeA, boolean transposeB) {
        return b.with(
                "b",
                second -> run(
                        a,
                        (first, y) ->
                                Abi.felloe_matmul(device, first, second, transposeA ? 1 : 0, transposeB ? 1 : 0, y)));
    }

    /** It broadcasts. */
    public Tensor add(Tensor a, Tensor b) {
        return b.with("b", second -> run(a, (first, y) -> Abi.felloe_add(device, first, second, y)));
    }

    /** It broadcasts. */
    public Tensor subtract(Tensor a, Tensor b) {
        return b.with("b", second -> run(a, (first, y) -> Abi.felloe_subtract(device, first, second, y)));
    }

    /** It broadcasts. */
    public Tensor multiply(Tensor a, Tensor b) {
        return b.with("b", second -> run(a, (first, y) -> Abi.felloe_multiply(device, first, second, y)));
    }

    /** It broadcasts. */
    public Tensor divide(Tensor a, Tensor b) {
        return b.with("b", second -> run(a, (first, y) -> Abi.felloe_divide(device, first, second, y)));
    }

    public Tensor clip(Tensor x, double low, double high) {
        return run(x, (in, y) -> Abi.felloe_clip(device, in, low, high, y));
    }

    public Tensor sqrt(Tensor x) {
        return run(x, (in, y) -> Abi.felloe_sqrt(device, in, y));
    }

    /** The mean over the axes from the first to the last, both included. Each keeps a size of 1. */
    public Tensor mean(Tensor x, int firstAxis, int lastAxis) {
        return run(x, (in, y) -> Abi.felloe_mean(device, in, firstAxis, lastAxis, y));
    }

    public Tensor concat(List<Tensor> tensors, int axis) {
        Call call = Call.begin();
        List<Tensor> all = List.copyOf(tensors);
        int used = 0;
        try (Memory pointers = new Memory((all.size() + 1L) * Native.POINTER_SIZE)) {
            for (; used < all.size(); used++) {
                pointers.setPointer(
                        (long) used * Native.POINTER_SIZE, all.get(used).handle.use("a tensor"));
            }
            Call.check(Abi.felloe_concat(device, new SizeT(used), pointers, axis, call.first));
            return new Tensor(call.first);
        } finally {
            all.subList(0, used).forEach(each -> each.handle.leave());
        }
    }

    /** With a width before and after each axis. Only {@link Padding#CONSTANT} uses the value. */
    public Tensor pad(Tensor x, long[] before, long[] after, Padding mode, double value) {
        if (before.length != after.length) {
            throw new ArgumentException("pad: before and after differ in length; give one number an axis");
        }
        return run(
                x,
                (in, y) -> Abi.felloe_pad(
                        device, in, new SizeT(before.length), before.clone(), after.clone(), mode.number, value, y));
    }

    /** Axis i of the result is axis order[i] of x. */
    public Tensor transpose(Tensor x, long... order) {
        return run(x, (in, y) -> Abi.felloe_transpose(device, in, new SizeT(order.length), order.clone(), y));
    }

    /** Along an axis, the {@code count} positions start, start + step, and so on. */
    public Tensor slice(Tensor x, int axis, long start, long count, long step) {
        return run(x, (in, y) -> Abi.felloe_slice(device, in, axis, start, count, step, y));
    }

    /** Broadcasts x against a shape. */
    public Tensor expand(Tensor x, long... shape) {
        return run(x, (in, y) -> Abi.felloe_expand(device, in, new SizeT(shape.length), shape.clone(), y));
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Device that && device.equals(that.device);
    }

    @Override
    public int hashCode() {
        return device.hashCode();
    }

    @Override
    public String toString() {
        return name() + ": " + description();
    }

    private interface Operation {
        int call(Pointer x, Pointer result);
    }

    private static Tensor withOptional(Tensor tensor, String name, Function<Pointer, Tensor> action) {
        return tensor == null ? action.apply(null) : tensor.with(name, action);
    }

    private static Tensor run(Tensor x, Operation operation) {
        return x.with("x", in -> {
            Pointer result = Call.begin().first;
            Call.check(operation.call(in, result));
            return new Tensor(result);
        });
    }
}
