/* Convolution and pooling: the operations that slide a window over images. */
#include <inttypes.h>

#include "core/call.h"

typedef struct pair {
    int64_t h, w;
} pair;

static felloe_status check_images(const fl_call *call) {
    const fl_shape *x = &call->x->shape;
    if (x->rank != 3 && x->rank != 4)
        return fl_fail(FELLOE_INVALID_SHAPE, "%s: x has shape %s; it must be (N, C, H, W) or (C, H, W)",
                       call->name, fl_shape_format(x).text);
    for (size_t i = x->rank - 3; i < x->rank; i++)
        if (x->dims[i] == 0)
            return fl_fail(FELLOE_INVALID_SHAPE, "%s: x has shape %s; C, H and W must be at least 1",
                           call->name, fl_shape_format(x).text);
    return FELLOE_OK;
}

static int64_t channels_of(const felloe_tensor *images) { return images->shape.dims[images->shape.rank - 3]; }

static felloe_status plan_slide(const fl_call *call, const char *side, felloe_slide *slide) {
    FL_TRY(fl_call_check_range(call, "kernel", slide->kernel, 1));
    FL_TRY(fl_call_check_range(call, "stride", slide->stride, 1));
    FL_TRY(fl_call_check_range(call, "padding", slide->padding, 0));
    /* With more, a pooling window could hold nothing but padding. */
    if (call->job.op != FELLOE_OP_CONV2D && slide->padding > slide->kernel / 2)
        return fl_fail(FELLOE_INVALID_ARGUMENT,
                       "%s: padding is %" PRId64 "; it must be at most half of the kernel's %s, %" PRId64,
                       call->name, slide->padding, side, slide->kernel);
    const int64_t padded = slide->input + 2 * slide->padding;
    if (slide->kernel > padded)
        return fl_fail(FELLOE_INVALID_SHAPE,
                       "%s: the kernel's %s, %" PRId64 ", is over the padded input's, %" PRId64
                       "; use a smaller kernel or more padding",
                       call->name, side, slide->kernel, padded);
    slide->output = (padded - slide->kernel) / slide->stride + 1;
    return FELLOE_OK;
}

static felloe_status run_window(fl_call *call, int64_t out_channels, pair kernel, pair stride, pair padding) {
    fl_shape shape = call->x->shape;
    int64_t *image = shape.dims + shape.rank - 3;
    felloe_window *window = &call->job.window;
    *window = (felloe_window){
        .batch = shape.rank == 4 ? shape.dims[0] : 1,
        .in_channels = image[0],
        .out_channels = out_channels,
        .rows = {.input = image[1], .kernel = kernel.h, .stride = stride.h, .padding = padding.h},
        .columns = {.input = image[2], .kernel = kernel.w, .stride = stride.w, .padding = padding.w},
    };
    FL_TRY(plan_slide(call, "height", &window->rows));
    FL_TRY(plan_slide(call, "width", &window->columns));
    image[0] = out_channels;
    image[1] = window->rows.output;
    image[2] = window->columns.output;
    return fl_call_run(call, &shape);
}

static felloe_status conv2d(fl_call *call, pair stride, pair padding) {
    FL_TRY(fl_call_begin(call));
    FL_TRY(check_images(call));
    const fl_shape *w = &call->w->shape;
    if (w->rank != 4 || call->w->bytes == 0)
        return fl_fail(FELLOE_INVALID_SHAPE,
                       "%s: w has shape %s; it must be (filters, C, height, width), each at least 1",
                       call->name, fl_shape_format(w).text);
    if (w->dims[1] != channels_of(call->x))
        return fl_fail(FELLOE_INVALID_SHAPE,
                       "%s: x of shape %s has %" PRId64 " channels, and w of shape %s has %" PRId64
                       "; they must be equal",
                       call->name, fl_shape_format(&call->x->shape).text, channels_of(call->x),
                       fl_shape_format(w).text, w->dims[1]);
    return run_window(call, w->dims[0], (pair){w->dims[2], w->dims[3]}, stride, padding);
}

static felloe_status pool2d(fl_call *call, pair kernel, pair stride, pair padding) {
    FL_TRY(fl_call_begin(call));
    FL_TRY(check_images(call));
    return run_window(call, channels_of(call->x), kernel, stride, padding);
}

felloe_status felloe_conv2d(felloe_device *device, const felloe_tensor *x, const felloe_tensor *w,
                            int64_t stride_h, int64_t stride_w, int64_t padding_h, int64_t padding_w,
                            felloe_tensor **y) {
    return conv2d(FL_FORWARD(FELLOE_OP_CONV2D, .device = device, .x = x, .w = w, .y = y), (pair){stride_h, stride_w},
                  (pair){padding_h, padding_w});
}

felloe_status felloe_conv2d_backward(felloe_device *device, const felloe_tensor *dy, const felloe_tensor *x,
                                     const felloe_tensor *w, int64_t stride_h, int64_t stride_w,
                                     int64_t padding_h, int64_t padding_w, felloe_tensor **dx,
                                     felloe_tensor **dw) {
    return conv2d(FL_BACKWARD(FELLOE_OP_CONV2D, .device = device, .dy = dy, .x = x, .w = w, .dx = dx, .dw = dw),
                  (pair){stride_h, stride_w}, (pair){padding_h, padding_w});
}

felloe_status felloe_max_pool2d(felloe_device *device, const felloe_tensor *x, int64_t kernel_h,
                                int64_t kernel_w, int64_t stride_h, int64_t stride_w, int64_t padding_h,
                                int64_t padding_w, felloe_tensor **y) {
    return pool2d(FL_FORWARD(FELLOE_OP_MAX_POOL2D, .device = device, .x = x, .y = y), (pair){kernel_h, kernel_w},
                  (pair){stride_h, stride_w}, (pair){padding_h, padding_w});
}

felloe_status felloe_max_pool2d_backward(felloe_device *device, const felloe_tensor *dy,
                                         const felloe_tensor *x, int64_t kernel_h, int64_t kernel_w,
                                         int64_t stride_h, int64_t stride_w, int64_t padding_h,
                                         int64_t padding_w, felloe_tensor **dx) {
    return pool2d(FL_BACKWARD(FELLOE_OP_MAX_POOL2D, .device = device, .dy = dy, .x = x, .dx = dx),
                  (pair){kernel_h, kernel_w}, (pair){stride_h, stride_w}, (pair){padding_h, padding_w});
}

felloe_status felloe_avg_pool2d(felloe_device *device, const felloe_tensor *x, int64_t kernel_h,
                                int64_t kernel_w, int64_t stride_h, int64_t stride_w, int64_t padding_h,
                                int64_t padding_w, felloe_tensor **y) {
    return pool2d(FL_FORWARD(FELLOE_OP_AVG_POOL2D, .device = device, .x = x, .y = y), (pair){kernel_h, kernel_w},
                  (pair){stride_h, stride_w}, (pair){padding_h, padding_w});
}

felloe_status felloe_avg_pool2d_backward(felloe_device *device, const felloe_tensor *dy,
                                         const felloe_tensor *x, int64_t kernel_h, int64_t kernel_w,
                                         int64_t stride_h, int64_t stride_w, int64_t padding_h,
                                         int64_t padding_w, felloe_tensor **dx) {
    return pool2d(FL_BACKWARD(FELLOE_OP_AVG_POOL2D, .device = device, .dy = dy, .x = x, .dx = dx),
                  (pair){kernel_h, kernel_w}, (pair){stride_h, stride_w}, (pair){padding_h, padding_w});
}
