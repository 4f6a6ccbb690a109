/* Turns a job into launches of the kernels in kernels/, in the same way for OpenCL and CUDA. */
#ifndef FL_GPU_PLAN_H
#define FL_GPU_PLAN_H

#include "felloe_plugin.h"
#include "kernels/arguments.h"

#define FL_KERNELS(X)                                                                                \
    X(sigmoid) X(sigmoid_backward) X(relu) X(relu_backward) X(tanh) X(tanh_backward)                 \
    X(softmax) X(softmax_backward) X(long_softmax) X(long_softmax_backward)                          \
    X(lrn) X(lrn_shares) X(lrn_backward)                                                             \
    X(max_pool2d) X(max_pool2d_winners) X(max_pool2d_backward) X(avg_pool2d) X(avg_pool2d_backward) \
    X(conv2d) X(conv2d_dx) X(conv2d_dw) X(sum_slices) X(narrow_conv2d) X(finish_conv2d)            \
    X(clip) X(sqrt) X(pool) X(mean) X(arithmetic) X(matmul) X(rearrange) X(place)

#define FL_ENUMERATE(name) FL_KERNEL_##name,
typedef enum fl_kernel { FL_KERNELS(FL_ENUMERATE) FL_KERNEL_COUNT } fl_kernel;

extern const char *const fl_kernel_names[FL_KERNEL_COUNT];

enum { FL_BUFFER_COUNT = 4 };

typedef struct fl_launch {
    fl_kernel kernel;
    /* Of FL_GROUP threads each, in one dimension. Kernels loop over what is left, so smaller groups do too. */
    unsigned groups;
    /* The kernel's parameters, in order. A buffer that it does not use may be null. */
    felloe_buffer buffers[FL_BUFFER_COUNT];
    fl_arguments arguments;
} fl_launch;

/* Runs one kernel to its end. */
typedef felloe_status fl_launcher(const felloe_driver *driver, fl_launch *launch);

felloe_status fl_gpu_run(const felloe_driver *driver, const felloe_job *job, fl_launcher *launcher);

#endif
