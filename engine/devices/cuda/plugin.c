/* Finds the driver and its GPUs, and scores each by the code that this part has for it. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cuda/api.h"
#include "devices/cuda/device.h"

#define VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

fl_cuda_api fl_cuda;
static int driver_cuda, gpu_count;

static void *open_driver(char why[FL_TEXT_CAPACITY]) {
#ifdef _WIN32
    return fl_open_system_library("nvcuda.dll", why);
#else
    char ignored[FL_TEXT_CAPACITY];
    void *library = fl_open_system_library("libcuda.so.1", why);
    /* Under WSL it is here, which not every distribution tells its loader. */
    return library ? library : fl_open_system_library("/usr/lib/wsl/lib/libcuda.so.1", ignored);
#endif
}

/* Null if there is a GPU; else the driver that says why not. */
static const felloe_driver *start_driver(void) {
    char why[FL_TEXT_CAPACITY];
    void *library = open_driver(why);
    if (!library) return fl_gpu_none("cuda", "there is no NVIDIA driver (%s); install it to use an NVIDIA GPU", why);
#define FIND(name, ...)                                   \
    if (!fl_find_function(library, #name, &fl_cuda.name)) \
        return fl_gpu_none("cuda", "the NVIDIA driver is too old: it has no %s; update it", #name);
    FL_CUDA_FUNCTIONS(FIND)

    int error = fl_cuda.cuInit(0);
    if (!error) error = fl_cuda.cuDriverGetVersion(&driver_cuda);
    if (!error) error = fl_cuda.cuDeviceGetCount(&gpu_count);
    if (error && error != CUDA_NO_DEVICE)
        return fl_gpu_none("cuda", "the NVIDIA driver does not start: %s; see what nvidia-smi says",
                           fl_cuda_explain(error).text);
    if (gpu_count > 0) return NULL;
    const char *mask = getenv("CUDA_VISIBLE_DEVICES");
    return mask ? fl_gpu_none("cuda", "the NVIDIA driver finds no GPU with CUDA_VISIBLE_DEVICES='%s'", mask)
                : fl_gpu_none("cuda", "the NVIDIA driver finds no GPU");
}

static void append_code(char text[FL_TEXT_CAPACITY], const char *before, const fl_code *code) {
    const size_t used = strlen(text);
    snprintf(text + used, FL_TEXT_CAPACITY - used, "%s%s_%d%.1s", before, code->ptx ? "compute" : "sm", code->sm,
             (char[]){code->suffix, '\0'});
}

static void explain_misfit(char text[FL_TEXT_CAPACITY], int gpu) {
    int needed = INT_MAX;
    for (fl_entry entry = {0}; fl_next_entry(&entry);)
        if (fl_code_reaches(&entry.code, gpu) && fl_code_lowest_cuda(&entry.code) < needed)
            needed = fl_code_lowest_cuda(&entry.code);
    if (needed != INT_MAX) {
        snprintf(text, FL_TEXT_CAPACITY,
                 "the NVIDIA driver is too old: it supports CUDA %d.%d and the installed part needs CUDA %d.%d",
                 VERSION_PARTS(driver_cuda), VERSION_PARTS(needed));
        return;
    }
    snprintf(text, FL_TEXT_CAPACITY, "this GPU is sm_%d and the installed part is for", gpu);
    const char *before = " ";
    for (fl_entry entry = {0}; fl_next_entry(&entry); before = ", ") append_code(text, before, &entry.code);
    if (*before == ' ') strcat(text, " no GPU");
}

static void examine(fl_cuda_device *device, int ordinal) {
    char model[256] = "";
    int major = 0, minor = 0, error = fl_cuda.cuDeviceGet(&device->handle, ordinal);
    if (!error) error = fl_cuda.cuDeviceGetName(model, sizeof model - 1, device->handle);
    if (!error) error = fl_cuda.cuDeviceGetAttribute(&major, CUDA_CAPABILITY_MAJOR, device->handle);
    if (!error) error = fl_cuda.cuDeviceGetAttribute(&minor, CUDA_CAPABILITY_MINOR, device->handle);
    if (error) {
        snprintf(device->description, FL_TEXT_CAPACITY, "this GPU does not answer: %s; see what nvidia-smi says",
                 fl_cuda_explain(error).text);
        return;
    }
    const int gpu = major * 10 + minor;
    for (fl_entry entry = {0}; fl_next_entry(&entry);) {
        const int score = fl_code_score(&entry.code, gpu, driver_cuda);
        if (score <= device->driver.score) continue;
        device->driver.score = score;
        device->entry = entry;
    }
    if (!device->driver.score) {
        explain_misfit(device->description, gpu);
        return;
    }
    snprintf(device->description, FL_TEXT_CAPACITY, "%s (sm_%d), with CUDA %d.%d %s for", model, gpu,
             VERSION_PARTS(fl_cuda_toolkit), device->entry.code.ptx ? "PTX" : "machine code");
    append_code(device->description, " ", &device->entry.code);
}

static const felloe_driver *driver_at(const felloe_host *host, size_t index) {
    static fl_cuda_device *devices;
    if (index == 0) {
        fl_gpu_host = host;
        const felloe_driver *none = start_driver();
        if (none) return none;
        if (!(devices = calloc((size_t)gpu_count, sizeof *devices))) return fl_gpu_none("cuda", "out of memory");
    }
    if (!devices || index >= (size_t)gpu_count) return NULL;
    fl_cuda_device_set_up(&devices[index], index);
    examine(&devices[index], (int)index);
    return &devices[index].driver;
}

const felloe_plugin *felloe_plugin_v1(void) {
    static const felloe_plugin plugin = {sizeof plugin, "cuda", FELLOE_VERSION, driver_at};
    return &plugin;
}
