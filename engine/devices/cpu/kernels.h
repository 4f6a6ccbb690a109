#ifndef FELLOE_DEVICES_CPU_KERNELS_H
#define FELLOE_DEVICES_CPU_KERNELS_H

#include "core/error.h"
#include "felloe_plugin.h"

typedef felloe_status fl_cpu_kernel(const felloe_job *job);

fl_cpu_kernel fl_cpu_sigmoid, fl_cpu_sigmoid_backward;
fl_cpu_kernel fl_cpu_relu, fl_cpu_relu_backward;
fl_cpu_kernel fl_cpu_tanh, fl_cpu_tanh_backward;
fl_cpu_kernel fl_cpu_softmax, fl_cpu_softmax_backward;
fl_cpu_kernel fl_cpu_lrn, fl_cpu_lrn_backward;
fl_cpu_kernel fl_cpu_conv2d, fl_cpu_conv2d_backward;
fl_cpu_kernel fl_cpu_max_pool2d, fl_cpu_max_pool2d_backward;
fl_cpu_kernel fl_cpu_avg_pool2d, fl_cpu_avg_pool2d_backward;

/* Working memory for a kernel, which passes it to free(). */
felloe_status fl_cpu_scratch(int64_t count, float **scratch);

static inline int64_t fl_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t fl_max(int64_t a, int64_t b) { return a > b ? a : b; }

#endif
