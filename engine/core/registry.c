/* The devices that have been offered, ranked by their scores. */
#include "core/registry.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/lock.h"
#include "devices/cpu/driver.h"

static fl_lock lock = FL_LOCK_INIT;
/* Best first, and those of score zero last. None is ever freed, so handles stay valid. */
static felloe_device *devices;

static void take_registry(void) {
    static felloe_device cpu;
    fl_lock_take(&lock);
    if (devices) return;
    cpu.driver = fl_cpu_driver();
    devices = &cpu;
}

felloe_status fl_registry_add(const felloe_driver *driver) {
    felloe_device *device = malloc(sizeof *device);
    if (!device) return fl_fail(FELLOE_OUT_OF_MEMORY, "out of memory for a device's record");
    take_registry();
    felloe_device **place = &devices;
    while (*place && (*place)->driver->score >= driver->score) place = &(*place)->next;
    *device = (felloe_device){.driver = driver, .next = *place};
    *place = device;
    fl_lock_leave(&lock);
    return FELLOE_OK;
}

bool fl_device_runs(const felloe_device *device, felloe_op op) {
    const felloe_driver *driver = device->driver;
    const bool says = driver->struct_size >= END_OF(felloe_driver, operations) && driver->operations;
    return (says ? driver->operations : FELLOE_OPERATIONS_UP_TO(FELLOE_OP_AVG_POOL2D)) >> op & 1;
}

/* "cuda" is any "cuda:N", and "cpu:0" is "cpu". */
static bool answers_to(const felloe_device *device, const char *name) {
    const char *own = device->driver->name;
    const size_t kind = strcspn(own, ":");
    if (strncmp(own, name, kind) != 0) return false;
    return !name[kind] || strcmp(name + kind, own[kind] ? own + kind : ":0") == 0;
}

static bool is_outdone(const felloe_device *device) {
    for (const felloe_device *better = devices; better != device; better = better->next)
        if (better->driver->score > 0 && answers_to(better, device->driver->name) &&
            (device->driver->score <= 0 || answers_to(device, better->driver->name)))
            return true;
    return false;
}

static bool is_listed(const felloe_device *device, bool usable) {
    return (device->driver->score > 0) == usable && !is_outdone(device);
}

static felloe_device *listed_at(size_t index, bool usable) {
    for (felloe_device *device = devices; device; device = device->next)
        if (is_listed(device, usable) && index-- == 0) return device;
    return NULL;
}

static size_t count_listed(bool usable) {
    size_t count = 0;
    take_registry();
    for (const felloe_device *device = devices; device; device = device->next)
        count += is_listed(device, usable);
    fl_lock_leave(&lock);
    return count;
}

static felloe_status get_listed(size_t index, bool usable, felloe_device **device) {
    take_registry();
    *device = listed_at(index, usable);
    fl_lock_leave(&lock);
    if (*device) return FELLOE_OK;
    return fl_fail(FELLOE_INVALID_ARGUMENT, "there is no device %" PRIu64 "; use an index below %" PRIu64,
                   (uint64_t)index, (uint64_t)count_listed(usable));
}

size_t felloe_device_count(void) { return count_listed(true); }

felloe_status felloe_device_at(size_t index, felloe_device **device) {
    FL_REQUIRE(device);
    return get_listed(index, true, device);
}

size_t felloe_unavailable_count(void) { return count_listed(false); }

felloe_status felloe_unavailable_at(size_t index, const char **name, const char **reason) {
    FL_REQUIRE(name);
    FL_REQUIRE(reason);
    felloe_device *device;
    FL_TRY(get_listed(index, false, &device));
    *name = device->driver->name;
    *reason = device->driver->description;
    return FELLOE_OK;
}

static felloe_status fail_missing(const char *name) {
    const felloe_device *device;
    for (size_t i = 0; (device = listed_at(i, false)); i++) {
        /* One entry for a whole kind explains each of its indexes. */
        const char *own = device->driver->name;
        const size_t length = strlen(own);
        if (answers_to(device, name) || (strncmp(own, name, length) == 0 && name[length] == ':'))
            return fl_fail(FELLOE_DEVICE_UNAVAILABLE, "device '%.64s' is unavailable: %s", name,
                           device->driver->description);
    }
    char known[256] = "";
    for (size_t i = 0; (device = listed_at(i, true)); i++) {
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s'%s'", i ? ", " : "", device->driver->name);
    }
    return fl_fail(FELLOE_DEVICE_UNAVAILABLE, "there is no device '%.64s'; use one of: %s", name, known);
}

felloe_status felloe_device_find(const char *name, felloe_device **device) {
    FL_REQUIRE(device);
    take_registry();
    felloe_device *best = devices;
    while (name && best && !(best->driver->score > 0 && answers_to(best, name))) best = best->next;
    *device = best;
    const felloe_status status = best ? FELLOE_OK : fail_missing(name);
    fl_lock_leave(&lock);
    return status;
}

felloe_status felloe_device_name(const felloe_device *device, const char **name) {
    FL_REQUIRE(device);
    FL_REQUIRE(name);
    *name = device->driver->name;
    return FELLOE_OK;
}

felloe_status felloe_device_description(const felloe_device *device, const char **description) {
    FL_REQUIRE(device);
    FL_REQUIRE(description);
    *description = device->driver->description;
    return FELLOE_OK;
}
