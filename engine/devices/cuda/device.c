#include "devices/cuda/device.h"

#include <stdio.h>

#include "devices/cuda/api.h"

fl_cuda_words fl_cuda_explain(int error) {
    const char *name = NULL, *meaning = NULL;
    fl_cuda_words words;
    if (fl_cuda.cuGetErrorName(error, &name) || fl_cuda.cuGetErrorString(error, &meaning))
        snprintf(words.text, sizeof words.text, "CUDA error %d", error);
    else
        snprintf(words.text, sizeof words.text, "%s (%s)", meaning, name);
    return words;
}

static felloe_status check(const fl_cuda_device *device, const char *action, int error) {
    if (!error) return FELLOE_OK;
    return fl_gpu_fail(error == CUDA_OUT_OF_MEMORY ? FELLOE_OUT_OF_MEMORY : FELLOE_DEVICE_FAILED, "%s cannot %s: %s",
                       device->name, action, fl_cuda_explain(error).text);
}

/* The primary context is shared with other libraries. Pushing it leaves the thread's own context as it was. */
static int enter(fl_cuda_device *device) {
    fl_lock_take(&device->lock);
    void *context = device->context;
    const int error = context ? 0 : fl_cuda.cuDevicePrimaryCtxRetain(&context, device->handle);
    if (!error) device->context = context;
    fl_lock_leave(&device->lock);
    return error ? error : fl_cuda.cuCtxPushCurrent_v2(context);
}

static int leave(int error) {
    void *context;
    const int pop_error = fl_cuda.cuCtxPopCurrent_v2(&context);
    return error ? error : pop_error;
}

static felloe_status start(fl_cuda_device *device) { return check(device, "start", enter(device)); }

static felloe_status allocate(const felloe_driver *self, size_t bytes, felloe_buffer *buffer) {
    uint64_t address = 0;
    FL_TRY(start(self->context));
    const int error = leave(fl_cuda.cuMemAlloc_v2(&address, bytes));
    *buffer = (felloe_buffer)(uintptr_t)address;
    if (!error) return FELLOE_OK;
    char action[64];
    snprintf(action, sizeof action, "allocate %llu bytes", (unsigned long long)bytes);
    return check(self->context, action, error);
}

/* It fails only once the context is lost or the driver has shut down, and the memory went with them. */
static void release(const felloe_driver *self, felloe_buffer buffer, size_t bytes) {
    (void)bytes;
    if (!enter(self->context)) leave(fl_cuda.cuMemFree_v2((uintptr_t)buffer));
}

static felloe_status upload(const felloe_driver *self, felloe_buffer to, const void *from, size_t bytes) {
    FL_TRY(start(self->context));
    return check(self->context, "copy to the GPU", leave(fl_cuda.cuMemcpyHtoD_v2((uintptr_t)to, from, bytes)));
}

static felloe_status download(const felloe_driver *self, void *to, felloe_buffer from, size_t bytes) {
    FL_TRY(start(self->context));
    return check(self->context, "copy from the GPU", leave(fl_cuda.cuMemcpyDtoH_v2(to, (uintptr_t)from, bytes)));
}

static int load_function(fl_cuda_device *device, fl_kernel kernel) {
    void *loaded;
    int error;
    /* The image stays, as a driver that loads lazily may read it later. */
    if (!device->image && !(device->image = fl_container_of(&device->entry))) return CUDA_OUT_OF_MEMORY;
    if (!device->module) {
        if ((error = fl_cuda.cuModuleLoadData(&loaded, device->image))) return error;
        device->module = loaded;
    }
    if ((error = fl_cuda.cuModuleGetFunction(&loaded, device->module, fl_kernel_names[kernel]))) return error;
    device->functions[kernel] = loaded;
    return 0;
}

/* All work is on the default stream, which every thread shares. Waiting gives a fault to the call that caused it. */
static felloe_status launch_kernel(const felloe_driver *self, fl_launch *launch) {
    fl_cuda_device *device = self->context;
    FL_TRY(start(device));
    fl_lock_take(&device->lock);
    int error = device->functions[launch->kernel] ? 0 : load_function(device, launch->kernel);
    void *function = device->functions[launch->kernel];
    fl_lock_leave(&device->lock);
    if (error) return check(device, "load its kernels", leave(error));

    void *parameters[FL_BUFFER_COUNT + 1] = {[FL_BUFFER_COUNT] = &launch->arguments};
    for (int i = 0; i < FL_BUFFER_COUNT; i++) parameters[i] = &launch->buffers[i];
    error = fl_cuda.cuLaunchKernel(function, launch->groups, 1, 1, FL_GROUP, 1, 1, 0, NULL, parameters, NULL);
    return check(device, "run a kernel", leave(error ? error : fl_cuda.cuStreamSynchronize(NULL)));
}

static felloe_status run(const felloe_driver *self, const felloe_job *job) {
    return fl_gpu_run(self, job, launch_kernel);
}

void fl_cuda_device_set_up(fl_cuda_device *device, size_t index) {
    *device = (fl_cuda_device){.lock = FL_LOCK_INIT};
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
    snprintf(device->name, sizeof device->name, "cuda:%u", (unsigned)index);
}
