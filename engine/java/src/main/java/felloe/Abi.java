// Generated from the C header by bindgen. Do not edit.
package felloe;

import com.sun.jna.Pointer;
import java.nio.FloatBuffer;

final class Abi {
    static final int FELLOE_MAX_RANK = 8;
    static final int FELLOE_MAX_ELEMENTS = 2147483647;
    static final int FELLOE_WINDOW_LENGTH = 8;
    static final int FELLOE_OK = 0;
    static final int FELLOE_INVALID_ARGUMENT = 1;
    static final int FELLOE_INVALID_SHAPE = 2;
    static final int FELLOE_TOO_LARGE = 3;
    static final int FELLOE_OUT_OF_MEMORY = 4;
    static final int FELLOE_DEVICE_UNAVAILABLE = 5;
    static final int FELLOE_DEVICE_FAILED = 6;
    static final int FELLOE_BAD_PLUGIN = 7;
    static final int FELLOE_UNSUPPORTED = 8;
    static final int FELLOE_POOL_MAX = 0;
    static final int FELLOE_POOL_AVERAGE = 1;
    static final int FELLOE_POOL_AVERAGE_WITH_PADDING = 2;
    static final int FELLOE_PAD_CONSTANT = 0;
    static final int FELLOE_PAD_EDGE = 1;
    static final int FELLOE_PAD_REFLECT = 2;
    static final int FELLOE_PAD_WRAP = 3;

    private Abi() {}

    static native String felloe_version();
    static native String felloe_last_error();
    static native SizeT felloe_device_count();
    static native int felloe_device_at(SizeT index_, Pointer device_);
    static native int felloe_device_find(String name_, Pointer device_);
    static native int felloe_device_name(Pointer device_, Pointer name_);
    static native int felloe_device_description(Pointer device_, Pointer description_);
    static native SizeT felloe_unavailable_count();
    static native int felloe_unavailable_at(SizeT index_, Pointer name_, Pointer reason_);
    static native int felloe_plugin_load(String path_, Pointer kind_);
    static native int felloe_shape_count(SizeT rank_, long[] shape_, Pointer count_);
    static native int felloe_tensor_create(SizeT rank_, long[] shape_, FloatBuffer values_, SizeT count_, Pointer tensor_);
    static native int felloe_tensor_reshape(Pointer x_, SizeT rank_, long[] shape_, Pointer y_);
    static native int felloe_tensor_outline(SizeT rank_, long[] shape_, Pointer tensor_);
    static native void felloe_tensor_free(Pointer tensor_);
    static native int felloe_tensor_shape(Pointer tensor_, Pointer rank_, Pointer shape_);
    static native int felloe_tensor_values(Pointer tensor_, Pointer count_, Pointer values_);
    static native SizeT felloe_live_bytes();
    static native SizeT felloe_copied_bytes();
    static native long felloe_copied_bytes64();
    static native int felloe_sigmoid(Pointer device_, Pointer x_, Pointer y_);
    static native int felloe_sigmoid_backward(Pointer device_, Pointer dy_, Pointer x_, Pointer dx_);
    static native int felloe_relu(Pointer device_, Pointer x_, Pointer y_);
    static native int felloe_relu_backward(Pointer device_, Pointer dy_, Pointer x_, Pointer dx_);
    static native int felloe_tanh(Pointer device_, Pointer x_, Pointer y_);
    static native int felloe_tanh_backward(Pointer device_, Pointer dy_, Pointer x_, Pointer dx_);
    static native int felloe_softmax(Pointer device_, Pointer x_, long axis_, Pointer y_);
    static native int felloe_softmax_backward(Pointer device_, Pointer dy_, Pointer x_, long axis_, Pointer dx_);
    static native int felloe_lrn(Pointer device_, Pointer x_, long size_, double alpha_, double beta_, double k_, Pointer y_);
    static native int felloe_lrn_backward(Pointer device_, Pointer dy_, Pointer x_, long size_, double alpha_, double beta_, double k_, Pointer dx_);
    static native int felloe_conv2d(Pointer device_, Pointer x_, Pointer w_, long stride_h_, long stride_w_, long padding_h_, long padding_w_, Pointer y_);
    static native int felloe_conv2d_backward(Pointer device_, Pointer dy_, Pointer x_, Pointer w_, long stride_h_, long stride_w_, long padding_h_, long padding_w_, Pointer dx_, Pointer dw_);
    static native int felloe_max_pool2d(Pointer device_, Pointer x_, long kernel_h_, long kernel_w_, long stride_h_, long stride_w_, long padding_h_, long padding_w_, Pointer y_);
    static native int felloe_max_pool2d_backward(Pointer device_, Pointer dy_, Pointer x_, long kernel_h_, long kernel_w_, long stride_h_, long stride_w_, long padding_h_, long padding_w_, Pointer dx_);
    static native int felloe_avg_pool2d(Pointer device_, Pointer x_, long kernel_h_, long kernel_w_, long stride_h_, long stride_w_, long padding_h_, long padding_w_, Pointer y_);
    static native int felloe_avg_pool2d_backward(Pointer device_, Pointer dy_, Pointer x_, long kernel_h_, long kernel_w_, long stride_h_, long stride_w_, long padding_h_, long padding_w_, Pointer dx_);
    static native int felloe_convolve(Pointer device_, Pointer x_, Pointer w_, Pointer bias_, Pointer addend_, long[] window_, long groups_, double low_, double high_, Pointer y_);
    static native int felloe_pool(Pointer device_, Pointer x_, int kind_, long kernel_h_, long kernel_w_, long[] window_, int ceil_mode_, Pointer y_);
    static native int felloe_matmul(Pointer device_, Pointer a_, Pointer b_, int transpose_a_, int transpose_b_, Pointer y_);
    static native int felloe_add(Pointer device_, Pointer a_, Pointer b_, Pointer y_);
    static native int felloe_subtract(Pointer device_, Pointer a_, Pointer b_, Pointer y_);
    static native int felloe_multiply(Pointer device_, Pointer a_, Pointer b_, Pointer y_);
    static native int felloe_divide(Pointer device_, Pointer a_, Pointer b_, Pointer y_);
    static native int felloe_clip(Pointer device_, Pointer x_, double low_, double high_, Pointer y_);
    static native int felloe_sqrt(Pointer device_, Pointer x_, Pointer y_);
    static native int felloe_mean(Pointer device_, Pointer x_, long first_axis_, long last_axis_, Pointer y_);
    static native int felloe_concat(Pointer device_, SizeT count_, Pointer tensors_, long axis_, Pointer y_);
    static native int felloe_pad(Pointer device_, Pointer x_, SizeT rank_, long[] before_, long[] after_, int mode_, double value_, Pointer y_);
    static native int felloe_transpose(Pointer device_, Pointer x_, SizeT rank_, long[] order_, Pointer y_);
    static native int felloe_slice(Pointer device_, Pointer x_, long axis_, long start_, long count_, long step_, Pointer y_);
    static native int felloe_expand(Pointer device_, Pointer x_, SizeT rank_, long[] shape_, Pointer y_);
}
