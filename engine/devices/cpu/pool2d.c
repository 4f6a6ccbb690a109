#include <math.h>
#include <string.h>

#include "devices/cpu/kernels.h"

/* The part of a window that is not padding, as offsets into x. It is never empty. */
typedef struct patch {
    int64_t start, height, width, row_step;
} patch;

typedef void patch_visitor(const felloe_job *job, patch part, int64_t output);

static inline felloe_status for_each_patch(const felloe_job *job, patch_visitor *visit) {
    const felloe_slide rows = job->window.rows, columns = job->window.columns;
    const int64_t planes = job->window.batch * job->window.in_channels;
    int64_t output = 0;
    for (int64_t plane = 0; plane < planes; plane++)
        for (int64_t row = 0; row < rows.output; row++) {
            const int64_t padded_top = row * rows.stride - rows.padding, top = fl_max(padded_top, 0);
            const int64_t height = fl_min(padded_top + rows.kernel, rows.input) - top;
            for (int64_t column = 0; column < columns.output; column++) {
                const int64_t padded_left = column * columns.stride - columns.padding;
                const int64_t left = fl_max(padded_left, 0);
                const int64_t width = fl_min(padded_left + columns.kernel, columns.input) - left;
                const int64_t start = (plane * rows.input + top) * columns.input + left;
                visit(job, (patch){start, height, width, columns.input}, output++);
            }
        }
    return FELLOE_OK;
}

static void clear_dx(const felloe_job *job) {
    const felloe_window *window = &job->window;
    const int64_t count = window->batch * window->in_channels * window->rows.input * window->columns.input;
    memset(job->dx, 0, (size_t)count * sizeof(float));
}

static inline int64_t find_maximum(const float *x, patch part) {
    int64_t best = part.start;
    for (int64_t row = 0, start = part.start; row < part.height; row++, start += part.row_step)
        for (int64_t i = start; i < start + part.width; i++)
            if (x[i] > x[best] || isnan(x[i])) best = i;
    return best;
}

static inline void take_maximum(const felloe_job *job, patch part, int64_t output) {
    const float *x = job->x;
    float *y = job->y;
    y[output] = x[find_maximum(x, part)];
}

static inline void give_to_maximum(const felloe_job *job, patch part, int64_t output) {
    const float *dy = job->dy;
    float *dx = job->dx;
    dx[find_maximum(job->x, part)] += dy[output];
}

static inline double kernel_area(const felloe_job *job) {
    return (double)(job->window.rows.kernel * job->window.columns.kernel);
}

static inline void take_average(const felloe_job *job, patch part, int64_t output) {
    const float *x = job->x;
    float *y = job->y;
    double sum = 0.0;
    for (int64_t row = 0, start = part.start; row < part.height; row++, start += part.row_step)
        for (int64_t i = start; i < start + part.width; i++) sum += x[i];
    y[output] = (float)(sum / kernel_area(job));
}

static inline void give_evenly(const felloe_job *job, patch part, int64_t output) {
    const float *dy = job->dy;
    float *dx = job->dx;
    const float share = (float)(dy[output] / kernel_area(job));
    for (int64_t row = 0, start = part.start; row < part.height; row++, start += part.row_step)
        for (int64_t i = start; i < start + part.width; i++) dx[i] += share;
}

felloe_status fl_cpu_max_pool2d(const felloe_job *job) { return for_each_patch(job, take_maximum); }

felloe_status fl_cpu_max_pool2d_backward(const felloe_job *job) {
    clear_dx(job);
    return for_each_patch(job, give_to_maximum);
}

felloe_status fl_cpu_avg_pool2d(const felloe_job *job) { return for_each_patch(job, take_average); }

felloe_status fl_cpu_avg_pool2d_backward(const felloe_job *job) {
    clear_dx(job);
    return for_each_patch(job, give_evenly);
}
