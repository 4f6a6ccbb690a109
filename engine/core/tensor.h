#ifndef FELLOE_CORE_TENSOR_H
#define FELLOE_CORE_TENSOR_H

#include "core/shape.h"

struct felloe_tensor {
    fl_shape shape;
    size_t bytes;
    const fl_driver *driver; /* holds the buffer */
    fl_buffer buffer;
};

/* Makes a tensor of a checked shape, with its values uninitialised. */
felloe_status fl_tensor_allocate(const fl_driver *driver, const fl_shape *shape, felloe_tensor **tensor);

#endif
