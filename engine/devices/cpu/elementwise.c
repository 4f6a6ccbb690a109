/* The operations in which each result comes from one value of each operand. A row is the last walk. */
#include "devices/cpu/vector.h"
#include "devices/cpu/walks.h"

/* Fills the positions from `begin` to `end` of the row that starts at y. */
typedef void row_task(const felloe_job *job, offsets at, int64_t begin, int64_t end, float *y);

INLINE void each_row(const felloe_job *job, int64_t begin, int64_t end, row_task *task) {
    const int64_t width = job->walks[job->rank - 1].size;
    for (int64_t row = begin / width, start = row * width; start < end; row++, start += width)
        task(job, locate(job, job->rank - 1, row), fl_max(begin - start, 0), fl_min(end - start, width),
             (float *)job->y + start);
}

/* In the last walk of arithmetic, a stride is 0 or 1. */
INLINE floats operand(const float *from, int64_t stride, ptrdiff_t i, int64_t lanes) {
    return stride ? load_or(from + i, lanes, 1.0f) : splat(*from);
}

static void combine_row(const felloe_job *job, offsets at, int64_t begin, int64_t end, float *y) {
    const int64_t x_stride = job->walks[job->rank - 1].x_stride, w_stride = job->walks[job->rank - 1].w_stride;
    const float *x = (const float *)job->x + at.x, *w = (const float *)job->w + at.w;
#define COMBINE(sign) \
    EACH_VECTOR(begin, end, store(y + i, lanes, operand(x, x_stride, i, lanes) sign operand(w, w_stride, i, lanes)))
    if (job->op == FELLOE_OP_ADD)
        COMBINE(+);
    else if (job->op == FELLOE_OP_SUBTRACT)
        COMBINE(-);
    else if (job->op == FELLOE_OP_MULTIPLY)
        COMBINE(*);
    else
        COMBINE(/);
}

static void move_row(const felloe_job *job, offsets at, int64_t begin, int64_t end, float *y) {
    const felloe_walk walk = job->walks[job->rank - 1];
    const float *x = job->x;
    for (int64_t i = begin; i < end;) {
        const int64_t position = at.x < 0 ? -1 : position_of(job, &walk, i);
        if (position < 0 || position != walk.start + i * walk.step) {
            y[i++] = position < 0 ? job->filler : x[at.x + position * walk.x_stride];
            continue;
        }
        /* The rest of the row is inside x too, up to the padding after it. */
        const int64_t count = walk.step == 1 ? fl_min(end - i, walk.extent - position) : end - i;
        const int64_t stride = walk.step * walk.x_stride;
        const float *from = x + at.x + position * walk.x_stride;
        if (stride == 1)
            memcpy(y + i, from, (size_t)count * sizeof *y);
        else
            for (int64_t k = 0; k < count; k++) y[i + k] = from[k * stride];
        i += count;
    }
}

static void combine(const void *job, int64_t begin, int64_t end, int seat) {
    (void)seat;
    each_row(job, begin, end, combine_row);
}

static void move(const void *job, int64_t begin, int64_t end, int seat) {
    (void)seat;
    each_row(job, begin, end, move_row);
}

static void place(const void *context, int64_t begin, int64_t end, int seat) {
    const felloe_job *job = context;
    const int64_t size = job->axis.length * job->axis.inner;
    (void)seat;
    for (int64_t outer = begin; outer < end; outer++)
        memcpy((float *)job->y + (outer * job->length + job->offset) * job->axis.inner,
               (const float *)job->x + outer * size, (size_t)size * sizeof(float));
}

felloe_status FL_TIERED(arithmetic)(const felloe_job *job) {
    fl_parallel(job->count, fl_grain(1), combine, job);
    return FELLOE_OK;
}

felloe_status FL_TIERED(rearrange)(const felloe_job *job) {
    fl_parallel(job->count, fl_grain(1), move, job);
    return FELLOE_OK;
}

felloe_status FL_TIERED(place)(const felloe_job *job) {
    fl_parallel(job->axis.outer, fl_grain(job->axis.length * job->axis.inner), place, job);
    return FELLOE_OK;
}
