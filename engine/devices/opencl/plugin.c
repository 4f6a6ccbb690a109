/* Finds the OpenCL loader and the devices of all its platforms, and scores them. */
#define _XOPEN_SOURCE 700

#include <signal.h>
#include <stdio.h>

#include "devices/opencl/api.h"
#include "devices/opencl/device.h"

#if defined(_WIN32)
#define LOADER "OpenCL.dll"
#define MEND "install your GPU's driver"
#elif defined(__APPLE__)
#define LOADER "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#define MEND "use another device"
#elif !defined(__GLIBC__)
#define LOADER "libOpenCL.so.1"
#define MEND "install your GPU's OpenCL driver, or PoCL for the CPU"
#else
#define LOADER "libOpenCL.so.1"
#define MEND "install your GPU's OpenCL driver, or PoCL for the CPU: apt-get install pocl-opencl-icd"
#endif

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

fl_cl_api fl_cl;
static fl_cl_device devices[MAX_DEVICES];
static unsigned device_count;

/* What a driver does not answer keeps its first value. */
#define ASK(device, what, value) fl_cl.clGetDeviceInfo((device)->handle, what, sizeof(value), &(value), NULL)

static const char *find_fault(const fl_cl_device *device) {
    unsigned available = 0, compiles = 0;
    char language[256] = "";
    int major = 0, minor = 0;
    ASK(device, CL_DEVICE_AVAILABLE, available);
    ASK(device, CL_DEVICE_COMPILER_AVAILABLE, compiles);
    ASK(device, CL_DEVICE_OPENCL_C_VERSION, language);
    sscanf(language, "OpenCL C %d.%d", &major, &minor);
    if (!available) return "is not available; see what clinfo says";
    if (!compiles || major * 10 + minor < 12) return "has no compiler for OpenCL C 1.2; update its driver";
    return device->largest_group ? NULL : "reports no size of work-group; update its driver";
}

static void examine(fl_cl_device *device) {
    char model[200] = "an unnamed device", platform[128] = "an unnamed platform";
    uint64_t type = 0;
    unsigned shares_memory = 0;
    ASK(device, CL_DEVICE_NAME, model);
    ASK(device, CL_DEVICE_TYPE, type);
    ASK(device, CL_DEVICE_HOST_UNIFIED_MEMORY, shares_memory);
    ASK(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, device->largest_buffer);
    ASK(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, device->largest_group);
    fl_cl.clGetPlatformInfo(device->platform, CL_PLATFORM_NAME, sizeof platform, platform, NULL);
    const char *fault = find_fault(device);
    snprintf(device->description, FL_TEXT_CAPACITY, "%s (%s)%s%s", model, platform, fault ? " " : "",
             fault ? fault : "");
    if (fault) return;
    /* felloe's own code for a CPU is faster, and a GPU with its own memory beats one that is built in. */
    const bool gpu = type & CL_DEVICE_TYPE_GPU && !(type & CL_DEVICE_TYPE_CPU);
    device->driver.score = gpu ? FELLOE_SCORE_GPU / 2 + !shares_memory : FELLOE_SCORE_CPU / 2;
}

/* A platform that fails has no devices, and the others still count. */
static void add_devices_of(void *platform) {
    const uint64_t types = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;
    void *handles[MAX_DEVICES];
    unsigned count = 0;
    if (fl_cl.clGetDeviceIDs(platform, types, MAX_DEVICES, handles, &count)) return;
    for (unsigned i = 0; i < count && device_count < MAX_DEVICES; i++, device_count++) {
        fl_cl_device_set_up(&devices[device_count], device_count, platform, handles[i]);
        examine(&devices[device_count]);
    }
}

/* Null if there is a device; else the driver that says why not. */
static const felloe_driver *find_devices(void) {
    char why[FL_TEXT_CAPACITY];
    void *library = fl_open_system_library(LOADER, why);
    if (!library) return fl_gpu_none("opencl", "OpenCL is not installed (%s); " MEND, why);
#define FIND(result, name, ...)                         \
    if (!fl_find_function(library, #name, &fl_cl.name)) \
        return fl_gpu_none("opencl", LOADER " has no %s; " MEND, #name);
    FL_CL_FUNCTIONS(FIND)

    void *platforms[MAX_PLATFORMS];
    unsigned count = 0;
    if (fl_cl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count)) count = 0;
    for (unsigned i = 0; i < count && i < MAX_PLATFORMS; i++) add_devices_of(platforms[i]);
    return device_count ? NULL : fl_gpu_none("opencl", "OpenCL finds no %s; " MEND, count ? "device" : "driver");
}

#ifdef _WIN32
#define find_devices_keeping_signals find_devices
#else
/* As it starts, PoCL takes over signals that are the program's. In a JVM, 1 / 0 then no longer throws. */
static const felloe_driver *find_devices_keeping_signals(void) {
    enum { STANDARD_SIGNALS = 32 };
    struct sigaction before[STANDARD_SIGNALS] = {0}, after;
    for (int number = 1; number < STANDARD_SIGNALS; number++) sigaction(number, NULL, &before[number]);
    const felloe_driver *none = find_devices();
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        if (sigaction(number, NULL, &after) == 0 && after.sa_handler != before[number].sa_handler)
            sigaction(number, &before[number], NULL);
    return none;
}
#endif

static const felloe_driver *driver_at(const felloe_host *host, size_t index) {
    if (index == 0) {
        fl_gpu_host = host;
        const felloe_driver *none = find_devices_keeping_signals();
        if (none) return none;
    }
    return index < device_count ? &devices[index].driver : NULL;
}

const felloe_plugin *felloe_plugin_v1(void) {
    static const felloe_plugin plugin = {sizeof plugin, "opencl", FELLOE_VERSION, driver_at};
    return &plugin;
}
