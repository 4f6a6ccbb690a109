#include "core/call.h"

static felloe_status activation(fl_call *call) {
    FL_TRY(fl_call_begin(call));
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

felloe_status felloe_sqrt(felloe_device *device, const felloe_tensor *x, felloe_tensor **y) {
    return activation(FL_FORWARD(FELLOE_OP_SQRT, .device = device, .x = x, .y = y));
}

felloe_status felloe_clip(felloe_device *device, const felloe_tensor *x, double low, double high, felloe_tensor **y) {
    fl_call *call = FL_FORWARD(FELLOE_OP_CLIP, .device = device, .x = x, .y = y);
    FL_TRY(fl_call_begin(call));
    FL_TRY(fl_call_read_bounds(call, low, high));
    return fl_call_run(call, &x->shape);
}
