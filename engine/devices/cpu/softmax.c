#include <math.h>

#include "devices/cpu/kernels.h"

/* A lane is the values along the axis: one every `step`, up to `end`. */
static void softmax_lane(const float *x, float *y, int64_t end, int64_t step) {
    float largest = x[0];
    for (int64_t i = step; i < end; i += step) largest = x[i] > largest ? x[i] : largest;
    double sum = 0.0;
    for (int64_t i = 0; i < end; i += step) {
        y[i] = expf(x[i] - largest);
        sum += y[i];
    }
    const float scale = (float)(1.0 / sum);
    for (int64_t i = 0; i < end; i += step) y[i] *= scale;
}

static void gradient_lane(const float *dy, const float *x, float *dx, int64_t end, int64_t step) {
    softmax_lane(x, dx, end, step);
    double mean = 0.0;
    for (int64_t i = 0; i < end; i += step) mean += (double)dy[i] * dx[i];
    for (int64_t i = 0; i < end; i += step) dx[i] *= dy[i] - (float)mean;
}

felloe_status fl_cpu_softmax(const felloe_job *job) {
    const float *x = job->x;
    float *y = job->y;
    const int64_t inner = job->axis.inner, block = job->axis.length * inner;
    for (int64_t start = 0; start < job->axis.outer * block; start += block)
        for (int64_t i = start; i < start + inner; i++) softmax_lane(x + i, y + i, block, inner);
    return FELLOE_OK;
}

felloe_status fl_cpu_softmax_backward(const felloe_job *job) {
    const float *dy = job->dy, *x = job->x;
    float *dx = job->dx;
    const int64_t inner = job->axis.inner, block = job->axis.length * inner;
    for (int64_t start = 0; start < job->axis.outer * block; start += block)
        for (int64_t i = start; i < start + inner; i++) gradient_lane(dy + i, x + i, dx + i, block, inner);
    return FELLOE_OK;
}
