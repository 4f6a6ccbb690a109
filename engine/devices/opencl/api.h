/* The part of OpenCL 1.2 that felloe uses, so that building needs no SDK. Handles are plain pointers. */
#ifndef FL_OPENCL_API_H
#define FL_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

enum {
    CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    CL_OUT_OF_RESOURCES = -5,
    CL_OUT_OF_HOST_MEMORY = -6,
    CL_INVALID_WORK_GROUP_SIZE = -54,
    CL_INVALID_BUFFER_SIZE = -61,

    CL_TRUE = 1,
    CL_MEM_READ_WRITE = 1,
    CL_DEVICE_TYPE_CPU = 2,
    CL_DEVICE_TYPE_GPU = 4,
    CL_DEVICE_TYPE_ACCELERATOR = 8,

    CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    CL_DEVICE_AVAILABLE = 0x1027,
    CL_DEVICE_COMPILER_AVAILABLE = 0x1028,
    CL_DEVICE_NAME = 0x102B,
    CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
    CL_DEVICE_OPENCL_C_VERSION = 0x103D,
    CL_CONTEXT_PLATFORM = 0x1084,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
};

#define FL_CL_INFO unsigned what, size_t capacity, void *value, size_t *size
#define FL_CL_EVENTS unsigned wait_count, void *const *wait_for, void **event

#define FL_CL_FUNCTIONS(X)                                                                                           \
    X(int, clGetPlatformIDs, unsigned capacity, void **platforms, unsigned *count)                                   \
    X(int, clGetPlatformInfo, void *platform, FL_CL_INFO)                                                            \
    X(int, clGetDeviceIDs, void *platform, uint64_t type, unsigned capacity, void **devices, unsigned *count)        \
    X(int, clGetDeviceInfo, void *device, FL_CL_INFO)                                                                \
    X(void *, clCreateContext, const intptr_t *properties, unsigned count, void *const *devices,                     \
      void (*notify)(const char *, const void *, size_t, void *), void *data, int *error)                            \
    X(void *, clCreateCommandQueue, void *context, void *device, uint64_t properties, int *error)                    \
    X(void *, clCreateProgramWithSource, void *context, unsigned count, const char **texts, const size_t *lengths,   \
      int *error)                                                                                                    \
    X(int, clBuildProgram, void *program, unsigned count, void *const *devices, const char *options,                 \
      void (*notify)(void *, void *), void *data)                                                                    \
    X(int, clGetProgramBuildInfo, void *program, void *device, FL_CL_INFO)                                           \
    X(int, clReleaseProgram, void *program)                                                                          \
    X(void *, clCreateKernel, void *program, const char *name, int *error)                                           \
    X(int, clGetKernelWorkGroupInfo, void *kernel, void *device, FL_CL_INFO)                                         \
    X(int, clReleaseKernel, void *kernel)                                                                            \
    X(int, clSetKernelArg, void *kernel, unsigned index, size_t size, const void *value)                             \
    X(void *, clCreateBuffer, void *context, uint64_t flags, size_t bytes, void *host, int *error)                   \
    X(int, clReleaseMemObject, void *buffer)                                                                         \
    X(int, clEnqueueWriteBuffer, void *queue, void *buffer, unsigned blocking, size_t offset, size_t bytes,          \
      const void *from, FL_CL_EVENTS)                                                                                \
    X(int, clEnqueueReadBuffer, void *queue, void *buffer, unsigned blocking, size_t offset, size_t bytes, void *to, \
      FL_CL_EVENTS)                                                                                                  \
    X(int, clEnqueueNDRangeKernel, void *queue, void *kernel, unsigned dimensions, const size_t *offset,             \
      const size_t *global_size, const size_t *local_size, FL_CL_EVENTS)                                             \
    X(int, clFinish, void *queue)

/* It differs from C's own convention only on 32-bit x86. */
#ifdef _WIN32
#define FL_CL_CALL __stdcall
#else
#define FL_CL_CALL
#endif

#define FL_CL_MEMBER(result, name, ...) result(FL_CL_CALL *name)(__VA_ARGS__);
typedef struct fl_cl_api {
    FL_CL_FUNCTIONS(FL_CL_MEMBER)
} fl_cl_api;

extern fl_cl_api fl_cl;

#endif
