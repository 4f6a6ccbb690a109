#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cpu/gemm.h"
#include "devices/cpu/kernels.h"

static const struct {
    fl_cpu_kernel *forward, *backward;
} kernels[] = {
    [FL_SIGMOID] = {fl_cpu_sigmoid, fl_cpu_sigmoid_backward},
    [FL_RELU] = {fl_cpu_relu, fl_cpu_relu_backward},
    [FL_TANH] = {fl_cpu_tanh, fl_cpu_tanh_backward},
    [FL_SOFTMAX] = {fl_cpu_softmax, fl_cpu_softmax_backward},
    [FL_LRN] = {fl_cpu_lrn, fl_cpu_lrn_backward},
    [FL_CONV2D] = {fl_cpu_conv2d, fl_cpu_conv2d_backward},
    [FL_MAX_POOL2D] = {fl_cpu_max_pool2d, fl_cpu_max_pool2d_backward},
    [FL_AVG_POOL2D] = {fl_cpu_avg_pool2d, fl_cpu_avg_pool2d_backward},
};

static int score(const fl_driver *self) {
    (void)self;
    return 1;
}

static void describe(const fl_driver *self, char *text, size_t capacity) {
    (void)self;
    snprintf(text, capacity, "CPU, convolution on %s", fl_gemm_provider());
}

static felloe_status allocate(const fl_driver *self, size_t bytes, fl_buffer *buffer) {
    *buffer = malloc(bytes);
    if (*buffer) return FELLOE_OK;
    return fl_fail(FELLOE_OUT_OF_MEMORY,
                   "%s: out of memory for %" PRIu64 " bytes; free some tensors or use a smaller batch",
                   self->name, (uint64_t)bytes);
}

static void release(const fl_driver *self, fl_buffer buffer) {
    (void)self;
    free(buffer);
}

static felloe_status upload(const fl_driver *self, fl_buffer to, const void *from, size_t bytes) {
    (void)self;
    memcpy(to, from, bytes);
    return FELLOE_OK;
}

static felloe_status download(const fl_driver *self, fl_buffer from, size_t bytes, const void **host) {
    (void)self, (void)bytes;
    *host = from;
    return FELLOE_OK;
}

static felloe_status clear(const fl_driver *self, fl_buffer buffer, size_t bytes) {
    (void)self;
    memset(buffer, 0, bytes);
    return FELLOE_OK;
}

static felloe_status run(const fl_driver *self, const fl_job *job) {
    (void)self;
    return job->backward ? kernels[job->op].backward(job) : kernels[job->op].forward(job);
}

const fl_driver fl_cpu_driver = {
    .struct_size = sizeof(fl_driver),
    .name = "cpu",
    .score = score,
    .describe = describe,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .clear = clear,
    .run = run,
};

felloe_status fl_cpu_scratch(int64_t count, float **scratch) {
    fl_buffer buffer;
    const felloe_status status = allocate(&fl_cpu_driver, (size_t)count * sizeof(float), &buffer);
    *scratch = buffer;
    return status;
}
