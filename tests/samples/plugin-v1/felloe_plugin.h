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
 * A job never has an empty operand, and no buffer holds more than FELLOE_MAX_ELEMENTS values.
 */

/* Memory of one device, never null. Only its driver knows what the pointer means. */
typedef void *felloe_buffer;

/* Later versions may add operations: a driver refuses one that it does not know. */
typedef enum felloe_op {
    FELLOE_OP_SIGMOID = 0,
    FELLOE_OP_RELU = 1,
    FELLOE_OP_TANH = 2,
    FELLOE_OP_SOFTMAX = 3,
    FELLOE_OP_LRN = 4,
    FELLOE_OP_CONV2D = 5,
    FELLOE_OP_MAX_POOL2D = 6,
    FELLOE_OP_AVG_POOL2D = 7
} felloe_op;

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

/* Forward reads x and w, and fills y. Backward reads dy, x and w, and fills dx and dw. Only convolution has
 * w and dw. Results arrive uninitialised. */
typedef struct felloe_job {
    size_t struct_size;
    felloe_op op;
    bool backward;
    felloe_buffer x, w, dy, y, dx, dw;
    int64_t count;         /* sigmoid, relu, tanh */
    felloe_axis axis;      /* softmax */
    felloe_lrn_window lrn; /* lrn */
    felloe_window window;  /* conv2d, max_pool2d, avg_pool2d */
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
