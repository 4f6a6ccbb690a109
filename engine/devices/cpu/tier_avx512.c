/* Only convolve gains enough from AVX-512 to be compiled for it. */
#include "devices/cpu/kernels.h"
#include "devices/cpu/tier.h"

#ifndef __AVX512F__
#error "The compiler ignored -mavx512f."
#endif

static felloe_status run(const felloe_job *job) {
    return job->op == FELLOE_OP_CONVOLVE ? FL_TIERED(convolve)(job) : fl_cpu_tier_v3.run(job);
}

const fl_cpu_tier FL_TIERED(tier) = {"x86-64-v3 (AVX2) with AVX-512", run};
