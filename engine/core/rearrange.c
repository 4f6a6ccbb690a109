/* The operations that only move values. */
#include <inttypes.h>

#include "core/registry.h"
#include "core/walk.h"

#define REARRANGING FL_FORWARD(FELLOE_OP_REARRANGE, .device = device, .x = x, .y = y)

static felloe_status run(fl_call *call) {
    const fl_shape shape = fl_walk_shape(call);
    return fl_walk_run(call, &shape);
}

static felloe_status check_list(const fl_call *call, const char *name, size_t rank, const int64_t *numbers) {
    if (rank != call->x->shape.rank)
        return fl_fail(FELLOE_INVALID_ARGUMENT, "%s: x has shape %s, and %s has %" PRIu64 " numbers; give one an axis",
                       call->name, fl_shape_format(&call->x->shape).text, name, (uint64_t)rank);
    if (rank) FL_REQUIRE_IN(call->name, numbers, name);
    return FELLOE_OK;
}

felloe_status felloe_pad(felloe_device *device, const felloe_tensor *x, size_t rank, const int64_t *before,
                         const int64_t *after, felloe_padding mode, double value, felloe_tensor **y) {
    fl_call *call = REARRANGING;
    FL_TRY(fl_call_begin(call));
    FL_TRY(check_list(call, "before", rank, before));
    FL_TRY(check_list(call, "after", rank, after));
    if ((unsigned)mode > FELLOE_PAD_WRAP)
        return fl_fail(FELLOE_INVALID_ARGUMENT, "pad: there is no mode %d", (int)mode);
    fl_walk_plainly(call);
    for (size_t i = 0; i < rank; i++) {
        felloe_walk *walk = &call->job.walks[i];
        FL_TRY(fl_call_check_range(call, "padding", before[i], 0));
        FL_TRY(fl_call_check_range(call, "padding", after[i], 0));
        walk->start = -before[i];
        walk->size += before[i] + after[i];
        if (mode != FELLOE_PAD_CONSTANT && walk->size && !walk->extent)
            return fl_fail(FELLOE_INVALID_SHAPE, "pad: x has shape %s, and so no values to repeat; pad with a constant",
                           fl_shape_format(&x->shape).text);
    }
    call->job.padding = mode;
    call->job.filler = (float)value;
    return run(call);
}

felloe_status felloe_transpose(felloe_device *device, const felloe_tensor *x, size_t rank, const int64_t *order,
                               felloe_tensor **y) {
    fl_call *call = REARRANGING;
    FL_TRY(fl_call_begin(call));
    FL_TRY(check_list(call, "order", rank, order));
    fl_walk_plainly(call);
    const felloe_job plain = call->job;
    bool taken[FELLOE_MAX_RANK] = {0};
    for (size_t i = 0, axis; i < rank; i++) {
        FL_TRY(fl_call_read_axis(call, order[i], &axis));
        if (taken[axis])
            return fl_fail(FELLOE_INVALID_ARGUMENT, "transpose: order has axis %" PRId64 " twice", order[i]);
        taken[axis] = true;
        call->job.walks[i] = plain.walks[axis];
    }
    return run(call);
}

felloe_status felloe_slice(felloe_device *device, const felloe_tensor *x, int64_t axis, int64_t start, int64_t count,
                           int64_t step, felloe_tensor **y) {
    fl_call *call = REARRANGING;
    size_t which;
    FL_TRY(fl_call_begin(call));
    FL_TRY(fl_call_read_axis(call, axis, &which));
    FL_TRY(fl_call_check_range(call, "count", count, 0));
    if (count < 2) step = 1;
    if (count < 1) start = 0;
    FL_TRY(fl_call_check_range(call, "start", start, 0));
    FL_TRY(fl_call_check_range(call, "step", step, -FELLOE_MAX_ELEMENTS));
    const int64_t extent = x->shape.dims[which], last = start + (count - 1) * step;
    if (count && (start >= extent || last < 0 || last >= extent))
        return fl_fail(FELLOE_INVALID_ARGUMENT,
                       "slice: positions %" PRId64 " to %" PRId64 " are not all in axis %" PRId64 " of shape %s", start,
                       last, axis, fl_shape_format(&x->shape).text);
    fl_walk_plainly(call);
    felloe_walk *walk = &call->job.walks[which];
    walk->size = count;
    walk->start = start;
    walk->step = step;
    return run(call);
}

felloe_status felloe_expand(felloe_device *device, const felloe_tensor *x, size_t rank, const int64_t *shape,
                            felloe_tensor **y) {
    fl_call *call = REARRANGING;
    fl_shape wanted;
    FL_TRY(fl_call_begin(call));
    FL_TRY(fl_shape_read(rank, shape, &wanted));
    if (!fl_walk_broadcasting(call, &x->shape, 1, &wanted, 0))
        return fl_fail(FELLOE_INVALID_SHAPE, "expand: shape %s does not broadcast against %s",
                       fl_shape_format(&x->shape).text, fl_shape_format(&wanted).text);
    return run(call);
}

static felloe_status place_all(fl_call *call, size_t count, const felloe_tensor *const *tensors, size_t axis) {
    const felloe_driver *driver = call->device->driver;
    felloe_job *job = &call->job;
    job->struct_size = sizeof *job;
    job->y = (*call->y)->original.buffer;
    job->count = (int64_t)fl_shape_count(&(*call->y)->shape);
    job->length = (*call->y)->shape.dims[axis];
    for (size_t i = 0; i < count; i++) {
        if (!tensors[i]->bytes) continue;
        job->axis = fl_shape_around(&tensors[i]->shape, axis);
        FL_TRY(fl_tensor_buffer(tensors[i], driver, &job->x));
        FL_TRY(driver->run(driver, job));
        job->offset += job->axis.length;
    }
    return FELLOE_OK;
}

felloe_status felloe_concat(felloe_device *device, size_t count, const felloe_tensor *const *tensors, int64_t axis,
                            felloe_tensor **y) {
    if (y) *y = NULL;
    if (!count) return fl_fail(FELLOE_INVALID_ARGUMENT, "concat: there are no tensors; give one or more");
    FL_REQUIRE_IN("concat", tensors, "tensors");
    for (size_t i = 0; i < count; i++) FL_REQUIRE_IN("concat", tensors[i], "a tensor");
    fl_call *call = FL_FORWARD(FELLOE_OP_PLACE, .device = device, .x = tensors[0], .y = y);
    size_t which;
    FL_TRY(fl_call_begin(call));
    FL_TRY(fl_call_read_axis(call, axis, &which));
    fl_shape shape = tensors[0]->shape;
    bool has_outline = fl_tensor_is_outline(tensors[0]);
    for (size_t i = 1; i < count; i++) {
        fl_shape other = tensors[i]->shape;
        other.dims[which] = shape.dims[which];
        if (!fl_shape_equal(&other, &shape))
            return fl_fail(FELLOE_INVALID_SHAPE, "concat: the shapes %s and %s may differ only in axis %" PRId64,
                           fl_shape_format(&tensors[0]->shape).text, fl_shape_format(&tensors[i]->shape).text, axis);
        shape.dims[which] += tensors[i]->shape.dims[which];
        FL_TRY(fl_shape_check(call->name, &shape));
        has_outline |= fl_tensor_is_outline(tensors[i]);
    }
    if (has_outline) return fl_tensor_allocate(NULL, &shape, y);
    FL_TRY(fl_call_check_device(call));
    FL_TRY(fl_tensor_allocate(device->driver, &shape, y));
    const felloe_status status = place_all(call, count, tensors, which);
    if (status != FELLOE_OK) {
        felloe_tensor_free(*y);
        *y = NULL;
    }
    return status;
}
