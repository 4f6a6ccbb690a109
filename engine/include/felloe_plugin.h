/* What felloe asks of a device. A plug-in is a shared library that exports felloe_plugin_v1; it does not link
 * to felloe, and is never unloaded once it has been asked for its devices.
 *
 * Members are only ever appended to these structures, and struct_size tells which ones the other side has.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef FELLOE_PLUGIN_H
#define FELLOE_PLUGIN_H

#include <stdbool.h>

#include "felloe.h"

#ifdef _WIN32
#define FELLOE_PLUGIN_EXPORT __declspec(dllexport)
#else
#define FELLOE_PLUGIN_EXPORT __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Jobs
 *
 * felloe checks every argument, works out every shape and allocates every result, so a driver only computes.
 * A job never has an empty operand, but for the x that constant padding surrounds. No buffer holds more than
 * FELLOE_MAX_ELEMENTS values.
 */

/* Memory of one device, never null. Only its driver knows what the pointer means. */
typedef void *felloe_buffer;

/* Later versions may add operations. A driver is given only those that its `operations` names. */
typedef enum felloe_op {
    FELLOE_OP_SIGMOID = 0,
    FELLOE_OP_RELU = 1,
    FELLOE_OP_TANH = 2,
    FELLOE_OP_SOFTMAX = 3,
    FELLOE_OP_LRN = 4,
    FELLOE_OP_CONV2D = 5,
    FELLOE_OP_MAX_POOL2D = 6,
    FELLOE_OP_AVG_POOL2D = 7,
    /* The rest run only forward. */
    FELLOE_OP_CONVOLVE = 8,
    FELLOE_OP_POOL = 9,
    FELLOE_OP_MATMUL = 10,
    FELLOE_OP_ADD = 11,
    FELLOE_OP_SUBTRACT = 12,
    FELLOE_OP_MULTIPLY = 13,
    FELLOE_OP_DIVIDE = 14,
    FELLOE_OP_CLIP = 15,
    FELLOE_OP_SQRT = 16,
    FELLOE_OP_MEAN = 17,
    /* Copies x into a part of y, and leaves the rest: a concatenation is several of these. */
    FELLOE_OP_PLACE = 18,
    /* Padding, transposing, slicing and expanding. */
    FELLOE_OP_REARRANGE = 19
} felloe_op;

/* For a driver's `operations`: this one, and all before it. */
#define FELLOE_OPERATIONS_UP_TO(op) (((uint64_t)2 << (op)) - 1)

/* A tensor seen as (outer, length, inner), for work along the middle axis. */
typedef struct felloe_axis {
    int64_t outer, length, inner;
} felloe_axis;

/* y[c] = x[c] * (k + scale * (sum of x[i]^2 for c - before <= i <= c + after))^-beta */
typedef struct felloe_lrn_window {
    felloe_axis channels;
    int64_t before, after;
    float scale, beta, k;
} felloe_lrn_window;

/* How a window slides along one axis of an image. */
typedef struct felloe_slide {
    int64_t input, output, kernel, stride, padding;
} felloe_slide;

typedef struct felloe_window {
    int64_t batch, in_channels, out_channels;
    felloe_slide rows, columns;
} felloe_window;

/* What convolve and pool add to a felloe_slide, whose padding is then the one before the input. */
typedef struct felloe_spread {
    int64_t dilation, padding_after;
} felloe_spread;

/* One axis of a result. Position i of it reads x at start + i * step along an axis of `extent` positions, which are
 * x_stride values apart, and w at i * w_stride. Only padding leaves the extent. */
typedef struct felloe_walk {
    int64_t size, start, step, extent, x_stride, w_stride;
} felloe_walk;

/* x is (rows, depth) and w is (depth, columns), once they are transposed. */
typedef struct felloe_product {
    int64_t rows, columns, depth;
    bool transpose_x, transpose_w;
} felloe_product;

/* Forward reads x and w, and fills y. Backward reads dy, x and w, and fills dx and dw. Only conv2d has dw,
 * and w is the second operand of those that have one. Results arrive uninitialised. */
typedef struct felloe_job {
    size_t struct_size;
    felloe_op op;
    bool backward;
    felloe_buffer x, w, dy, y, dx, dw;
    int64_t count;         /* sigmoid, relu, tanh */
    felloe_axis axis;      /* softmax */
    felloe_lrn_window lrn; /* lrn */
    felloe_window window;  /* conv2d, max_pool2d, avg_pool2d, convolve, pool */

    /* For the forward-only operations. In them, count is that of y's values; mean and place see x as axis. */
    felloe_buffer bias, addend;         /* convolve; each may be null */
    felloe_spread rows, columns;        /* convolve, pool */
    int64_t groups;                     /* convolve */
    float low, high;                    /* convolve, clip */
    felloe_pooling pooling;             /* pool */
    felloe_product product;             /* matmul */
    int64_t offset, length;             /* place: where x starts along y's middle axis, and that axis's size */
    felloe_padding padding;             /* rearrange */
    float filler;                       /* rearrange: the constant of padding */
    size_t rank;                        /* of walks; at least 1 */
    felloe_walk walks[FELLOE_MAX_RANK]; /* arithmetic, rearrange; and matmul, over whole matrices */
} felloe_job;

/* Devices */

/* Scores to place a device by. */
#define FELLOE_SCORE_CPU 100
#define FELLOE_SCORE_GPU 1000

/* One device. Its functions may be called from several threads at once, and fail through the host's `fail`.
 * Work may be queued, if each call sees the effects of all that returned before it, on any thread. */
typedef struct felloe_driver felloe_driver;
struct felloe_driver {
    size_t struct_size;
    /* The plug-in's kind, or KIND:INDEX. Of the devices with one name, the best is used. */
    const char *name;
    /* For people: what the device is or, with a score of zero, why it cannot be used and what would mend that. */
    const char *description;
    /* Higher is better. Zero means "not here", and then the functions may be null. */
    int score;
    /* Its buffers are ordinary pointers and its work is never queued, so such devices need no copies. */
    bool host_memory;
    /* The plug-in's own. */
    void *context;
    felloe_status (*allocate)(const felloe_driver *self, size_t bytes, felloe_buffer *buffer);
    void (*release)(const felloe_driver *self, felloe_buffer buffer, size_t bytes);
    /* These two are done with the host's memory when they return. With host_memory they may be null. */
    felloe_status (*upload)(const felloe_driver *self, felloe_buffer to, const void *from, size_t bytes);
    felloe_status (*download)(const felloe_driver *self, void *to, felloe_buffer from, size_t bytes);
    felloe_status (*run)(const felloe_driver *self, const felloe_job *job);
    /* Bit N is set if it runs the felloe_op N. Zero, or a struct_size that ends before this, means the first eight. */
    uint64_t operations;
};

/* Plug-ins */

/* What felloe does for a plug-in. It lives as long as the process. */
typedef struct felloe_host {
    size_t struct_size;
    /* Copies the message for the calling thread's felloe_last_error(), and returns the status. */
    felloe_status (*fail)(felloe_status status, const char *message);
} felloe_host;

typedef struct felloe_plugin {
    size_t struct_size;
    /* Lower-case letters, digits, '-' and '_', like "opencl". */
    const char *kind;
    /* If not null, any other version of felloe refuses the plug-in. */
    const char *only_version;
    /* Gives the devices by index from 0, then null. Each is asked for once, one call at a time, and must live
     * as long as the process. With no device on this machine, give one of score zero that says why. */
    const felloe_driver *(*driver_at)(const felloe_host *host, size_t index);
} felloe_plugin;

FELLOE_PLUGIN_EXPORT const felloe_plugin *felloe_plugin_v1(void);

#ifdef __cplusplus
}
#endif

#endif
