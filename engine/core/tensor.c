#include "core/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/lock.h"
#include "devices/cpu/driver.h"

static atomic_size_t live_bytes;
/* Under a lock, since older 32-bit processors have no 64-bit atomics. */
static uint64_t copied_bytes;
static fl_lock copied_lock = FL_LOCK_INIT;

static uint64_t count_copied(size_t bytes) {
    fl_lock_take(&copied_lock);
    const uint64_t total = copied_bytes += bytes;
    fl_lock_leave(&copied_lock);
    return total;
}

/* An empty tensor has a buffer too, so that no code has to allow for a null one. */
static size_t buffer_bytes(size_t bytes) { return bytes ? bytes : sizeof(float); }

felloe_status fl_tensor_allocate(const felloe_driver *driver, const fl_shape *shape, felloe_tensor **tensor) {
    const size_t bytes = fl_shape_count(shape) * sizeof(float);
    felloe_buffer buffer = NULL;
    if (driver) FL_TRY(driver->allocate(driver, buffer_bytes(bytes), &buffer));
    *tensor = malloc(sizeof **tensor);
    if (!*tensor) {
        if (driver) driver->release(driver, buffer, buffer_bytes(bytes));
        return fl_fail(FELLOE_OUT_OF_MEMORY, "out of memory for a tensor's record; free some tensors");
    }
    **tensor = (felloe_tensor){
        .shape = *shape, .bytes = bytes, .original = {.driver = driver, .buffer = buffer}, .owner = *tensor};
    atomic_init(&(*tensor)->users, 1);
    if (driver) atomic_fetch_add(&live_bytes, bytes);
    return FELLOE_OK;
}

static bool serves(const fl_copy *copy, const felloe_driver *driver) {
    return copy->driver == driver || (copy->driver->host_memory && driver->host_memory);
}

/* The list only grows, so reading it needs no lock. */
static const fl_copy *find_copy(const felloe_tensor *tensor, const felloe_driver *driver) {
    fl_copy *copy = (fl_copy *)&tensor->original;
    while (copy && !serves(copy, driver)) copy = atomic_load(&copy->next);
    return copy;
}

static void discard(const felloe_tensor *tensor, fl_copy *copy) {
    copy->driver->release(copy->driver, copy->buffer, buffer_bytes(tensor->bytes));
    if (copy != &tensor->original) free(copy);
}

/* One of the two is in the host's memory. */
static felloe_status transfer(const fl_copy *to, const fl_copy *from, size_t bytes) {
    if (bytes == 0) return FELLOE_OK;
    FL_TRY(to->driver->host_memory ? from->driver->download(from->driver, to->buffer, from->buffer, bytes)
                                   : to->driver->upload(to->driver, to->buffer, from->buffer, bytes));
    count_copied(bytes);
    return FELLOE_OK;
}

/* Values go from one device to another through the host. The caller holds the tensor's lock. */
static felloe_status ensure_copy(felloe_tensor *tensor, const felloe_driver *driver, const fl_copy **result) {
    if ((*result = find_copy(tensor, driver))) return FELLOE_OK;
    const fl_copy *source = &tensor->original;
    if (!driver->host_memory) FL_TRY(ensure_copy(tensor, fl_cpu_driver(), &source));

    felloe_buffer buffer;
    FL_TRY(driver->allocate(driver, buffer_bytes(tensor->bytes), &buffer));
    fl_copy *copy = malloc(sizeof *copy);
    if (!copy) {
        driver->release(driver, buffer, buffer_bytes(tensor->bytes));
        return fl_fail(FELLOE_OUT_OF_MEMORY, "out of memory for a tensor's record; free some tensors");
    }
    *copy = (fl_copy){.driver = driver, .buffer = buffer, .next = atomic_load(&tensor->original.next)};
    const felloe_status status = transfer(copy, source, tensor->bytes);
    if (status != FELLOE_OK) {
        discard(tensor, copy);
        return status;
    }
    atomic_store(&tensor->original.next, copy);
    *result = copy;
    return FELLOE_OK;
}

/* Threads that want the same copy wait for the first. Few ever do, so tensors share their locks. */
static fl_lock *lock_of(const felloe_tensor *tensor) {
    static fl_lock locks[] = {FL_LOCK_INIT, FL_LOCK_INIT, FL_LOCK_INIT, FL_LOCK_INIT,
                              FL_LOCK_INIT, FL_LOCK_INIT, FL_LOCK_INIT};
    return &locks[(uintptr_t)tensor / sizeof *tensor % (sizeof locks / sizeof *locks)];
}

felloe_status fl_tensor_buffer(const felloe_tensor *tensor, const felloe_driver *driver, felloe_buffer *buffer) {
    if (fl_tensor_is_outline(tensor))
        return fl_fail(FELLOE_INVALID_ARGUMENT, "this tensor is an outline, and has no values");
    tensor = tensor->owner;
    const fl_copy *copy = find_copy(tensor, driver);
    if (!copy) {
        fl_lock_take(lock_of(tensor));
        const felloe_status status = ensure_copy((felloe_tensor *)tensor, driver, &copy);
        fl_lock_leave(lock_of(tensor));
        FL_TRY(status);
    }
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

felloe_status felloe_tensor_outline(size_t rank, const int64_t *shape, felloe_tensor **tensor) {
    FL_REQUIRE(tensor);
    *tensor = NULL;
    fl_shape checked;
    FL_TRY(fl_shape_read(rank, shape, &checked));
    return fl_tensor_allocate(NULL, &checked, tensor);
}

felloe_status felloe_tensor_reshape(const felloe_tensor *x, size_t rank, const int64_t *shape, felloe_tensor **y) {
    FL_REQUIRE(y);
    *y = NULL;
    FL_REQUIRE(x);
    fl_shape checked;
    FL_TRY(fl_shape_read(rank, shape, &checked));
    if (fl_shape_count(&checked) != fl_shape_count(&x->shape))
        return fl_fail(FELLOE_INVALID_SHAPE, "reshape: x has shape %s, and %s holds another number of values",
                       fl_shape_format(&x->shape).text, fl_shape_format(&checked).text);
    FL_TRY(fl_tensor_allocate(NULL, &checked, y));
    (*y)->owner = x->owner;
    atomic_fetch_add(&x->owner->users, 1);
    return FELLOE_OK;
}

void felloe_tensor_free(felloe_tensor *tensor) {
    if (!tensor) return;
    felloe_tensor *owner = tensor->owner;
    if (tensor != owner) free(tensor);
    if (atomic_fetch_sub(&owner->users, 1) > 1) return;
    if (!fl_tensor_is_outline(owner)) {
        atomic_fetch_sub(&live_bytes, owner->bytes);
        for (fl_copy *copy = &owner->original, *next; copy; copy = next) {
            next = atomic_load(&copy->next);
            discard(owner, copy);
        }
    }
    free(owner);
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

size_t felloe_copied_bytes(void) { return (size_t)count_copied(0); }

uint64_t felloe_copied_bytes64(void) { return count_copied(0); }
