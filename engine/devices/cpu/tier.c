#include "devices/cpu/tier.h"

#include "devices/cpu/kernels.h"

#if defined(__AVX2__)
#define NAME "x86-64-v3 (AVX2)"
#elif defined(__x86_64__)
#define NAME "x86-64 baseline (SSE2)"
#elif defined(__i386__)
#define NAME "32-bit x86 (SSE2)"
#elif defined(__ARM_NEON)
#define NAME "Arm (NEON)"
#elif defined(__arm__)
#define NAME "32-bit Arm (VFP)"
#elif defined(__VSX__)
#define NAME "POWER (VSX)"
#else
#define NAME "generic"
#endif

static felloe_status run(const felloe_job *job) {
    switch (job->op) {
    case FELLOE_OP_SIGMOID:
    case FELLOE_OP_RELU:
    case FELLOE_OP_CLIP:
    case FELLOE_OP_SQRT:
    case FELLOE_OP_TANH: return FL_TIERED(activation)(job);
    case FELLOE_OP_SOFTMAX: return FL_TIERED(softmax)(job);
    case FELLOE_OP_LRN: return FL_TIERED(lrn)(job);
    case FELLOE_OP_CONV2D: return FL_TIERED(conv2d)(job);
    case FELLOE_OP_MAX_POOL2D:
    case FELLOE_OP_AVG_POOL2D: return FL_TIERED(pool2d)(job);
    case FELLOE_OP_CONVOLVE: return FL_TIERED(convolve)(job);
    case FELLOE_OP_POOL: return FL_TIERED(pool)(job);
    case FELLOE_OP_MATMUL: return FL_TIERED(matmul)(job);
    case FELLOE_OP_ADD:
    case FELLOE_OP_SUBTRACT:
    case FELLOE_OP_MULTIPLY:
    case FELLOE_OP_DIVIDE: return FL_TIERED(arithmetic)(job);
    case FELLOE_OP_MEAN: return FL_TIERED(mean)(job);
    case FELLOE_OP_PLACE: return FL_TIERED(place)(job);
    case FELLOE_OP_REARRANGE: return FL_TIERED(rearrange)(job);
    }
    return fl_fail(FELLOE_INVALID_ARGUMENT, "cpu: there is no operation %d", (int)job->op);
}

const fl_cpu_tier FL_TIERED(tier) = {NAME, run};
