#include <float.h>
#include <math.h>

#include "core/call.h"

static felloe_status check_finite(const fl_call *call, const char *argument, double value) {
    if (fabs(value) <= FLT_MAX) return FELLOE_OK;
    return fl_fail(FELLOE_INVALID_ARGUMENT, "%s: %s is %g; it must be a finite float32", call->name, argument,
                   value);
}

static felloe_status lrn(fl_call *call, int64_t size, double alpha, double beta, double k) {
    FL_TRY(fl_call_begin(call));
    FL_TRY(fl_call_check_range(call, "size", size, 1));
    FL_TRY(check_finite(call, "alpha", alpha));
    FL_TRY(check_finite(call, "beta", beta));
    FL_TRY(check_finite(call, "k", k));
    const fl_shape *shape = &call->x->shape;
    if (shape->rank < 3)
        return fl_fail(FELLOE_INVALID_SHAPE, "%s: x has shape %s; it must be (N, C, ...) with 3 or more axes",
                       call->name, fl_shape_format(shape).text);
    call->job.lrn = (felloe_lrn_window){
        .channels = fl_shape_around(shape, 1),
        .before = size / 2,
        .after = (size - 1) / 2,
        .scale = (float)(alpha / (double)size),
        .beta = (float)beta,
        .k = (float)k,
    };
    return fl_call_run(call, shape);
}

felloe_status felloe_lrn(felloe_device *device, const felloe_tensor *x, int64_t size, double alpha,
                         double beta, double k, felloe_tensor **y) {
    return lrn(FL_FORWARD(FELLOE_OP_LRN, .device = device, .x = x, .y = y), size, alpha, beta, k);
}

felloe_status felloe_lrn_backward(felloe_device *device, const felloe_tensor *dy, const felloe_tensor *x,
                                  int64_t size, double alpha, double beta, double k, felloe_tensor **dx) {
    return lrn(FL_BACKWARD(FELLOE_OP_LRN, .device = device, .dy = dy, .x = x, .dx = dx), size, alpha, beta, k);
}
