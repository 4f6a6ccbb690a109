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
    /* Its driver is null in an outline. */
    fl_copy original;
    /* The tensor whose copies hold the values: itself, or the one that it is a reshaping of. */
    felloe_tensor *owner;
    /* Of an owner: itself until it is freed, and each reshaping. */
    atomic_size_t users;
};

static inline bool fl_tensor_is_outline(const felloe_tensor *tensor) { return !tensor->owner->original.driver; }

/* Makes a tensor of a checked shape, with its values uninitialised; or with no driver, an outline. */
felloe_status fl_tensor_allocate(const felloe_driver *driver, const fl_shape *shape, felloe_tensor **tensor);

/* The values in memory that the driver can use, copied there if they never were. */
felloe_status fl_tensor_buffer(const felloe_tensor *tensor, const felloe_driver *driver, felloe_buffer *buffer);

#endif
