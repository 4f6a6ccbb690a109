/* The tier of 32-bit Arm with NEON, which takes subnormal numbers for zero. That would turn a comparison in relu or
 * max_pool2d, so only convolution uses it. */
#include "devices/cpu/kernels.h"
#include "devices/cpu/tier.h"

#ifndef __ARM_NEON
#error "The compiler ignored -mfpu=neon."
#endif

static felloe_status run(const felloe_job *job) {
    if (job->op == FELLOE_OP_CONVOLVE) return FL_TIERED(convolve)(job);
    return job->op == FELLOE_OP_CONV2D ? FL_TIERED(conv2d)(job) : fl_cpu_tier_baseline.run(job);
}

const fl_cpu_tier FL_TIERED(tier) = {"32-bit Arm (NEON)", run};
