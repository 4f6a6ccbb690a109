/* The part of NVIDIA's driver API that felloe uses. Handles are plain pointers, and every function gives a CUresult. */
#ifndef FL_CUDA_API_H
#define FL_CUDA_API_H

#include <stddef.h>
#include <stdint.h>

enum { CUDA_OUT_OF_MEMORY = 2, CUDA_NO_DEVICE = 100, CUDA_CAPABILITY_MAJOR = 75, CUDA_CAPABILITY_MINOR = 76 };

#define FL_CUDA_FUNCTIONS(X)                                                                                      \
    X(cuInit, unsigned flags)                                                                                     \
    X(cuDriverGetVersion, int *version)                                                                           \
    X(cuGetErrorName, int error, const char **name)                                                               \
    X(cuGetErrorString, int error, const char **text)                                                             \
    X(cuDeviceGetCount, int *count)                                                                               \
    X(cuDeviceGet, int *device, int ordinal)                                                                      \
    X(cuDeviceGetName, char *name, int capacity, int device)                                                      \
    X(cuDeviceGetAttribute, int *value, int attribute, int device)                                                \
    X(cuDevicePrimaryCtxRetain, void **context, int device)                                                       \
    X(cuCtxPushCurrent_v2, void *context)                                                                         \
    X(cuCtxPopCurrent_v2, void **context)                                                                         \
    X(cuModuleLoadData, void **module, const void *image)                                                         \
    X(cuModuleGetFunction, void **function, void *module, const char *name)                                       \
    X(cuMemAlloc_v2, uint64_t *address, size_t bytes)                                                             \
    X(cuMemFree_v2, uint64_t address)                                                                             \
    X(cuMemcpyHtoD_v2, uint64_t to, const void *from, size_t bytes)                                               \
    X(cuMemcpyDtoH_v2, void *to, uint64_t from, size_t bytes)                                                     \
    X(cuLaunchKernel, void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,        \
      unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **parameters, void **extra)  \
    X(cuStreamSynchronize, void *stream)

#define FL_CUDA_MEMBER(name, ...) int (*name)(__VA_ARGS__);
typedef struct fl_cuda_api {
    FL_CUDA_FUNCTIONS(FL_CUDA_MEMBER)
} fl_cuda_api;

extern fl_cuda_api fl_cuda;

#endif
