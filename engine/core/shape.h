#ifndef FELLOE_CORE_SHAPE_H
#define FELLOE_CORE_SHAPE_H

#include "felloe_plugin.h"

typedef struct fl_shape {
    size_t rank;
    int64_t dims[FELLOE_MAX_RANK];
} fl_shape;

/* Room for every dimension at the full width of an int64_t. */
typedef struct fl_shape_text {
    char text[FELLOE_MAX_RANK * 22 + 4];
} fl_shape_text;

/* Copies and checks a caller's shape. */
felloe_status fl_shape_read(size_t rank, const int64_t *dims, fl_shape *shape);

/* Refuses a shape past the limits. The functions below it take only shapes that passed. */
felloe_status fl_shape_check(const char *context, const fl_shape *shape);

size_t fl_shape_count(const fl_shape *shape);
bool fl_shape_equal(const fl_shape *a, const fl_shape *b);
felloe_axis fl_shape_around(const fl_shape *shape, size_t axis);

/* Written as Python writes a tuple. */
fl_shape_text fl_shape_format(const fl_shape *shape);

#endif
