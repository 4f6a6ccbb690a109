/* felloe: neural-network operations on float32 tensors: eight forward and backward, and more for inference.
 *
 * Every function may be called from any thread. One that returns a felloe_status refuses null handles and
 * bad arguments with a status, and felloe_last_error() then names the cause.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef FELLOE_H
#define FELLOE_H

#include <stddef.h>
#include <stdint.h>

#ifndef FELLOE_API
#if defined(_WIN32) && defined(FELLOE_BUILDING)
#define FELLOE_API __declspec(dllexport)
#elif defined(_WIN32)
#define FELLOE_API __declspec(dllimport)
#else
#define FELLOE_API __attribute__((visibility("default")))
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define FELLOE_MAX_RANK 8
/* Bounds the product of a shape's non-zero dimensions, and each kernel, stride, padding and window size. In a
 * 32-bit process that product is at most 536870911, which is 2 GiB of values. */
#define FELLOE_MAX_ELEMENTS 2147483647

/* Later versions may add codes: treat all but FELLOE_OK as failure. */
typedef enum felloe_status {
    FELLOE_OK = 0,
    FELLOE_INVALID_ARGUMENT = 1,
    FELLOE_INVALID_SHAPE = 2,
    FELLOE_TOO_LARGE = 3,
    FELLOE_OUT_OF_MEMORY = 4,
    FELLOE_DEVICE_UNAVAILABLE = 5,
    FELLOE_DEVICE_FAILED = 6,
    FELLOE_BAD_PLUGIN = 7,
    /* The device's plug-in is older than the operation. The CPU has them all. */
    FELLOE_UNSUPPORTED = 8
} felloe_status;

/* Runs operations. Owned by the library, and valid for as long as it is loaded. */
typedef struct felloe_device felloe_device;

/* Immutable float32 values in row-major order. Owned by the caller, and tied to no device. */
typedef struct felloe_tensor felloe_tensor;

FELLOE_API const char *felloe_version(void);

/* The message of this thread's latest failure, valid until its next one. Empty before the first. */
FELLOE_API const char *felloe_last_error(void);

/* Devices */

/* The usable devices are numbered from 0, best first. */
FELLOE_API size_t felloe_device_count(void);
FELLOE_API felloe_status felloe_device_at(size_t index, felloe_device **device);

/* A null name asks for the best device, and a kind like "cuda" for the best of "cuda:0", "cuda:1" and so on.
 * One that is asked for by name is never replaced by another. */
FELLOE_API felloe_status felloe_device_find(const char *name, felloe_device **device);

/* The strings live as long as the device. The description is for people, and its wording may change. */
FELLOE_API felloe_status felloe_device_name(const felloe_device *device, const char **name);
FELLOE_API felloe_status felloe_device_description(const felloe_device *device, const char **description);

/* The devices that loaded plug-ins know of but cannot use, each with the reason. The strings live as long as the
 * library. */
FELLOE_API size_t felloe_unavailable_count(void);
FELLOE_API felloe_status felloe_unavailable_at(size_t index, const char **name, const char **reason);

/* Adds the devices of the plug-in in this file, whose path is UTF-8 on Windows; see felloe_plugin.h. The library
 * itself searches for none. Loading one again changes nothing. If kind is not null, it gets the plug-in's. */
FELLOE_API felloe_status felloe_plugin_load(const char *path, const char **kind);

/* Tensors */

/* Checks a shape against the limits, and counts its elements. A shape of rank 0 may be null. */
FELLOE_API felloe_status felloe_shape_count(size_t rank, const int64_t *shape, size_t *count);

/* Copies count values, which must be as many as the shape holds. They may be null when count is 0. */
FELLOE_API felloe_status felloe_tensor_create(size_t rank, const int64_t *shape, const float *values,
                                              size_t count, felloe_tensor **tensor);

/* The same values in another shape, with no copy. The two tensors may be freed in any order. */
FELLOE_API felloe_status felloe_tensor_reshape(const felloe_tensor *x, size_t rank, const int64_t *shape,
                                               felloe_tensor **y);

/* A shape with no values. An operation that is given one checks its arguments, computes nothing, and gives another. */
FELLOE_API felloe_status felloe_tensor_outline(size_t rank, const int64_t *shape, felloe_tensor **tensor);

/* Frees the tensor, which no other thread may be using. Does nothing with null. */
FELLOE_API void felloe_tensor_free(felloe_tensor *tensor);

/* The pointers that these two give are valid until the tensor is freed. */
FELLOE_API felloe_status felloe_tensor_shape(const felloe_tensor *tensor, size_t *rank,
                                             const int64_t **shape);
FELLOE_API felloe_status felloe_tensor_values(const felloe_tensor *tensor, size_t *count,
                                              const float **values);

/* The bytes of values that all live tensors hold, each counted once, however many devices have a copy. */
FELLOE_API size_t felloe_live_bytes(void);

/* The bytes that have been copied to and from devices so far. In a 32-bit process the first wraps at 4 GiB. */
FELLOE_API size_t felloe_copied_bytes(void);
FELLOE_API uint64_t felloe_copied_bytes64(void);

/* Operations
 *
 * Each means what PyTorch's function of that name means, and makes new tensors that the caller frees. On
 * failure the results are set to null. OP_backward takes dy, the gradient at OP's result, and then OP's own
 * arguments.
 */

FELLOE_API felloe_status felloe_sigmoid(felloe_device *device, const felloe_tensor *x, felloe_tensor **y);
FELLOE_API felloe_status felloe_sigmoid_backward(felloe_device *device, const felloe_tensor *dy,
                                                 const felloe_tensor *x, felloe_tensor **dx);

FELLOE_API felloe_status felloe_relu(felloe_device *device, const felloe_tensor *x, felloe_tensor **y);
FELLOE_API felloe_status felloe_relu_backward(felloe_device *device, const felloe_tensor *dy,
                                              const felloe_tensor *x, felloe_tensor **dx);

FELLOE_API felloe_status felloe_tanh(felloe_device *device, const felloe_tensor *x, felloe_tensor **y);
FELLOE_API felloe_status felloe_tanh_backward(felloe_device *device, const felloe_tensor *dy,
                                              const felloe_tensor *x, felloe_tensor **dx);

/* A negative axis counts from the last. */
FELLOE_API felloe_status felloe_softmax(felloe_device *device, const felloe_tensor *x, int64_t axis,
                                        felloe_tensor **y);
FELLOE_API felloe_status felloe_softmax_backward(felloe_device *device, const felloe_tensor *dy,
                                                 const felloe_tensor *x, int64_t axis, felloe_tensor **dx);

/* Local response normalisation over the channels of x, which is (N, C, ...) with rank 3 or more. */
FELLOE_API felloe_status felloe_lrn(felloe_device *device, const felloe_tensor *x, int64_t size, double alpha,
                                    double beta, double k, felloe_tensor **y);
FELLOE_API felloe_status felloe_lrn_backward(felloe_device *device, const felloe_tensor *dy,
                                             const felloe_tensor *x, int64_t size, double alpha, double beta,
                                             double k, felloe_tensor **dx);

/* x is (N, C, H, W) or (C, H, W), here and for pooling; w is (filters, C, kernel_h, kernel_w). */
FELLOE_API felloe_status felloe_conv2d(felloe_device *device, const felloe_tensor *x, const felloe_tensor *w,
                                       int64_t stride_h, int64_t stride_w, int64_t padding_h,
                                       int64_t padding_w, felloe_tensor **y);
FELLOE_API felloe_status felloe_conv2d_backward(felloe_device *device, const felloe_tensor *dy,
                                                const felloe_tensor *x, const felloe_tensor *w,
                                                int64_t stride_h, int64_t stride_w, int64_t padding_h,
                                                int64_t padding_w, felloe_tensor **dx, felloe_tensor **dw);

/* Padding never wins. The gradient goes to a window's first maximum, or to its last NaN. */
FELLOE_API felloe_status felloe_max_pool2d(felloe_device *device, const felloe_tensor *x, int64_t kernel_h,
                                           int64_t kernel_w, int64_t stride_h, int64_t stride_w,
                                           int64_t padding_h, int64_t padding_w, felloe_tensor **y);
FELLOE_API felloe_status felloe_max_pool2d_backward(felloe_device *device, const felloe_tensor *dy,
                                                    const felloe_tensor *x, int64_t kernel_h,
                                                    int64_t kernel_w, int64_t stride_h, int64_t stride_w,
                                                    int64_t padding_h, int64_t padding_w, felloe_tensor **dx);

/* Padding counts as zeros. */
FELLOE_API felloe_status felloe_avg_pool2d(felloe_device *device, const felloe_tensor *x, int64_t kernel_h,
                                           int64_t kernel_w, int64_t stride_h, int64_t stride_w,
                                           int64_t padding_h, int64_t padding_w, felloe_tensor **y);
FELLOE_API felloe_status felloe_avg_pool2d_backward(felloe_device *device, const felloe_tensor *dy,
                                                    const felloe_tensor *x, int64_t kernel_h,
                                                    int64_t kernel_w, int64_t stride_h, int64_t stride_w,
                                                    int64_t padding_h, int64_t padding_w, felloe_tensor **dx);

/* Operations for inference, which have no backward. A negative axis counts from the last.
 *
 * A window is FELLOE_WINDOW_LENGTH numbers: the stride's height and width, the dilation's height and width, and the
 * padding at the top, left, bottom and right.
 */

#define FELLOE_WINDOW_LENGTH 8

/* clip(convolution + bias + addend, low, high). x is (N, C, H, W), and w is (filters, C / groups, height, width).
 * bias is (filters,) or null, and addend has the result's shape or is null. Infinities clip nothing. */
FELLOE_API felloe_status felloe_convolve(felloe_device *device, const felloe_tensor *x, const felloe_tensor *w,
                                         const felloe_tensor *bias, const felloe_tensor *addend,
                                         const int64_t *window, int64_t groups, double low, double high,
                                         felloe_tensor **y);

typedef enum felloe_pooling {
    FELLOE_POOL_MAX = 0,
    FELLOE_POOL_AVERAGE = 1,
    /* Padding counts as zeros. */
    FELLOE_POOL_AVERAGE_WITH_PADDING = 2
} felloe_pooling;

/* x is (N, C, H, W). With ceil_mode not zero, a last window may overhang, if it starts before the end of x. */
FELLOE_API felloe_status felloe_pool(felloe_device *device, const felloe_tensor *x, felloe_pooling kind,
                                     int64_t kernel_h, int64_t kernel_w, const int64_t *window, int ceil_mode,
                                     felloe_tensor **y);

/* The products of the matrices in the last two axes, each transposed first if asked. The other axes broadcast. */
FELLOE_API felloe_status felloe_matmul(felloe_device *device, const felloe_tensor *a, const felloe_tensor *b,
                                       int transpose_a, int transpose_b, felloe_tensor **y);

/* These four broadcast, as NumPy does. */
FELLOE_API felloe_status felloe_add(felloe_device *device, const felloe_tensor *a, const felloe_tensor *b,
                                    felloe_tensor **y);
FELLOE_API felloe_status felloe_subtract(felloe_device *device, const felloe_tensor *a, const felloe_tensor *b,
                                         felloe_tensor **y);
FELLOE_API felloe_status felloe_multiply(felloe_device *device, const felloe_tensor *a, const felloe_tensor *b,
                                         felloe_tensor **y);
FELLOE_API felloe_status felloe_divide(felloe_device *device, const felloe_tensor *a, const felloe_tensor *b,
                                       felloe_tensor **y);

/* min(max(x, low), high). NaN in x passes through. */
FELLOE_API felloe_status felloe_clip(felloe_device *device, const felloe_tensor *x, double low, double high,
                                     felloe_tensor **y);
FELLOE_API felloe_status felloe_sqrt(felloe_device *device, const felloe_tensor *x, felloe_tensor **y);

/* The mean over the axes from first_axis to last_axis, both included, each of which keeps a size of 1. */
FELLOE_API felloe_status felloe_mean(felloe_device *device, const felloe_tensor *x, int64_t first_axis,
                                     int64_t last_axis, felloe_tensor **y);

FELLOE_API felloe_status felloe_concat(felloe_device *device, size_t count, const felloe_tensor *const *tensors,
                                       int64_t axis, felloe_tensor **y);

/* As numpy.pad's modes. */
typedef enum felloe_padding {
    FELLOE_PAD_CONSTANT = 0,
    FELLOE_PAD_EDGE = 1,
    FELLOE_PAD_REFLECT = 2,
    FELLOE_PAD_WRAP = 3
} felloe_padding;

/* before, after and order each have one number for each of the rank axes of x. */
FELLOE_API felloe_status felloe_pad(felloe_device *device, const felloe_tensor *x, size_t rank,
                                    const int64_t *before, const int64_t *after, felloe_padding mode, double value,
                                    felloe_tensor **y);
FELLOE_API felloe_status felloe_transpose(felloe_device *device, const felloe_tensor *x, size_t rank,
                                          const int64_t *order, felloe_tensor **y);

/* Along an axis, the count positions start, start + step, and so on. All must be inside x. */
FELLOE_API felloe_status felloe_slice(felloe_device *device, const felloe_tensor *x, int64_t axis, int64_t start,
                                      int64_t count, int64_t step, felloe_tensor **y);

/* Broadcasts x against a shape. */
FELLOE_API felloe_status felloe_expand(felloe_device *device, const felloe_tensor *x, size_t rank,
                                       const int64_t *shape, felloe_tensor **y);

#ifdef __cplusplus
}
#endif

#endif
