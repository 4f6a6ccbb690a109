/* The kernels are compiled once for each tier of instructions, with FL_TIER as the suffix of their names. */
#ifndef FELLOE_DEVICES_CPU_KERNELS_H
#define FELLOE_DEVICES_CPU_KERNELS_H

#include "core/error.h"
#include "devices/cpu/gemm.h"
#include "devices/cpu/threads.h"
#include "felloe_plugin.h"

#define FL_PASTE(name, tier) fl_cpu_##name##_##tier
#define FL_EXPAND_AND_PASTE(name, tier) FL_PASTE(name, tier)
#define FL_TIERED(name) FL_EXPAND_AND_PASTE(name, FL_TIER)

typedef felloe_status fl_cpu_kernel(const felloe_job *job);

/* Each runs a job in either direction. */
fl_cpu_kernel FL_TIERED(activation), FL_TIERED(softmax), FL_TIERED(lrn), FL_TIERED(conv2d), FL_TIERED(pool2d);
/* These run only forward. */
fl_cpu_kernel FL_TIERED(convolve), FL_TIERED(pool), FL_TIERED(matmul), FL_TIERED(arithmetic), FL_TIERED(mean),
    FL_TIERED(place), FL_TIERED(rearrange);
fl_gemm FL_TIERED(gemm);

static inline int64_t fl_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t fl_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t fl_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* How many items of this many values each are worth handing to another thread. */
static inline int64_t fl_grain(int64_t values) { return fl_divide_up(1 << 15, values); }

#endif
