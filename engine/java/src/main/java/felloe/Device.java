package felloe;

import com.sun.jna.Pointer;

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

    private static Tensor run(Tensor x, Operation operation) {
        return x.with("x", in -> {
            Pointer result = Call.begin().first;
            Call.check(operation.call(in, result));
            return new Tensor(result);
        });
    }
}
