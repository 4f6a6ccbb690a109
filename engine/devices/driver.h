/* What the core asks of a device. Private to the library.
 *
 * The core checks every argument, works out every shape and allocates every result, so a driver only
 * computes. A job never has an empty operand, and no buffer holds more than FELLOE_MAX_ELEMENTS values.
 */
#ifndef FELLOE_DEVICES_DRIVER_H
#define FELLOE_DEVICES_DRIVER_H

#include <stdbool.h>

#include "felloe.h"

/* Memory of one device. Only its driver knows what the pointer means. */
typedef void *fl_buffer;

typedef enum fl_op {
    FL_SIGMOID,
    FL_RELU,
    FL_TANH,
    FL_SOFTMAX,
    FL_LRN,
    FL_CONV2D,
    FL_MAX_POOL2D,
    FL_AVG_POOL2D
} fl_op;

/* A tensor seen as (outer, length, inner), for work along the middle axis. */
typedef struct fl_axis {
    int64_t outer, length, inner;
} fl_axis;

/* y[c] = x[c] * (k + scale * (sum of x[i]^2 for c - before <= i <= c + after))^-beta */
typedef struct fl_lrn {
    fl_axis channels;
    int64_t before, after;
    float scale, beta, k;
} fl_lrn;

/* How a window slides along one axis of an image. */
typedef struct fl_slide {
    int64_t input, output, kernel, stride, padding;
} fl_slide;

typedef struct fl_window {
    int64_t batch, in_channels, out_channels;
    fl_slide rows, columns;
} fl_window;

/* Forward reads x and w, and fills y. Backward reads dy, x and w, and fills dx and dw. Only convolution has
 * w and dw. Results arrive uninitialised. */
typedef struct fl_job {
    fl_op op;
    bool backward;
    fl_buffer x, w, dy, y, dx, dw;
    union {
        int64_t count;    /* sigmoid, relu, tanh */
        fl_axis axis;     /* softmax */
        fl_lrn lrn;       /* lrn */
        fl_window window; /* conv2d, max_pool2d, avg_pool2d */
    };
} fl_job;

/* Members are only ever appended, and struct_size tells which ones a driver has. Every function may be
 * called from several threads at once, and reports a failure through fl_fail. */
typedef struct fl_driver fl_driver;
struct fl_driver {
    size_t struct_size;
    const char *name;
    /* Higher is better, and zero means that the device is not on this machine. */
    int (*score)(const fl_driver *self);
    void (*describe)(const fl_driver *self, char *text, size_t capacity);
    felloe_status (*allocate)(const fl_driver *self, size_t bytes, fl_buffer *buffer);
    void (*release)(const fl_driver *self, fl_buffer buffer);
    felloe_status (*upload)(const fl_driver *self, fl_buffer to, const void *from, size_t bytes);
    /* Gives the buffer's contents in host memory, valid until its release. It copies only if it must. */
    felloe_status (*download)(const fl_driver *self, fl_buffer from, size_t bytes, const void **host);
    felloe_status (*clear)(const fl_driver *self, fl_buffer buffer, size_t bytes);
    felloe_status (*run)(const fl_driver *self, const fl_job *job);
};

/* Always present. Tensors made from the caller's values start in its memory. */
extern const fl_driver fl_cpu_driver;

#endif
