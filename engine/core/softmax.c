#include <inttypes.h>

#include "core/call.h"

static felloe_status softmax(fl_call *call, int64_t axis) {
    FL_TRY(fl_call_begin(call));
    const fl_shape *shape = &call->x->shape;
    const int64_t axes = shape->rank ? (int64_t)shape->rank : 1;
    if (axis < -axes || axis >= axes)
        return fl_fail(FELLOE_INVALID_ARGUMENT,
                       "%s: axis is %" PRId64 "; for x of shape %s it must be from %" PRId64 " to %" PRId64,
                       call->name, axis, fl_shape_format(shape).text, -axes, axes - 1);
    call->job.axis = fl_shape_around(shape, (size_t)(axis < 0 ? axis + axes : axis));
    return fl_call_run(call, shape);
}

felloe_status felloe_softmax(felloe_device *device, const felloe_tensor *x, int64_t axis, felloe_tensor **y) {
    return softmax(FL_FORWARD(FELLOE_OP_SOFTMAX, .device = device, .x = x, .y = y), axis);
}

felloe_status felloe_softmax_backward(felloe_device *device, const felloe_tensor *dy, const felloe_tensor *x,
                                      int64_t axis, felloe_tensor **dx) {
    return softmax(FL_BACKWARD(FELLOE_OP_SOFTMAX, .device = device, .dy = dy, .x = x, .dx = dx), axis);
}
