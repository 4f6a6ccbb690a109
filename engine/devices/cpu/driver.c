#include "devices/cpu/driver.h"

#include <stdatomic.h>
#include <stdio.h>

#include "core/error.h"
#include "core/lock.h"
#include "devices/cpu/gemm.h"
#include "devices/cpu/memory.h"
#include "devices/cpu/threads.h"
#include "devices/cpu/tier.h"

static const fl_cpu_tier *_Atomic tier;
static char description[256];

static felloe_status allocate(const felloe_driver *self, size_t bytes, felloe_buffer *buffer) {
    (void)self;
    return fl_cpu_allocate(bytes, buffer);
}

static void release(const felloe_driver *self, felloe_buffer buffer, size_t bytes) {
    (void)self;
    fl_cpu_release(buffer, bytes);
}

static felloe_status run(const felloe_driver *self, const felloe_job *job) {
    (void)self;
    FL_TRY(fl_threads_check());
    return atomic_load(&tier)->run(job);
}

static void set_up(void) {
    const fl_cpu_tier *best = fl_cpu_best_tier();
    fl_threads_set_up();
    snprintf(description, sizeof description, "CPU, %s, %d thread%s, convolution on %s", best->name,
             fl_thread_count(), fl_thread_count() == 1 ? "" : "s", fl_blas_set_up());
    tier = best;
}

const felloe_driver *fl_cpu_driver(void) {
    static const felloe_driver driver = {
        .struct_size = sizeof driver,
        .name = "cpu",
        .description = description,
        .score = FELLOE_SCORE_CPU,
        .host_memory = true,
        .allocate = allocate,
        .release = release,
        .run = run,
        .operations = FELLOE_OPERATIONS_UP_TO(FELLOE_OP_REARRANGE),
    };
    static fl_lock lock = FL_LOCK_INIT;
    if (!tier) {
        fl_lock_take(&lock);
        if (!tier) set_up();
        fl_lock_leave(&lock);
    }
    return &driver;
}
