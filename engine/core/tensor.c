#include "core/tensor.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/error.h"

_Static_assert(SIZE_MAX / sizeof(float) >= FELLOE_MAX_ELEMENTS, "felloe needs a 64-bit platform");

static atomic_size_t live_bytes;

felloe_status fl_tensor_allocate(const fl_driver *driver, const fl_shape *shape, felloe_tensor **tensor) {
    const size_t bytes = fl_shape_count(shape) * sizeof(float);
    fl_buffer buffer;
    /* An empty tensor has a buffer too, so that no code has to allow for a null one. */
    FL_TRY(driver->allocate(driver, bytes ? bytes : sizeof(float), &buffer));
    *tensor = malloc(sizeof **tensor);
    if (!*tensor) {
        driver->release(driver, buffer);
        return fl_fail(FELLOE_OUT_OF_MEMORY, "out of memory for a tensor's record; free some tensors");
    }
    **tensor = (felloe_tensor){.shape = *shape, .bytes = bytes, .driver = driver, .buffer = buffer};
    atomic_fetch_add(&live_bytes, bytes);
    return FELLOE_OK;
}

felloe_status felloe_tensor_create(size_t rank, const int64_t *shape, const float *values, size_t count,
                                   felloe_tensor **tensor) {
    FL_REQUIRE(tensor);
    *tensor = NULL;
    fl_shape checked;
    FL_TRY(fl_shape_read(rank, shape, &checked));
    if (count != fl_shape_count(&checked))
        return fl_fail(FELLOE_INVALID_SHAPE,
                       "tensor: shape %s needs %" PRIu64 " values, but %" PRIu64 " were given",
                       fl_shape_format(&checked).text, (uint64_t)fl_shape_count(&checked), (uint64_t)count);
    if (count > 0) FL_REQUIRE(values);

    const fl_driver *host = &fl_cpu_driver;
    FL_TRY(fl_tensor_allocate(host, &checked, tensor));
    if (count == 0) return FELLOE_OK;
    const felloe_status status = host->upload(host, (*tensor)->buffer, values, (*tensor)->bytes);
    if (status != FELLOE_OK) {
        felloe_tensor_free(*tensor);
        *tensor = NULL;
    }
    return status;
}

void felloe_tensor_free(felloe_tensor *tensor) {
    if (!tensor) return;
    atomic_fetch_sub(&live_bytes, tensor->bytes);
    tensor->driver->release(tensor->driver, tensor->buffer);
    free(tensor);
}

felloe_status felloe_tensor_shape(const felloe_tensor *tensor, size_t *rank, const int64_t **shape) {
    FL_REQUIRE(tensor);
    FL_REQUIRE(rank);
    FL_REQUIRE(shape);
    *rank = tensor->shape.rank;
    *shape = tensor->shape.dims;
    return FELLOE_OK;
}

felloe_status felloe_tensor_values(const felloe_tensor *tensor, size_t *count, const float **values) {
    FL_REQUIRE(tensor);
    FL_REQUIRE(count);
    FL_REQUIRE(values);
    const void *host;
    FL_TRY(tensor->driver->download(tensor->driver, tensor->buffer, tensor->bytes, &host));
    *count = tensor->bytes / sizeof(float);
    *values = host;
    return FELLOE_OK;
}

size_t felloe_live_bytes(void) { return atomic_load(&live_bytes); }
