#include "devices/opencl/device.h"

#include <stdio.h>
#include <stdlib.h>

#include "devices/opencl/api.h"

static const char *meaning_of(int error) {
    switch (error) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "its memory is full";
    case CL_OUT_OF_HOST_MEMORY: return "the host's memory is full";
    case CL_OUT_OF_RESOURCES: return "it is out of resources";
    case CL_INVALID_BUFFER_SIZE: return "the buffer is too large";
    case CL_INVALID_WORK_GROUP_SIZE: return "its work-groups are too small for the kernel";
    default: return "its driver failed";
    }
}

static felloe_status check(const fl_cl_device *device, const char *action, int error) {
    if (!error) return FELLOE_OK;
    const bool memory =
        error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY || error == CL_INVALID_BUFFER_SIZE;
    return fl_gpu_fail(memory ? FELLOE_OUT_OF_MEMORY : FELLOE_DEVICE_FAILED, "%s cannot %s: %s (OpenCL error %d)",
                       device->name, action, meaning_of(error), error);
}

/* One queue, in order, for all threads. Every other call needs a buffer, and so comes after this one. */
static felloe_status start(fl_cl_device *device) {
    const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)device->platform, 0};
    int error = 0;
    fl_lock_take(&device->lock);
    if (!device->context) device->context = fl_cl.clCreateContext(properties, 1, &device->handle, NULL, NULL, &error);
    if (!error && !device->queue)
        device->queue = fl_cl.clCreateCommandQueue(device->context, device->handle, 0, &error);
    fl_lock_leave(&device->lock);
    return check(device, "start", error);
}

static felloe_status allocate(const felloe_driver *self, size_t bytes, felloe_buffer *buffer) {
    fl_cl_device *device = self->context;
    if (bytes > device->largest_buffer)
        return fl_gpu_fail(FELLOE_OUT_OF_MEMORY,
                           "%s cannot allocate %llu bytes: its limit for one tensor is %llu; use a smaller batch",
                           device->name, (unsigned long long)bytes, (unsigned long long)device->largest_buffer);
    FL_TRY(start(device));
    int error = 0;
    *buffer = fl_cl.clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &error);
    return check(device, "allocate a tensor", error);
}

static void release(const felloe_driver *self, felloe_buffer buffer, size_t bytes) {
    (void)self, (void)bytes;
    fl_cl.clReleaseMemObject(buffer);
}

static felloe_status upload(const felloe_driver *self, felloe_buffer to, const void *from, size_t bytes) {
    const fl_cl_device *device = self->context;
    return check(device, "copy to the device",
                 fl_cl.clEnqueueWriteBuffer(device->queue, to, CL_TRUE, 0, bytes, from, 0, NULL, NULL));
}

static felloe_status download(const felloe_driver *self, void *to, felloe_buffer from, size_t bytes) {
    const fl_cl_device *device = self->context;
    return check(device, "copy from the device",
                 fl_cl.clEnqueueReadBuffer(device->queue, from, CL_TRUE, 0, bytes, to, 0, NULL, NULL));
}

static felloe_status fail_with_log(const fl_cl_device *device, void *program, int error) {
    size_t size = 0;
    fl_cl.clGetProgramBuildInfo(program, device->handle, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log) fl_cl.clGetProgramBuildInfo(program, device->handle, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    const felloe_status status = fl_gpu_fail(
        FELLOE_DEVICE_FAILED, "%s cannot compile felloe's kernels (OpenCL error %d); update its driver, which says: %s",
        device->name, error, log && *log ? log : "nothing");
    free(log);
    return status;
}

static felloe_status build_program(fl_cl_device *device, unsigned side) {
    const char *source = (const char *)fl_cl_source;
    int error = 0;
    void *program = fl_cl.clCreateProgramWithSource(device->context, 1, &source, NULL, &error);
    FL_TRY(check(device, "read felloe's kernels", error));
    /* Some drivers print their warnings. */
    char options[64];
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w -DFL_SIDE=%u", side);
    if ((error = fl_cl.clBuildProgram(program, 1, &device->handle, options, NULL, NULL))) {
        const felloe_status status = fail_with_log(device, program, error);
        fl_cl.clReleaseProgram(program);
        return status;
    }
    device->programs[side] = program;
    return FELLOE_OK;
}

/* With the largest groups that it may have. A kernel's own limit can be far below its device's: Apple's CPU device
 * reports 1024, and allows 128, or 1 with a barrier. */
static felloe_status make_kernel(fl_cl_device *device, fl_kernel which) {
    size_t limit = device->largest_group;
    for (unsigned side = FL_SIDE; side > 0; side /= 2) {
        const size_t group = side * side;
        if (group > limit) continue;
        if (!device->programs[side]) FL_TRY(build_program(device, side));
        int error = 0;
        void *kernel = fl_cl.clCreateKernel(device->programs[side], fl_kernel_names[which], &error);
        FL_TRY(check(device, "make a kernel", error));
        error = fl_cl.clGetKernelWorkGroupInfo(kernel, device->handle, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit,
                                               NULL);
        if (!error && group <= limit) {
            device->kernels[which] = (fl_cl_kernel){kernel, group};
            return FELLOE_OK;
        }
        fl_cl.clReleaseKernel(kernel);
        FL_TRY(check(device, "tell a kernel's limit", error));
    }
    return check(device, "make a kernel", CL_INVALID_WORK_GROUP_SIZE);
}

static felloe_status enqueue(fl_cl_device *device, const fl_launch *launch) {
    if (!device->kernels[launch->kernel].handle) FL_TRY(make_kernel(device, launch->kernel));
    void *kernel = device->kernels[launch->kernel].handle;
    int error = 0;
    for (unsigned i = 0; !error && i < FL_BUFFER_COUNT; i++)
        error = fl_cl.clSetKernelArg(kernel, i, sizeof(void *), &launch->buffers[i]);
    if (!error) error = fl_cl.clSetKernelArg(kernel, FL_BUFFER_COUNT, sizeof launch->arguments, &launch->arguments);
    const size_t group = device->kernels[launch->kernel].group, all = group * launch->groups;
    if (!error) error = fl_cl.clEnqueueNDRangeKernel(device->queue, kernel, 1, NULL, &all, &group, 0, NULL, NULL);
    return check(device, "run a kernel", error);
}

/* Waiting gives a fault to the call that caused it, and leaves no work running when the process ends. */
static felloe_status launch_kernel(const felloe_driver *self, fl_launch *launch) {
    fl_cl_device *device = self->context;
    fl_lock_take(&device->lock);
    const felloe_status status = enqueue(device, launch);
    fl_lock_leave(&device->lock);
    FL_TRY(status);
    return check(device, "finish a kernel", fl_cl.clFinish(device->queue));
}

static felloe_status run(const felloe_driver *self, const felloe_job *job) {
    return fl_gpu_run(self, job, launch_kernel);
}

void fl_cl_device_set_up(fl_cl_device *device, size_t index, void *platform, void *handle) {
    *device = (fl_cl_device){.platform = platform, .handle = handle, .lock = FL_LOCK_INIT};
    device->driver = (felloe_driver){
        .struct_size = sizeof device->driver,
        .name = device->name,
        .description = device->description,
        .context = device,
        .allocate = allocate,
        .release = release,
        .upload = upload,
        .download = download,
        .run = run,
        .operations = FELLOE_OPERATIONS_UP_TO(FELLOE_OP_REARRANGE),
    };
    snprintf(device->name, sizeof device->name, "opencl:%u", (unsigned)index);
}
