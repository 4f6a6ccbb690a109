/* One OpenCL device. It costs nothing until it is used. */
#ifndef FL_OPENCL_DEVICE_H
#define FL_OPENCL_DEVICE_H

#include "core/lock.h"
#include "devices/gpu/plan.h"
#include "devices/gpu/support.h"

typedef struct fl_cl_kernel {
    void *handle;
    /* The threads of its work-groups. */
    size_t group;
} fl_cl_kernel;

typedef struct fl_cl_device {
    felloe_driver driver;
    char name[FL_NAME_CAPACITY], description[FL_TEXT_CAPACITY];
    void *platform, *handle;
    uint64_t largest_buffer;
    size_t largest_group;
    /* Guards the rest, which is made at first use, and the arguments that a kernel holds until it is queued. */
    fl_lock lock;
    void *context, *queue;
    /* By the FL_SIDE that each was compiled with. */
    void *programs[FL_SIDE + 1];
    fl_cl_kernel kernels[FL_KERNEL_COUNT];
} fl_cl_device;

/* Sets all but its description, its limits and its score. */
void fl_cl_device_set_up(fl_cl_device *device, size_t index, void *platform, void *handle);

/* The files of kernels/, which the build embeds. */
extern const unsigned char fl_cl_source[];

#endif
