/* A stand-in for a driver whose kernels allow smaller work-groups than its device reports, as Apple's CPU device does.
 * It is loaded as libOpenCL.so.1 and depends on libreal.so, the real loader, which does all the rest.
 *
 * STANDIN_OPENCL_LIMIT is the limit of a kernel, and STANDIN_OPENCL_BARRIER_LIMIT of one that has a barrier.
 * Each launch is printed on stderr.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CL_INVALID_WORK_GROUP_SIZE = -54, CL_KERNEL_FUNCTION_NAME = 0x1190, CL_KERNEL_WORK_GROUP_SIZE = 0x11B0 };

#define REAL(name) ((__typeof__(name) *)dlsym(dlopen("libreal.so", RTLD_NOW), #name))

int clGetKernelInfo(void *kernel, unsigned what, size_t capacity, void *value, size_t *size);

static size_t limit_of(void *kernel, char name[static 64]) {
    clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 64, name, NULL);
    const int has_barrier = strstr(name, "conv2d") || strstr(name, "long_softmax");
    return (size_t)atoi(getenv(has_barrier ? "STANDIN_OPENCL_BARRIER_LIMIT" : "STANDIN_OPENCL_LIMIT"));
}

int clGetKernelWorkGroupInfo(void *kernel, void *device, unsigned what, size_t capacity, void *value, size_t *size) {
    char name[64];
    const int error = REAL(clGetKernelWorkGroupInfo)(kernel, device, what, capacity, value, size);
    if (!error && value && what == CL_KERNEL_WORK_GROUP_SIZE) *(size_t *)value = limit_of(kernel, name);
    return error;
}

int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned dimensions, const size_t *offset, const size_t *all,
                           const size_t *group, unsigned wait_count, void *const *wait_for, void **event) {
    char name[64];
    if (*group > limit_of(kernel, name)) return CL_INVALID_WORK_GROUP_SIZE;
    fprintf(stderr, "launched %s in groups of %zu\n", name, *group);
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, all, group, wait_count, wait_for, event);
}
