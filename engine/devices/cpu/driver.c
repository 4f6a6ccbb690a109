#include "devices/cpu/driver.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/lock.h"
#include "devices/cpu/gemm.h"
#include "devices/cpu/kernels.h"

static const struct {
    fl_cpu_kernel *forward, *backward;
} kernels[] = {
    [FELLOE_OP_SIGMOID] = {fl_cpu_sigmoid, fl_cpu_sigmoid_backward},
    [FELLOE_OP_RELU] = {fl_cpu_relu, fl_cpu_relu_backward},
    [FELLOE_OP_TANH] = {fl_cpu_tanh, fl_cpu_tanh_backward},
    [FELLOE_OP_SOFTMAX] = {fl_cpu_softmax, fl_cpu_softmax_backward},
    [FELLOE_OP_LRN] = {fl_cpu_lrn, fl_cpu_lrn_backward},
    [FELLOE_OP_CONV2D] = {fl_cpu_conv2d, fl_cpu_conv2d_backward},
    [FELLOE_OP_MAX_POOL2D] = {fl_cpu_max_pool2d, fl_cpu_max_pool2d_backward},
    [FELLOE_OP_AVG_POOL2D] = {fl_cpu_avg_pool2d, fl_cpu_avg_pool2d_backward},
};

static felloe_status allocate(const felloe_driver *self, size_t bytes, felloe_buffer *buffer) {
    *buffer = malloc(bytes);
    if (*buffer) return FELLOE_OK;
    return fl_fail(FELLOE_OUT_OF_MEMORY,
                   "%s: out of memory for %" PRIu64 " bytes; free some tensors or use a smaller batch",
                   self->name, (uint64_t)bytes);
}

static void release(const felloe_driver *self, felloe_buffer buffer, size_t bytes) {
    (void)self, (void)bytes;
    free(buffer);
}

static felloe_status run(const felloe_driver *self, const felloe_job *job) {
    (void)self;
    return job->backward ? kernels[job->op].backward(job) : kernels[job->op].forward(job);
}

const felloe_driver *fl_cpu_driver(void) {
    static char description[256];
    static const felloe_driver driver = {
        .struct_size = sizeof driver,
        .name = "cpu",
        .description = description,
        .score = FELLOE_SCORE_CPU,
        .host_memory = true,
        .allocate = allocate,
        .release = release,
        .run = run,
    };
    static fl_lock lock = FL_LOCK_INIT;
    fl_lock_take(&lock);
    if (!*description) snprintf(description, sizeof description, "CPU, convolution on %s", fl_gemm_provider());
    fl_lock_leave(&lock);
    return &driver;
}

felloe_status fl_cpu_scratch(int64_t count, float **scratch) {
    felloe_buffer buffer;
    const felloe_status status = allocate(fl_cpu_driver(), (size_t)count * sizeof(float), &buffer);
    *scratch = buffer;
    return status;
}
