/* The mean along an axis, and the pools that pool2d.c cannot do. Sums are doubles, as they may be long. */
#include <math.h>

#include "devices/cpu/kernels.h"

static double sum_of(const float *x, int64_t count, int64_t stride) {
    double sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int k = 0; k < 4; k++) sums[k] += x[(i + k) * stride];
    for (; i < count; i++) sums[0] += x[i * stride];
    return sums[0] + sums[1] + (sums[2] + sums[3]);
}

static void take_means(const void *context, int64_t begin, int64_t end, int seat) {
    const felloe_job *job = context;
    const int64_t length = job->axis.length, inner = job->axis.inner;
    (void)seat;
    for (int64_t i = begin; i < end; i++) {
        const float *first = (const float *)job->x + i / inner * length * inner + i % inner;
        ((float *)job->y)[i] = (float)(sum_of(first, length, inner) / (double)length);
    }
}

felloe_status FL_TIERED(mean)(const felloe_job *job) {
    fl_parallel(job->count, fl_grain(job->axis.length), take_means, job);
    return FELLOE_OK;
}

/* Along one axis of a window: where its first tap in the input is, how many are there, and how many a mean counts. */
typedef struct taps {
    int64_t first, count, counted;
} taps;

static int64_t taps_before(int64_t distance, int64_t kernel, int64_t dilation) {
    return distance <= 0 ? 0 : fl_min(dilation == 1 ? distance : fl_divide_up(distance, dilation), kernel);
}

static taps taps_of(int64_t output, felloe_slide slide, felloe_spread spread, felloe_pooling kind) {
    const int64_t start = output * slide.stride - slide.padding, kernel = slide.kernel, dilation = spread.dilation;
    const int64_t skipped = taps_before(-start, kernel, dilation);
    const int64_t count = taps_before(slide.input - start, kernel, dilation) - skipped;
    const int64_t padded = taps_before(slide.input + spread.padding_after - start, kernel, dilation);
    return (taps){count ? start + skipped * dilation : 0, count, kind == FELLOE_POOL_AVERAGE ? count : padded};
}

static void pool_planes(const void *context, int64_t begin, int64_t end, int seat) {
    const felloe_job *job = context;
    const felloe_slide rows = job->window.rows, columns = job->window.columns;
    float *y = (float *)job->y + begin * rows.output * columns.output;
    (void)seat;
    for (int64_t plane = begin; plane < end; plane++)
        for (int64_t row = 0; row < rows.output; row++) {
            const taps down = taps_of(row, rows, job->rows, job->pooling);
            const float *line = (const float *)job->x + (plane * rows.input + down.first) * columns.input;
            for (int64_t column = 0; column < columns.output; column++) {
                const taps across = taps_of(column, columns, job->columns, job->pooling);
                const float *x = line + across.first;
                float largest = -INFINITY;
                double sum = 0.0;
                for (int64_t r = 0; r < down.count; r++)
                    for (int64_t c = 0; c < across.count; c++) {
                        const float value = x[r * job->rows.dilation * columns.input + c * job->columns.dilation];
                        sum += value;
                        if (job->pooling == FELLOE_POOL_MAX && (value > largest || value != value)) largest = value;
                    }
                const double area = (double)(down.counted * across.counted);
                *y++ = job->pooling == FELLOE_POOL_MAX ? largest : (float)(sum / area);
            }
        }
}

felloe_status FL_TIERED(pool)(const felloe_job *job) {
    const felloe_window *window = &job->window;
    if (job->pooling == FELLOE_POOL_MAX && job->rows.dilation == 1 && job->columns.dilation == 1) {
        /* It cuts each window to the input, so it needs to know of no overhang. */
        felloe_job plain = *job;
        plain.op = FELLOE_OP_MAX_POOL2D;
        return FL_TIERED(pool2d)(&plain);
    }
    const int64_t plane_size = window->rows.input * window->columns.input;
    fl_parallel(window->batch * window->in_channels, fl_grain(4 * plane_size), pool_planes, job);
    return FELLOE_OK;
}
