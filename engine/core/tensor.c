#include "core/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "devices/cpu/driver.h"

_Static_assert(SIZE_MAX / sizeof(float) >= FELLOE_MAX_ELEMENTS, "felloe needs a 64-bit platform");

static atomic_size_t live_bytes, copied_bytes;

/* An empty tensor has a buffer too, so that no code has to allow for a null one. */
static size_t buffer_bytes(size_t bytes) { return bytes ? bytes : sizeof(float); }

felloe_status fl_tensor_allocate(const felloe_driver *driver, const fl_shape *shape, felloe_tensor **tensor) {
    const size_t bytes = fl_shape_count(shape) * sizeof(float);
    felloe_buffer buffer;
    FL_TRY(driver->allocate(driver, buffer_bytes(bytes), &buffer));
    *tensor = malloc(sizeof **tensor);
    if (!*tensor) {
        driver->release(driver, buffer, buffer_bytes(bytes));
        return fl_fail(FELLOE_OUT_OF_MEMORY, "out of memory for a tensor's record; free some tensors");
    }
    **tensor = (felloe_tensor){.shape = *shape, .bytes = bytes, .original = {.driver = driver, .buffer = buffer}};
    atomic_fetch_add(&live_bytes, bytes);
    return FELLOE_OK;
}

static bool serves(const fl_copy *copy, const felloe_driver *driver) {
    return copy->driver == driver || (copy->driver->host_memory && driver->host_memory);
}

/* Values go from one device to another through the host. */
static felloe_status fill(const felloe_tensor *tensor, const fl_copy *copy) {
    if (tensor->bytes == 0) return FELLOE_OK;
    if (copy->driver->host_memory) {
        const felloe_driver *holder = tensor->original.driver;
        FL_TRY(holder->download(holder, copy->buffer, tensor->original.buffer, tensor->bytes));
    } else {
        felloe_buffer values;
        FL_TRY(fl_tensor_buffer(tensor, fl_cpu_driver(), &values));
        FL_TRY(copy->driver->upload(copy->driver, copy->buffer, values, tensor->bytes));
    }
    atomic_fetch_add(&copied_bytes, tensor->bytes);
    return FELLOE_OK;
}

static void discard(const felloe_tensor *tensor, fl_copy *copy) {
    copy->driver->release(copy->driver, copy->buffer, buffer_bytes(tensor->bytes));
    if (copy != &tensor->original) free(copy);
}

static felloe_status make_copy(const felloe_tensor *tensor, const felloe_driver *driver, fl_copy **made) {
    felloe_buffer buffer;
    FL_TRY(driver->allocate(driver, buffer_bytes(tensor->bytes), &buffer));
    fl_copy *copy = malloc(sizeof *copy);
    if (!copy) {
        driver->release(driver, buffer, buffer_bytes(tensor->bytes));
        return fl_fail(FELLOE_OUT_OF_MEMORY, "out of memory for a tensor's record; free some tensors");
    }
    *copy = (fl_copy){.driver = driver, .buffer = buffer};
    const felloe_status status = fill(tensor, copy);
    if (status == FELLOE_OK) *made = copy;
    else discard(tensor, copy);
    return status;
}

/* The list only grows, so it needs no lock. Of two threads that make the same copy, one drops its own. */
felloe_status fl_tensor_buffer(const felloe_tensor *tensor, const felloe_driver *driver, felloe_buffer *buffer) {
    fl_copy *copy = (fl_copy *)&tensor->original, *made = NULL;
    while (!serves(copy, driver)) {
        fl_copy *next = atomic_load(&copy->next);
        if (!next && !made) FL_TRY(make_copy(tensor, driver, &made));
        if (!next && atomic_compare_exchange_strong(&copy->next, &next, made)) next = made;
        copy = next;
    }
    if (made && made != copy) discard(tensor, made);
    *buffer = copy->buffer;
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

    FL_TRY(fl_tensor_allocate(fl_cpu_driver(), &checked, tensor));
    if (count > 0) memcpy((*tensor)->original.buffer, values, (*tensor)->bytes);
    return FELLOE_OK;
}

void felloe_tensor_free(felloe_tensor *tensor) {
    if (!tensor) return;
    atomic_fetch_sub(&live_bytes, tensor->bytes);
    for (fl_copy *copy = &tensor->original, *next; copy; copy = next) {
        next = atomic_load(&copy->next);
        discard(tensor, copy);
    }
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
    felloe_buffer host;
    FL_TRY(fl_tensor_buffer(tensor, fl_cpu_driver(), &host));
    *count = tensor->bytes / sizeof(float);
    *values = host;
    return FELLOE_OK;
}

size_t felloe_live_bytes(void) { return atomic_load(&live_bytes); }

size_t felloe_copied_bytes(void) { return atomic_load(&copied_bytes); }
