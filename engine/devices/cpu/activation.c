#include <math.h>

#include "devices/cpu/kernels.h"
#include "devices/cpu/vector_math.h"

INLINE floats sigmoid(floats x) { return 1.0f / (1.0f + exp_each(-x)); }

/* The slope is even, and this form of it neither overflows nor cancels. */
INLINE floats sigmoid_gradient(floats dy, floats x) {
    const floats power = exp_bounded((floats)((bits)x | SIGN_BIT));
    return dy * power / ((1.0f + power) * (1.0f + power));
}

/* Both comparisons are false for NaN, which so passes through. */
INLINE floats relu(floats x) { return at_least(x, splat(0.0f)); }
INLINE floats relu_gradient(floats dy, floats x) { return choose(x <= 0.0f, splat(0.0f), dy); }

INLINE floats tanh_gradient(floats dy, floats x) { return 4.0f * sigmoid_gradient(dy, x + x); }

INLINE void map(const felloe_job *job, int64_t begin, int64_t end, floats (*function)(floats),
                floats (*gradient)(floats, floats)) {
    const float *x = job->x, *dy = job->dy;
    float *y = job->y, *dx = job->dx;
    if (job->backward)
        EACH_VECTOR(begin, end, store(dx + i, lanes, gradient(load(dy + i, lanes), load(x + i, lanes))));
    else
        EACH_VECTOR(begin, end, store(y + i, lanes, function(load(x + i, lanes))));
}

static void activate(const void *context, int64_t begin, int64_t end, int seat) {
    const felloe_job *job = context;
    const float *x = job->x;
    float *y = job->y;
    (void)seat;
    if (job->op == FELLOE_OP_SIGMOID)
        map(job, begin, end, sigmoid, sigmoid_gradient);
    else if (job->op == FELLOE_OP_RELU)
        map(job, begin, end, relu, relu_gradient);
    else if (job->op == FELLOE_OP_TANH)
        map(job, begin, end, tanh_each, tanh_gradient);
    else if (job->op == FELLOE_OP_CLIP)
        EACH_VECTOR(begin, end, store(y + i, lanes, clip(load(x + i, lanes), splat(job->low), splat(job->high))));
    else
        for (int64_t i = begin; i < end; i++) y[i] = sqrtf(x[i]);
}

felloe_status FL_TIERED(activation)(const felloe_job *job) {
    fl_parallel(job->count, fl_grain(1), activate, job);
    return FELLOE_OK;
}
