/* One NVIDIA GPU. It costs nothing until it is used. */
#ifndef FL_CUDA_DEVICE_H
#define FL_CUDA_DEVICE_H

#include "core/lock.h"
#include "devices/cuda/fatbin.h"
#include "devices/gpu/plan.h"
#include "devices/gpu/support.h"

typedef struct fl_cuda_device {
    felloe_driver driver;
    char name[FL_NAME_CAPACITY], description[FL_TEXT_CAPACITY];
    int handle;
    fl_entry entry;
    /* Guards the rest, which is made at first use. */
    fl_lock lock;
    void *context, *image, *module, *functions[FL_KERNEL_COUNT];
} fl_cuda_device;

/* Sets all but its handle, its entry and its score. */
void fl_cuda_device_set_up(fl_cuda_device *device, size_t index);

typedef struct fl_cuda_words {
    char text[256];
} fl_cuda_words;

/* What the driver says of an error. */
fl_cuda_words fl_cuda_explain(int error);

#endif
