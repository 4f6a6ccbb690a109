#include "core/call.h"

static felloe_status activation(fl_call *call) {
    FL_TRY(fl_call_begin(call));
    call->job.count = (int64_t)fl_shape_count(&call->x->shape);
    return fl_call_run(call, &call->x->shape);
}

felloe_status felloe_sigmoid(felloe_device *device, const felloe_tensor *x, felloe_tensor **y) {
    return activation(FL_FORWARD(FELLOE_OP_SIGMOID, .device = device, .x = x, .y = y));
}

felloe_status felloe_sigmoid_backward(felloe_device *device, const felloe_tensor *dy, const felloe_tensor *x,
                                      felloe_tensor **dx) {
    return activation(FL_BACKWARD(FELLOE_OP_SIGMOID, .device = device, .dy = dy, .x = x, .dx = dx));
}

felloe_status felloe_relu(felloe_device *device, const felloe_tensor *x, felloe_tensor **y) {
    return activation(FL_FORWARD(FELLOE_OP_RELU, .device = device, .x = x, .y = y));
}

felloe_status felloe_relu_backward(felloe_device *device, const felloe_tensor *dy, const felloe_tensor *x,
                                   felloe_tensor **dx) {
    return activation(FL_BACKWARD(FELLOE_OP_RELU, .device = device, .dy = dy, .x = x, .dx = dx));
}

felloe_status felloe_tanh(felloe_device *device, const felloe_tensor *x, felloe_tensor **y) {
    return activation(FL_FORWARD(FELLOE_OP_TANH, .device = device, .x = x, .y = y));
}

felloe_status felloe_tanh_backward(felloe_device *device, const felloe_tensor *dy, const felloe_tensor *x,
                                   felloe_tensor **dx) {
    return activation(FL_BACKWARD(FELLOE_OP_TANH, .device = device, .dy = dy, .x = x, .dx = dx));
}
