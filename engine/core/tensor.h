#ifndef FELLOE_CORE_TENSOR_H
#define FELLOE_CORE_TENSOR_H

#include <stdatomic.h>

#include "core/shape.h"

/* A tensor's values in one device's memory. */
typedef struct fl_copy {
    const felloe_driver *driver;
    felloe_buffer buffer;
    _Atomic(struct fl_copy *) next;
} fl_copy;

/* Values never change, so every copy is the newest, and is kept until the tensor is freed. */
struct felloe_tensor {
    fl_shape shape;
    size_t bytes;
    fl_copy original;
};

/* Makes a tensor of a checked shape, with its values uninitialised. */
felloe_status fl_tensor_allocate(const felloe_driver *driver, const fl_shape *shape, felloe_tensor **tensor);

/* The values in memory that the driver can use, copied there if they never were. */
felloe_status fl_tensor_buffer(const felloe_tensor *tensor, const felloe_driver *driver, felloe_buffer *buffer);

#endif
