#include "devices/cpu/unfold.h"

#include "devices/cpu/vector.h"

/* The first output position whose window, at this offset within it, reads input `index` or a later one. */
static int64_t first_reaching(felloe_slide slide, int64_t offset, int64_t index) {
    return fl_divide_up(fl_max(index + slide.padding - offset, 0), slide.stride);
}

INLINE void copy_run(const float *image, int64_t stride, float *matrix, int64_t count) {
    if (count < LANES) {
        for (int i = 0; i < LANES - 1; i++)
            if (i < count) matrix[i] = image[i * stride];
        return;
    }
    /* The last vector overlaps the one before it. */
    for (int64_t done = 0; done < count; done += LANES) {
        const int64_t i = fl_min(done, count - LANES);
        store(matrix + i, LANES, load_strided(image + i * stride, stride));
    }
}

INLINE void add_run(const float *matrix, float *image, int64_t stride, int64_t count) {
    int64_t done = 0;
    for (; done + LANES <= count; done += LANES) add_strided(image + done * stride, stride, load(matrix + done, LANES));
    for (int i = 0; i < LANES - 1; i++)
        if (done + i < count) image[(done + i) * stride] += matrix[done + i];
}

/* Moves all but the padding, in runs: neighbours in the matrix that come from one row of an image. */
INLINE void move_runs(const felloe_window *window, fl_tile tile, int64_t stride, bool folding, const float *from,
                      float *to) {
    const felloe_slide rows = window->rows, columns = window->columns;
    const int64_t first_row = tile.first / columns.output, end_row = (tile.first + tile.width - 1) / columns.output + 1;
    for (int64_t down = 0; down < rows.kernel; down++)
        for (int64_t across = 0; across < columns.kernel; across++) {
            const int64_t top = fl_max(first_reaching(rows, down, 0), first_row);
            const int64_t bottom = fl_min(first_reaching(rows, down, rows.input), end_row);
            const int64_t left = first_reaching(columns, across, 0);
            const int64_t right = fl_min(first_reaching(columns, across, columns.input), columns.output);
            for (int64_t c = 0; c < tile.channels; c++)
                for (int64_t n = 0; n < tile.images; n++) {
                    const int64_t tap = (c * rows.kernel + down) * columns.kernel + across;
                    const int64_t plane = (tile.image + n) * window->in_channels + tile.channel + c;
                    for (int64_t row = top; row < bottom; row++) {
                        const int64_t shift = row * columns.output - tile.first;
                        const int64_t begin = fl_max(left, -shift), count = fl_min(right, tile.width - shift) - begin;
                        if (count <= 0) continue;
                        const int64_t y = row * rows.stride - rows.padding + down;
                        const int64_t x = begin * stride - columns.padding + across;
                        const int64_t in_image = (plane * rows.input + y) * columns.input + x;
                        const int64_t in_matrix = (tap * tile.images + n) * tile.width + shift + begin;
                        if (folding)
                            add_run(from + in_matrix, to + in_image, stride, count);
                        else
                            copy_run(from + in_image, stride, to + in_matrix, count);
                    }
                }
        }
}

/* The usual strides get code of their own. */
INLINE void move(const felloe_window *window, fl_tile tile, bool folding, const float *from, float *to) {
    if (window->columns.stride == 1)
        move_runs(window, tile, 1, folding, from, to);
    else if (window->columns.stride == 2)
        move_runs(window, tile, 2, folding, from, to);
    else
        move_runs(window, tile, window->columns.stride, folding, from, to);
}

void FL_TIERED(unfold)(const felloe_window *window, fl_tile tile, const float *x, float *matrix) {
    const int64_t taps = tile.channels * window->rows.kernel * window->columns.kernel;
    if (window->rows.padding || window->columns.padding)
        memset(matrix, 0, (size_t)(taps * tile.images * tile.width) * sizeof *matrix);
    move(window, tile, false, x, matrix);
}

void FL_TIERED(fold)(const felloe_window *window, fl_tile tile, const float *matrix, float *dx) {
    move(window, tile, true, matrix, dx);
}
