/* Along a row of outputs, the windows that have no padding at their sides are taken a vector at a time, and the
 * others one by one. */
#include <math.h>

#include "devices/cpu/kernels.h"
#include "devices/cpu/vector.h"

/* The part of a window that is not padding, as offsets into x. It is never empty. */
typedef struct patch {
    int64_t start, height, width, row_step;
} patch;

/* Where the maximum is, for the outputs from `first`. Adding to dx at once would hold up the search. */
enum { WAITING = 1024 };
typedef struct winners {
    int64_t first;
    int32_t offsets[WAITING + 2 * LANES];
} winners;

/* `out` is y or dx. */
typedef struct operands {
    const float *x, *dy;
    float *out;
    winners *found;
    float area;
    bool maximum, backward;
} operands;

#define EACH_OFFSET(at, part)                                                                         \
    for (int64_t row_ = 0, start_ = part.start; row_ < part.height; row_++, start_ += part.row_step) \
        for (int64_t at = start_; at < start_ + part.width; at++)

/* The maxima of LANES windows, `stride` apart. Each `winner` is where its maximum would be in the first window. */
INLINE floats find_maxima(const float *x, patch part, int64_t stride, ints *winner) {
    floats best = splat(-INFINITY);
    *winner = (ints){0} + (int32_t)part.start;
    EACH_OFFSET(at, part) {
        const floats value = load_strided(x + at, stride);
        const ints wins = (value > best) | (value != value);
        *winner = (wins & (int32_t)at) | (~wins & *winner);
        best = choose(wins, value, best);
    }
    return best;
}

INLINE void pool_one(operands with, patch part, int64_t output) {
    if (with.maximum) {
        /* In every lane at once: of single values GCC makes branches, which the CPU cannot predict. */
        ints winner;
        const floats best = find_maxima(with.x, part, 0, &winner);
        if (with.backward)
            with.found->offsets[output - with.found->first] = winner[0];
        else
            with.out[output] = best[0];
    } else if (with.backward) {
        const float share = with.dy[output] / with.area;
        EACH_OFFSET(at, part) with.out[at] += share;
    } else {
        double sum = 0.0;
        EACH_OFFSET(at, part) sum += with.x[at];
        with.out[output] = (float)sum / with.area;
    }
}

/* `part` is the first of LANES windows. The first `done` of them were in the vector before. */
INLINE void pool_vector(operands with, patch part, int64_t stride, int64_t output, int64_t done) {
    if (with.maximum) {
        ints winner;
        const floats best = find_maxima(with.x, part, stride, &winner);
        if (with.backward)
            for (int i = 0; i < LANES; i++)
                with.found->offsets[output - with.found->first + i] = winner[i] + (int32_t)(i * stride);
        else
            store(with.out + output, LANES, best);
    } else if (with.backward) {
        floats share = load(with.dy + output, LANES) / with.area;
        for (int64_t i = 0; i < done; i++) share[i] = 0.0f;
        EACH_OFFSET(at, part) add_strided(with.out + at, stride, share);
    } else {
        floats sum = {0};
        EACH_OFFSET(at, part) sum += load_strided(with.x + at, stride);
        store(with.out + output, LANES, sum / with.area);
    }
}

static void give_to_winners(winners *found, int64_t end, const float *dy, float *dx) {
    for (int64_t i = 0, first = found->first; i < end - first; i++) dx[found->offsets[i]] += dy[first + i];
    found->first = end;
}

INLINE void make_room(operands with, int64_t output) {
    if (with.maximum && with.backward && output - with.found->first >= WAITING)
        give_to_winners(with.found, output, with.dy, with.out);
}

/* `count` windows, at least LANES, of which `part` is the first. */
INLINE void pool_vectors(operands with, patch part, int64_t width, int64_t stride, int64_t output, int64_t count) {
    for (int64_t column = 0; column < count; column += LANES) {
        const int64_t first = fl_min(column, count - LANES);
        const patch moved = {part.start + first * stride, part.height, width, part.row_step};
        /* Never just before a last vector, which overlaps the one before it. */
        if (first == column) make_room(with, output + first);
        pool_vector(with, moved, stride, output + first, column - first);
    }
}

/* The usual windows get code of their own. */
INLINE void pool_whole(operands with, patch part, int64_t stride, int64_t output, int64_t count) {
    if (stride != 2)
        pool_vectors(with, part, part.width, stride, output, count);
    else if (part.width == 2)
        pool_vectors(with, part, 2, 2, output, count);
    else if (part.width == 3)
        pool_vectors(with, part, 3, 2, output, count);
    else
        pool_vectors(with, part, part.width, 2, output, count);
}

INLINE void pool_planes(const felloe_job *job, int64_t begin, int64_t end, bool maximum, bool backward) {
    const felloe_slide rows = job->window.rows, columns = job->window.columns;
    const float area = (float)(rows.kernel * columns.kernel);
    winners found;
    found.first = begin * rows.output * columns.output;
    const operands with = {job->x, job->dy, backward ? job->dx : job->y, &found, area, maximum, backward};
    const int64_t plane_size = rows.input * columns.input;
    const int64_t first_whole = fl_divide_up(columns.padding, columns.stride);
    const int64_t end_whole = (columns.input + columns.padding - columns.kernel) / columns.stride + 1;
    const bool has_vectors = end_whole - first_whole >= LANES;
    for (int64_t plane = begin; plane < end; plane++) {
        if (backward) memset(with.out + plane * plane_size, 0, (size_t)plane_size * sizeof(float));
        for (int64_t row = 0; row < rows.output; row++) {
            const int64_t padded_top = row * rows.stride - rows.padding, top = fl_max(padded_top, 0);
            const int64_t height = fl_min(padded_top + rows.kernel, rows.input) - top;
            const int64_t line = plane * plane_size + top * columns.input;
            const int64_t outputs = (plane * rows.output + row) * columns.output;
            for (int64_t column = 0; column < columns.output;) {
                const int64_t padded_left = column * columns.stride - columns.padding, left = fl_max(padded_left, 0);
                const int64_t width = fl_min(padded_left + columns.kernel, columns.input) - left;
                const patch part = {line + left, height, width, columns.input};
                if (has_vectors && column == first_whole) {
                    pool_whole(with, part, columns.stride, outputs + column, end_whole - first_whole);
                    column = end_whole;
                } else {
                    make_room(with, outputs + column);
                    pool_one(with, part, outputs + column++);
                }
            }
        }
    }
    if (maximum && backward) give_to_winners(&found, end * rows.output * columns.output, with.dy, with.out);
}

static void run_planes(const void *context, int64_t begin, int64_t end, int seat) {
    const felloe_job *job = context;
    (void)seat;
    if (job->op == FELLOE_OP_MAX_POOL2D)
        job->backward ? pool_planes(job, begin, end, true, true) : pool_planes(job, begin, end, true, false);
    else
        job->backward ? pool_planes(job, begin, end, false, true) : pool_planes(job, begin, end, false, false);
}

felloe_status FL_TIERED(pool2d)(const felloe_job *job) {
    const felloe_window *window = &job->window;
    const int64_t plane_size = window->rows.input * window->columns.input;
    fl_parallel(window->batch * window->in_channels, fl_grain(plane_size), run_planes, job);
    return FELLOE_OK;
}
