#include "core/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"

/* The size of a tensor in bytes, and so every offset into it, fits a ptrdiff_t. */
#if PTRDIFF_MAX / 4 < FELLOE_MAX_ELEMENTS
#define MOST_ELEMENTS ((int)(PTRDIFF_MAX / 4))
#define WHOSE_LIMIT " in a 32-bit process"
#else
#define MOST_ELEMENTS FELLOE_MAX_ELEMENTS
#define WHOSE_LIMIT ""
#endif

felloe_status fl_shape_read(size_t rank, const int64_t *dims, fl_shape *shape) {
    if (rank > FELLOE_MAX_RANK)
        return fl_fail(FELLOE_TOO_LARGE, "tensor: rank %" PRIu64 " is over the limit of %d; merge some axes",
                       (uint64_t)rank, FELLOE_MAX_RANK);
    if (rank > 0) FL_REQUIRE_IN("tensor", dims, "shape");
    shape->rank = rank;
    for (size_t i = 0; i < rank; i++) shape->dims[i] = dims[i];
    return fl_shape_check("tensor", shape);
}

felloe_status fl_shape_check(const char *context, const fl_shape *shape) {
    int64_t product = 1;
    for (size_t i = 0; i < shape->rank; i++) {
        const int64_t dim = shape->dims[i];
        if (dim < 0)
            return fl_fail(FELLOE_INVALID_SHAPE, "%s: shape %s has a negative size; each must be 0 or more",
                           context, fl_shape_format(shape).text);
        if (dim > MOST_ELEMENTS / product)
            return fl_fail(FELLOE_TOO_LARGE,
                           "%s: shape %s is over the limit of %d elements" WHOSE_LIMIT "; work in smaller pieces",
                           context, fl_shape_format(shape).text, MOST_ELEMENTS);
        /* Skipping zeros bounds every partial product too, so no index can overflow. */
        if (dim > 0) product *= dim;
    }
    return FELLOE_OK;
}

static int64_t product_between(const fl_shape *shape, size_t begin, size_t end) {
    int64_t product = 1;
    for (size_t i = begin; i < end; i++) product *= shape->dims[i];
    return product;
}

size_t fl_shape_count(const fl_shape *shape) { return (size_t)product_between(shape, 0, shape->rank); }

bool fl_shape_equal(const fl_shape *a, const fl_shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

felloe_axis fl_shape_around(const fl_shape *shape, size_t axis) {
    return (felloe_axis){
        .outer = product_between(shape, 0, axis),
        .length = shape->rank ? shape->dims[axis] : 1,
        .inner = product_between(shape, axis + 1, shape->rank),
    };
}

fl_shape_text fl_shape_format(const fl_shape *shape) {
    fl_shape_text out = {"("};
    size_t used = 1;
    for (size_t i = 0; i < shape->rank; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64, i ? ", " : "",
                                 shape->dims[i]);
    snprintf(out.text + used, sizeof out.text - used, "%s", shape->rank == 1 ? ",)" : ")");
    return out;
}

felloe_status felloe_shape_count(size_t rank, const int64_t *shape, size_t *count) {
    FL_REQUIRE(count);
    fl_shape checked;
    FL_TRY(fl_shape_read(rank, shape, &checked));
    *count = fl_shape_count(&checked);
    return FELLOE_OK;
}
