#include "core/call.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/registry.h"

felloe_status fl_call_begin(const fl_call *call) {
    if (call->y) *call->y = NULL;
    if (call->dx) *call->dx = NULL;
    if (call->dw) *call->dw = NULL;

    const bool has_weights = call->job.op == FELLOE_OP_CONV2D || call->job.op == FELLOE_OP_CONVOLVE;
    FL_REQUIRE_IN(call->name, call->device, "device");
    FL_REQUIRE_IN(call->name, call->x, "x");
    if (has_weights) FL_REQUIRE_IN(call->name, call->w, "w");
    if (!call->job.backward) {
        FL_REQUIRE_IN(call->name, call->y, "y");
        return FELLOE_OK;
    }
    FL_REQUIRE_IN(call->name, call->dy, "dy");
    FL_REQUIRE_IN(call->name, call->dx, "dx");
    if (has_weights) FL_REQUIRE_IN(call->name, call->dw, "dw");
    if (call->dx == call->dw)
        return fl_fail(FELLOE_INVALID_ARGUMENT, "%s: dx and dw are one variable; pass two", call->name);
    return FELLOE_OK;
}

felloe_status fl_call_check_range(const fl_call *call, const char *argument, int64_t value, int64_t lowest) {
    if (value >= lowest && value <= FELLOE_MAX_ELEMENTS) return FELLOE_OK;
    return fl_fail(value < lowest ? FELLOE_INVALID_ARGUMENT : FELLOE_TOO_LARGE,
                   "%s: %s is %" PRId64 "; it must be from %" PRId64 " to %d", call->name, argument, value,
                   lowest, FELLOE_MAX_ELEMENTS);
}

felloe_status fl_call_read_axis(const fl_call *call, int64_t given, size_t *axis) {
    const int64_t rank = (int64_t)call->x->shape.rank;
    if (given < -rank || given >= rank)
        return fl_fail(FELLOE_INVALID_ARGUMENT, "%s: a tensor of shape %s has no axis %" PRId64, call->name,
                       fl_shape_format(&call->x->shape).text, given);
    *axis = (size_t)(given < 0 ? given + rank : given);
    return FELLOE_OK;
}

felloe_status fl_call_read_bounds(fl_call *call, double low, double high) {
    if (isnan(low) || isnan(high))
        return fl_fail(FELLOE_INVALID_ARGUMENT, "%s: a bound is NaN; pass an infinity for none", call->name);
    call->job.low = (float)low;
    call->job.high = (float)high;
    return FELLOE_OK;
}

felloe_status fl_call_check_device(const fl_call *call) {
    if (fl_device_runs(call->device, call->job.op)) return FELLOE_OK;
    return fl_fail(FELLOE_UNSUPPORTED, "%s: the plug-in of %s lacks this operation; update it, or use the cpu device",
                   call->name, call->device->driver->name);
}

static bool has_outline(const fl_call *call) {
    const felloe_tensor *operands[] = {call->x, call->w, call->dy, call->bias, call->addend};
    for (size_t i = 0; i < sizeof operands / sizeof *operands; i++)
        if (operands[i] && fl_tensor_is_outline(operands[i])) return true;
    return false;
}

static felloe_status allocate_result(const felloe_driver *driver, const fl_shape *shape, felloe_tensor **result,
                                     felloe_buffer *buffer) {
    FL_TRY(fl_tensor_allocate(driver, shape, result));
    *buffer = (*result)->original.buffer;
    return FELLOE_OK;
}

static felloe_status clear(const felloe_driver *driver, felloe_buffer buffer, size_t bytes) {
    if (bytes == 0) return FELLOE_OK;
    if (driver->host_memory) {
        memset(buffer, 0, bytes);
        return FELLOE_OK;
    }
    void *zeros = calloc(bytes, 1);
    if (!zeros) return fl_fail(FELLOE_OUT_OF_MEMORY, "out of memory for a result of zeros; free some tensors");
    const felloe_status status = driver->upload(driver, buffer, zeros, bytes);
    free(zeros);
    return status;
}

static felloe_status compute(fl_call *call, const fl_shape *y_shape) {
    const felloe_driver *driver = has_outline(call) ? NULL : call->device->driver;
    felloe_job *job = &call->job;
    if (driver) FL_TRY(fl_call_check_device(call));
    if (call->y) FL_TRY(allocate_result(driver, y_shape, call->y, &job->y));
    if (call->dx) FL_TRY(allocate_result(driver, &call->x->shape, call->dx, &job->dx));
    if (call->dw) FL_TRY(allocate_result(driver, &call->w->shape, call->dw, &job->dw));

    if (!driver || (call->y && (*call->y)->bytes == 0)) return FELLOE_OK;
    /* With an empty x, dw and a matrix product are sums of no terms. */
    if (call->x->bytes == 0 && job->backward) return call->dw ? clear(driver, job->dw, call->w->bytes) : FELLOE_OK;
    if (call->x->bytes == 0 && job->op == FELLOE_OP_MATMUL) return clear(driver, job->y, (*call->y)->bytes);

    job->struct_size = sizeof *job;
    job->count = (int64_t)fl_shape_count(y_shape);
    if (call->bias) FL_TRY(fl_tensor_buffer(call->bias, driver, &job->bias));
    if (call->addend) FL_TRY(fl_tensor_buffer(call->addend, driver, &job->addend));
    FL_TRY(fl_tensor_buffer(call->x, driver, &job->x));
    if (call->w) FL_TRY(fl_tensor_buffer(call->w, driver, &job->w));
    if (call->dy) FL_TRY(fl_tensor_buffer(call->dy, driver, &job->dy));
    return driver->run(driver, job);
}

static void discard(felloe_tensor **result) {
    if (!result) return;
    felloe_tensor_free(*result);
    *result = NULL;
}

felloe_status fl_call_run(fl_call *call, const fl_shape *y_shape) {
    FL_TRY(fl_shape_check(call->name, y_shape));
    if (call->dy && !fl_shape_equal(&call->dy->shape, y_shape))
        return fl_fail(FELLOE_INVALID_SHAPE, "%s: dy has shape %s; it must have the forward result's, %s",
                       call->name, fl_shape_format(&call->dy->shape).text, fl_shape_format(y_shape).text);

    const felloe_status status = compute(call, y_shape);
    if (status != FELLOE_OK) {
        discard(call->y);
        discard(call->dx);
        discard(call->dw);
    }
    return status;
}
