/* A stand-in for NVIDIA's driver. It RUNS NO KERNEL: memory is the host's, and every result is NaN.
 *
 *   STANDIN_CUDA_GPUS     compute capabilities, like "8.6,12.0"; unset or empty is no GPU
 *   STANDIN_CUDA_VERSION  the CUDA version that it supports, like "12.4"; 13.0 if unset
 *   STANDIN_CUDA_FAIL     functions and their errors, like "cuInit=803,cuMemAlloc_v2=2"
 *   STANDIN_CUDA_LOG      a file that gets a line for each context, module, launch, allocation and release
 *   CUDA_VISIBLE_DEVICES  indexes or the starts of UUIDs; GPU n's UUID is sixteen bytes of n + 1
 */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define API __declspec(dllexport) int
#else
#define API __attribute__((visibility("default"))) int
#endif

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101,
       INVALID_IMAGE = 200, INVALID_CONTEXT = 201, NO_BINARY = 209, NOT_FOUND = 500, MAX_GPUS = 16 };

typedef struct { int number, major, minor; } gpu;
typedef struct { gpu *owner; const char *image; size_t size; } module;
typedef struct { gpu *owner; char name[64]; } function;

static gpu gpus[MAX_GPUS];
static int gpu_count, started;
static _Thread_local gpu *stack[8];
static _Thread_local int depth;

static const char *setting(const char *name, const char *otherwise) { return getenv(name) ? getenv(name) : otherwise; }

static const char *next_item(const char *list) { return strchr(list, ',') ? strchr(list, ',') + 1 : ""; }

static int wanted_error(const char *name) {
    for (const char *item = setting("STANDIN_CUDA_FAIL", ""); *item; item = next_item(item))
        if (!strncmp(item, name, strlen(name)) && item[strlen(name)] == '=') return atoi(item + strlen(name) + 1);
    return 0;
}

static void record(const char *format, ...) {
    FILE *log = getenv("STANDIN_CUDA_LOG") ? fopen(getenv("STANDIN_CUDA_LOG"), "a") : NULL;
    if (!log) return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(log, format, arguments);
    va_end(arguments);
    fclose(log);
}

#define MAY_FAIL() if (wanted_error(__func__)) return wanted_error(__func__)
#define NEEDS_INIT() MAY_FAIL(); if (!started) return NOT_INITIALIZED
#define NEEDS_DEVICE(device) NEEDS_INIT(); if (device < 0 || device >= gpu_count) return INVALID_DEVICE
#define NEEDS_CONTEXT() NEEDS_INIT(); if (!depth) return INVALID_CONTEXT
#define CURRENT stack[depth - 1]

/* The GPU that an item of CUDA_VISIBLE_DEVICES names, or -1. */
static int named_by(const char *item, int count) {
    const size_t length = strcspn(item, ",");
    for (int n = 0; n < count && length; n++) {
        char index[16], uuid[48] = "GPU";
        snprintf(index, sizeof index, "%d", n);
        for (int i = 0; i < 16; i++) sprintf(uuid + strlen(uuid), "%s%02x", (0x551 >> i) & 1 ? "-" : "", n + 1);
        if (length == strlen(index) && !strncmp(item, index, length)) return n;
        if (length > 4 && !strncmp(item, uuid, length)) return n;
    }
    return -1;
}

API cuInit(unsigned flags) {
    MAY_FAIL();
    if (flags) return INVALID_VALUE;
    if (started) return 0;
    gpu all[MAX_GPUS];
    int count = 0;
    for (const char *item = setting("STANDIN_CUDA_GPUS", ""); *item && count < MAX_GPUS; item = next_item(item)) {
        all[count].number = count;
        if (sscanf(item, "%d.%d", &all[count].major, &all[count].minor) != 2) return INVALID_VALUE;
        count++;
    }
    /* As in the real driver, the list ends at the first item that names no GPU. */
    const char *mask = setting("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15");
    for (int n; gpu_count < MAX_GPUS && (n = named_by(mask, count)) >= 0; mask = next_item(mask))
        gpus[gpu_count++] = all[n];
    started = gpu_count > 0;
    return started ? 0 : NO_DEVICE;
}

API cuDriverGetVersion(int *version) {
    MAY_FAIL();
    int major = 0, minor = 0;
    sscanf(setting("STANDIN_CUDA_VERSION", "13.0"), "%d.%d", &major, &minor);
    *version = major * 1000 + minor * 10;
    return 0;
}

API cuGetErrorName(int error, const char **name) {
    *name = error == OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY"
            : error == NO_DEVICE   ? "CUDA_ERROR_NO_DEVICE"
            : error == NO_BINARY   ? "CUDA_ERROR_NO_BINARY_FOR_GPU"
            : error == 700         ? "CUDA_ERROR_ILLEGAL_ADDRESS"
            : error == 803         ? "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"
                                   : NULL;
    return *name ? 0 : INVALID_VALUE;
}

API cuGetErrorString(int error, const char **text) {
    if (cuGetErrorName(error, text)) return INVALID_VALUE;
    *text = "the stand-in's words";
    return 0;
}

API cuDeviceGetCount(int *count) {
    NEEDS_INIT();
    *count = gpu_count;
    return 0;
}

API cuDeviceGet(int *device, int ordinal) {
    NEEDS_DEVICE(ordinal);
    *device = ordinal;
    return 0;
}

API cuDeviceGetName(char *name, int capacity, int device) {
    NEEDS_DEVICE(device);
    snprintf(name, (size_t)capacity, "Stand-in GPU %d", gpus[device].number);
    return 0;
}

API cuDeviceGetAttribute(int *value, int attribute, int device) {
    NEEDS_DEVICE(device);
    *value = attribute == 75 ? gpus[device].major : attribute == 76 ? gpus[device].minor : 0;
    return 0;
}

API cuDeviceGetUuid(char *uuid, int device) {
    NEEDS_DEVICE(device);
    memset(uuid, gpus[device].number + 1, 16);
    return 0;
}

API cuDeviceGetUuid_v2(char *uuid, int device) { return cuDeviceGetUuid(uuid, device); }

API cuDeviceTotalMem_v2(size_t *bytes, int device) {
    NEEDS_DEVICE(device);
    *bytes = (size_t)8 << 30;
    return 0;
}

/* The real driver's function of this name gives 32 bits. */
API cuDeviceTotalMem(unsigned *bytes, int device) {
    NEEDS_DEVICE(device);
    *bytes = UINT32_MAX;
    return 0;
}

API cuDevicePrimaryCtxRetain(gpu **context, int device) {
    NEEDS_DEVICE(device);
    record("context %d\n", device);
    *context = &gpus[device];
    return 0;
}

API cuCtxPushCurrent_v2(gpu *context) {
    NEEDS_INIT();
    if (!context || depth == 8) return INVALID_CONTEXT;
    stack[depth++] = context;
    return 0;
}

API cuCtxPopCurrent_v2(gpu **context) {
    NEEDS_CONTEXT();
    *context = stack[--depth];
    return 0;
}

API cuCtxGetCurrent(gpu **context) {
    NEEDS_INIT();
    *context = depth ? CURRENT : NULL;
    return 0;
}

static uint64_t number_at(const char *bytes, size_t size) {
    uint64_t number = 0;
    memcpy(&number, bytes, size);
    return number;
}

API cuModuleLoadData(module **loaded, const char *image) {
    NEEDS_CONTEXT();
    if (number_at(image, 4) != 0xBA55ED50) return INVALID_IMAGE;
    const char *entry = image + 16, *end = entry + number_at(image + 8, 8);
    int runs = 0;
    for (; entry < end; entry += number_at(entry + 4, 4) + number_at(entry + 8, 8)) {
        const int is_ptx = number_at(entry, 2) == 1, sm = (int)number_at(entry + 28, 4);
        record("module %d %s_%d\n", (int)(CURRENT - gpus), is_ptx ? "compute" : "sm", sm);
        runs |= sm <= CURRENT->major * 10 + CURRENT->minor && (is_ptx || sm / 10 == CURRENT->major);
    }
    if (entry != end) return INVALID_IMAGE;
    if (!runs) return NO_BINARY;
    if (!(*loaded = malloc(sizeof **loaded))) return OUT_OF_MEMORY;
    **loaded = (module){CURRENT, image, (size_t)(end - image)};
    return 0;
}

/* Only in an uncompressed image. A name ends with a zero in machine code, and with "(" in PTX. */
API cuModuleGetFunction(function **found, module *in, const char *name) {
    NEEDS_CONTEXT();
    const size_t length = strlen(name);
    for (const char *at = in->image; at + length < in->image + in->size; at++) {
        if (memcmp(at, name, length) || (at[length] && at[length] != '(')) continue;
        if (!(*found = malloc(sizeof **found))) return OUT_OF_MEMORY;
        (*found)->owner = in->owner;
        snprintf((*found)->name, sizeof (*found)->name, "%s", name);
        return 0;
    }
    return NOT_FOUND;
}

API cuMemAlloc_v2(void **address, size_t bytes) {
    NEEDS_CONTEXT();
    if (!bytes) return INVALID_VALUE;
    if (!(*address = malloc(bytes))) return OUT_OF_MEMORY;
    memset(*address, 0xFF, bytes);
    record("allocate %d\n", (int)(CURRENT - gpus));
    return 0;
}

API cuMemFree_v2(void *address) {
    NEEDS_CONTEXT();
    free(address);
    record("free %d\n", (int)(CURRENT - gpus));
    return 0;
}

API cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
    NEEDS_CONTEXT();
    memcpy(to, from, bytes);
    return 0;
}

API cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
    NEEDS_CONTEXT();
    memcpy(to, from, bytes);
    return 0;
}

API cuLaunchKernel(function *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **parameters,
                   void **extra) {
    NEEDS_CONTEXT();
    const unsigned threads = block_x * block_y * block_z;
    if (kernel->owner != CURRENT) return INVALID_CONTEXT;
    if (!grid_x || !grid_y || !grid_z || !threads || threads > 1024 || shared_bytes > 49152) return INVALID_VALUE;
    if (stream || !parameters == !extra) return INVALID_VALUE;
    record("launch %d %s\n", (int)(CURRENT - gpus), kernel->name);
    return 0;
}

API cuStreamSynchronize(void *stream) {
    NEEDS_CONTEXT();
    return stream ? INVALID_VALUE : 0;
}
