/* Convolution as a matrix product. An image is unfolded into a matrix with a row for each weight of a filter
 * (a tap) and a column for each output position, a tile of columns at a time. */
#include <stdlib.h>
#include <string.h>

#include "devices/cpu/gemm.h"
#include "devices/cpu/kernels.h"

/* Bounds the working memory at 4 MiB, or at one filter if that is larger. */
enum { TILE_VALUES = 1 << 20 };

typedef struct layout {
    int64_t filters, taps, positions, image_values, tile_width;
} layout;

static layout lay_out(const felloe_window *window) {
    const int64_t taps = window->in_channels * window->rows.kernel * window->columns.kernel;
    const int64_t positions = window->rows.output * window->columns.output;
    return (layout){
        .filters = window->out_channels,
        .taps = taps,
        .positions = positions,
        .image_values = window->in_channels * window->rows.input * window->columns.input,
        .tile_width = fl_min(positions, fl_max(TILE_VALUES / taps, 1)),
    };
}

/* The first output position whose window, at this offset within it, reads input `index` or a later one. */
static int64_t first_reaching(felloe_slide slide, int64_t offset, int64_t index) {
    return (fl_max(index + slide.padding - offset, 0) + slide.stride - 1) / slide.stride;
}

/* Neighbours in a tile that come from one row of the image, a stride apart. */
typedef struct run {
    int64_t tile_start, image_start, count, stride;
} run;

typedef void run_visitor(run part, const float *from, float *to);

/* Visits all but the padding of the tile that holds `width` positions from `first`. */
static inline void for_each_run(const felloe_window *window, int64_t first, int64_t width, run_visitor *visit,
                                const float *from, float *to) {
    const felloe_slide rows = window->rows, columns = window->columns;
    const int64_t first_row = first / columns.output, end_row = (first + width - 1) / columns.output + 1;
    for (int64_t down = 0; down < rows.kernel; down++)
        for (int64_t across = 0; across < columns.kernel; across++) {
            const int64_t top = fl_max(first_reaching(rows, down, 0), first_row);
            const int64_t bottom = fl_min(first_reaching(rows, down, rows.input), end_row);
            const int64_t left = first_reaching(columns, across, 0);
            const int64_t right = fl_min(first_reaching(columns, across, columns.input), columns.output);
            for (int64_t channel = 0; channel < window->in_channels; channel++)
                for (int64_t row = top; row < bottom; row++) {
                    const int64_t shift = row * columns.output - first;
                    const int64_t begin = fl_max(left, -shift), end = fl_min(right, width - shift);
                    if (begin >= end) continue;
                    const int64_t tap = (channel * rows.kernel + down) * columns.kernel + across;
                    const int64_t y = row * rows.stride - rows.padding + down;
                    const int64_t x = begin * columns.stride - columns.padding + across;
                    const int64_t source = (channel * rows.input + y) * columns.input + x;
                    visit((run){tap * width + shift + begin, source, end - begin, columns.stride}, from, to);
                }
        }
}

static inline void copy_to_tile(run part, const float *restrict image, float *restrict tile) {
    for (int64_t i = 0; i < part.count; i++)
        tile[part.tile_start + i] = image[part.image_start + i * part.stride];
}

static inline void add_to_image(run part, const float *restrict tile, float *restrict image) {
    for (int64_t i = 0; i < part.count; i++)
        image[part.image_start + i * part.stride] += tile[part.tile_start + i];
}

static void unfold(const felloe_window *window, int64_t first, int64_t width, const float *image, float *tile) {
    if (window->rows.padding || window->columns.padding)
        memset(tile, 0, (size_t)(lay_out(window).taps * width) * sizeof *tile);
    for_each_run(window, first, width, copy_to_tile, image, tile);
}

static fl_matrix plain(const float *values, int64_t stride) { return (fl_matrix){values, stride, false}; }
static fl_matrix transposed(const float *values, int64_t stride) { return (fl_matrix){values, stride, true}; }

felloe_status fl_cpu_conv2d(const felloe_job *job) {
    const layout size = lay_out(&job->window);
    const float *x = job->x;
    float *y = job->y, *tile;
    FL_TRY(fl_cpu_scratch(size.taps * size.tile_width, &tile));
    for (int64_t n = 0; n < job->window.batch; n++) {
        for (int64_t first = 0; first < size.positions; first += size.tile_width) {
            const int64_t width = fl_min(size.tile_width, size.positions - first);
            unfold(&job->window, first, width, x, tile);
            fl_gemm(size.filters, width, size.taps, plain(job->w, size.taps), plain(tile, width),
                    FL_OVERWRITE, y + first, size.positions);
        }
        x += size.image_values;
        y += size.filters * size.positions;
    }
    free(tile);
    return FELLOE_OK;
}

felloe_status fl_cpu_conv2d_backward(const felloe_job *job) {
    const layout size = lay_out(&job->window);
    const float *dy = job->dy, *x = job->x;
    float *dx = job->dx, *tile;
    FL_TRY(fl_cpu_scratch(size.taps * size.tile_width, &tile));
    memset(job->dw, 0, (size_t)(size.filters * size.taps) * sizeof(float));
    for (int64_t n = 0; n < job->window.batch; n++) {
        memset(dx, 0, (size_t)size.image_values * sizeof *dx);
        for (int64_t first = 0; first < size.positions; first += size.tile_width) {
            const int64_t width = fl_min(size.tile_width, size.positions - first);
            const fl_matrix gradient = plain(dy + first, size.positions);
            unfold(&job->window, first, width, x, tile);
            fl_gemm(size.filters, size.taps, width, gradient, transposed(tile, width), FL_ACCUMULATE, job->dw,
                    size.taps);
            fl_gemm(size.taps, width, size.filters, transposed(job->w, size.taps), gradient, FL_OVERWRITE,
                    tile, width);
            for_each_run(&job->window, first, width, add_to_image, tile, dx);
        }
        x += size.image_values;
        dx += size.image_values;
        dy += size.filters * size.positions;
    }
    free(tile);
    return FELLOE_OK;
}
