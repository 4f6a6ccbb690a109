/* The devices of this machine, found once and ranked by their scores. */
#include "core/registry.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <pthread.h>
#endif

static const fl_driver *const drivers[] = {&fl_cpu_driver};
#define DRIVER_COUNT (sizeof drivers / sizeof *drivers)

static felloe_device devices[DRIVER_COUNT];
static size_t device_count;

static void discover(void) {
    for (size_t i = 0; i < DRIVER_COUNT; i++) {
        felloe_device found = {.driver = drivers[i], .score = drivers[i]->score(drivers[i])};
        if (found.score <= 0) continue;
        found.driver->describe(found.driver, found.description, sizeof found.description);
        size_t place = 0;
        while (place < device_count && devices[place].score >= found.score) place++;
        memmove(devices + place + 1, devices + place, (device_count - place) * sizeof *devices);
        devices[place] = found;
        device_count++;
    }
}

#ifdef _WIN32
static BOOL CALLBACK discover_callback(PINIT_ONCE once, PVOID parameter, PVOID *context) {
    (void)once, (void)parameter, (void)context;
    discover();
    return TRUE;
}

static void discover_once(void) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, discover_callback, NULL, NULL);
}
#else
static void discover_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, discover);
}
#endif

size_t felloe_device_count(void) {
    discover_once();
    return device_count;
}

felloe_status felloe_device_at(size_t index, felloe_device **device) {
    FL_REQUIRE(device);
    *device = NULL;
    if (index >= felloe_device_count())
        return fl_fail(FELLOE_INVALID_ARGUMENT, "there is no device %" PRIu64 "; use an index below %" PRIu64,
                       (uint64_t)index, (uint64_t)device_count);
    *device = &devices[index];
    return FELLOE_OK;
}

static felloe_status fail_unknown(const char *name) {
    char known[256] = "";
    for (size_t i = 0; i < device_count; i++) {
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s'%s'", i ? ", " : "", devices[i].driver->name);
    }
    return fl_fail(FELLOE_DEVICE_UNAVAILABLE, "there is no device '%.64s'; use one of: %s", name, known);
}

felloe_status felloe_device_find(const char *name, felloe_device **device) {
    FL_REQUIRE(device);
    *device = NULL;
    for (size_t i = 0; i < felloe_device_count(); i++)
        if (!name || strcmp(name, devices[i].driver->name) == 0) return felloe_device_at(i, device);
    return fail_unknown(name ? name : "");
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
    *description = device->description;
    return FELLOE_OK;
}
