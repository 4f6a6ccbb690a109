/* Sums, products and means. */
#include <inttypes.h>

#include "core/walk.h"

static felloe_status begin_with_two(const fl_call *call) {
    if (call->y) *call->y = NULL;
    FL_REQUIRE_IN(call->name, call->x, "a");
    FL_REQUIRE_IN(call->name, call->w, "b");
    return fl_call_begin(call);
}

static felloe_status refuse_shapes(const fl_call *call, const char *rule) {
    return fl_fail(FELLOE_INVALID_SHAPE, "%s: the shapes %s and %s do not fit; %s", call->name,
                   fl_shape_format(&call->x->shape).text, fl_shape_format(&call->w->shape).text, rule);
}

static felloe_status arithmetic(fl_call *call) {
    FL_TRY(begin_with_two(call));
    if (!fl_walk_broadcasting(call, &call->x->shape, 1, &call->w->shape, 1))
        return refuse_shapes(call, "counted from the last, their sizes must be equal or 1");
    const fl_shape shape = fl_walk_shape(call);
    return fl_walk_run(call, &shape);
}

felloe_status felloe_add(felloe_device *device, const felloe_tensor *a, const felloe_tensor *b, felloe_tensor **y) {
    return arithmetic(FL_FORWARD(FELLOE_OP_ADD, .device = device, .x = a, .w = b, .y = y));
}

felloe_status felloe_subtract(felloe_device *device, const felloe_tensor *a, const felloe_tensor *b,
                              felloe_tensor **y) {
    return arithmetic(FL_FORWARD(FELLOE_OP_SUBTRACT, .device = device, .x = a, .w = b, .y = y));
}

felloe_status felloe_multiply(felloe_device *device, const felloe_tensor *a, const felloe_tensor *b,
                              felloe_tensor **y) {
    return arithmetic(FL_FORWARD(FELLOE_OP_MULTIPLY, .device = device, .x = a, .w = b, .y = y));
}

felloe_status felloe_divide(felloe_device *device, const felloe_tensor *a, const felloe_tensor *b, felloe_tensor **y) {
    return arithmetic(FL_FORWARD(FELLOE_OP_DIVIDE, .device = device, .x = a, .w = b, .y = y));
}

felloe_status felloe_matmul(felloe_device *device, const felloe_tensor *a, const felloe_tensor *b, int transpose_a,
                            int transpose_b, felloe_tensor **y) {
    fl_call *call = FL_FORWARD(FELLOE_OP_MATMUL, .device = device, .x = a, .w = b, .y = y);
    FL_TRY(begin_with_two(call));
    fl_shape left = a->shape, right = b->shape;
    if (left.rank < 2 || right.rank < 2) return refuse_shapes(call, "each must have two or more axes");
    const int64_t *first = left.dims + (left.rank -= 2), *second = right.dims + (right.rank -= 2);
    const felloe_product product = {first[!!transpose_a], second[!transpose_b], first[!transpose_a], transpose_a != 0,
                                    transpose_b != 0};
    if (product.depth != second[!!transpose_b])
        return refuse_shapes(call, "the first must have as many columns as the second has rows");
    if (!fl_walk_broadcasting(call, &left, first[0] * first[1], &right, second[0] * second[1]))
        return refuse_shapes(call, "before the last two axes, their sizes must be equal or 1");
    call->job.product = product;
    fl_shape shape = fl_walk_shape(call);
    shape.dims[shape.rank++] = product.rows;
    shape.dims[shape.rank++] = product.columns;
    return fl_walk_run(call, &shape);
}

felloe_status felloe_mean(felloe_device *device, const felloe_tensor *x, int64_t first_axis, int64_t last_axis,
                          felloe_tensor **y) {
    fl_call *call = FL_FORWARD(FELLOE_OP_MEAN, .device = device, .x = x, .y = y);
    size_t first, last;
    FL_TRY(fl_call_begin(call));
    FL_TRY(fl_call_read_axis(call, first_axis, &first));
    FL_TRY(fl_call_read_axis(call, last_axis, &last));
    if (last < first)
        return fl_fail(FELLOE_INVALID_ARGUMENT, "mean: the last axis, %" PRId64 ", is before the first, %" PRId64,
                       last_axis, first_axis);
    fl_shape shape = x->shape;
    felloe_axis *axis = &call->job.axis;
    *axis = (felloe_axis){fl_shape_around(&shape, first).outer, 1, fl_shape_around(&shape, last).inner};
    for (size_t i = first; i <= last; shape.dims[i++] = 1) axis->length *= shape.dims[i];
    if (axis->length == 0)
        return fl_fail(FELLOE_INVALID_SHAPE, "mean: x has shape %s, and no values have no mean",
                       fl_shape_format(&x->shape).text);
    return fl_call_run(call, &shape);
}
