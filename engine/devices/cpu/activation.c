#include <math.h>

#include "devices/cpu/kernels.h"

static inline float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

static inline float sigmoid_gradient(float dy, float x) {
    const float y = sigmoid(x);
    return dy * (1.0f - y) * y;
}

/* Both comparisons are false for NaN, which so passes through. */
static inline float relu(float x) { return x < 0.0f ? 0.0f : x; }
static inline float relu_gradient(float dy, float x) { return x <= 0.0f ? 0.0f : dy; }

static inline float tanh_gradient(float dy, float x) {
    const float y = tanhf(x);
    return dy * (1.0f - y * y);
}

static inline felloe_status map(const felloe_job *job, float (*function)(float)) {
    const float *x = job->x;
    float *y = job->y;
    for (int64_t i = 0, count = job->count; i < count; i++) y[i] = function(x[i]);
    return FELLOE_OK;
}

static inline felloe_status map_gradient(const felloe_job *job, float (*gradient)(float, float)) {
    const float *dy = job->dy, *x = job->x;
    float *dx = job->dx;
    for (int64_t i = 0, count = job->count; i < count; i++) dx[i] = gradient(dy[i], x[i]);
    return FELLOE_OK;
}

felloe_status fl_cpu_sigmoid(const felloe_job *job) { return map(job, sigmoid); }
felloe_status fl_cpu_sigmoid_backward(const felloe_job *job) { return map_gradient(job, sigmoid_gradient); }
felloe_status fl_cpu_relu(const felloe_job *job) { return map(job, relu); }
felloe_status fl_cpu_relu_backward(const felloe_job *job) { return map_gradient(job, relu_gradient); }
felloe_status fl_cpu_tanh(const felloe_job *job) { return map(job, tanhf); }
felloe_status fl_cpu_tanh_backward(const felloe_job *job) { return map_gradient(job, tanh_gradient); }
