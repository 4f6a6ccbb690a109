/* The part that all operations share. Each one begins a call, describes its job, and runs it. */
#ifndef FELLOE_CORE_CALL_H
#define FELLOE_CORE_CALL_H

#include "core/error.h"
#include "core/tensor.h"

typedef struct fl_call {
    const char *name;
    felloe_device *device;
    const felloe_tensor *x, *w, *dy, *bias, *addend;
    felloe_tensor **y, **dx, **dw;
    felloe_job job;
} fl_call;

/* These name a call after the public function that makes it, less the prefix. */
#define FL_CALL_NAME (&__func__[sizeof "felloe_" - 1])
#define FL_FORWARD(operation, ...) \
    (&(fl_call){.name = FL_CALL_NAME, .job = {.op = operation, .backward = false}, __VA_ARGS__})
#define FL_BACKWARD(operation, ...) \
    (&(fl_call){.name = FL_CALL_NAME, .job = {.op = operation, .backward = true}, __VA_ARGS__})

/* Sets the results to null, and refuses null arguments. */
felloe_status fl_call_begin(const fl_call *call);

/* Refuses an integer argument outside lowest..FELLOE_MAX_ELEMENTS. */
felloe_status fl_call_check_range(const fl_call *call, const char *argument, int64_t value, int64_t lowest);

/* Refuses an axis that x lacks, and counts a negative one from the last. */
felloe_status fl_call_read_axis(const fl_call *call, int64_t given, size_t *axis);

/* Refuses a NaN, and rounds the rest to float32. */
felloe_status fl_call_read_bounds(fl_call *call, double low, double high);

/* Refuses an operation that the device lacks. */
felloe_status fl_call_check_device(const fl_call *call);

/* Checks dy against the forward result's shape, allocates the results and has the device fill them. */
felloe_status fl_call_run(fl_call *call, const fl_shape *y_shape);

#endif
