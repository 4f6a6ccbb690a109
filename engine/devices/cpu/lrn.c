/* The work is cut into strips: all the channels of one image, at up to COLUMNS positions. */
#include "devices/cpu/kernels.h"
#include "devices/cpu/vector_math.h"

enum { COLUMNS = 512 };

/* Where a channel's neighbours start, as offsets into the strip. */
typedef struct channel_range {
    int64_t begin, end, step;
} channel_range;

static channel_range neighbours(felloe_lrn_window lrn, int64_t channel) {
    const int64_t step = lrn.channels.inner;
    return (channel_range){fl_max(channel - lrn.before, 0) * step,
                           fl_min(channel + lrn.after + 1, lrn.channels.length) * step, step};
}

/* Each channel sums its own window: a running sum would carry an infinity, or its rounding, past it. */
INLINE floats base_at(felloe_lrn_window lrn, channel_range window, const float *x, int64_t lanes) {
    floats sum = {0};
    for (int64_t at = window.begin; at < window.end; at += window.step) {
        const floats value = load(x + at, lanes);
        sum += value * value;
    }
    return lrn.k + lrn.scale * sum;
}

static void normalise(felloe_lrn_window lrn, const float *x, float *y, int64_t width) {
    for (int64_t c = 0, own = 0; c < lrn.channels.length; c++, own += lrn.channels.inner) {
        const channel_range window = neighbours(lrn, c);
        EACH_VECTOR(0, width, {
            const floats divisor = pow_each(base_at(lrn, window, x + i, lanes), lrn.beta);
            store(y + own + i, lanes, load(x + own + i, lanes) / divisor);
        });
    }
}

/* Each channel of dy adds to dx directly, and through the base that its neighbours share. */
static void find_gradient(felloe_lrn_window lrn, const float *dy, const float *x, float *dx, int64_t width) {
    const float factor = -2.0f * lrn.scale * lrn.beta;
    for (int64_t c = 0; c < lrn.channels.length; c++)
        memset(dx + c * lrn.channels.inner, 0, (size_t)width * sizeof *dx);
    for (int64_t c = 0, own = 0; c < lrn.channels.length; c++, own += lrn.channels.inner) {
        const channel_range window = neighbours(lrn, c);
        float shared[COLUMNS];
        EACH_VECTOR(0, width, {
            const floats base = base_at(lrn, window, x + i, lanes);
            const floats direct = load(dy + own + i, lanes) / pow_each(base, lrn.beta);
            add(dx + own + i, lanes, direct);
            store(shared + i, LANES, factor * direct * load(x + own + i, lanes) / base);
        });
        for (int64_t at = window.begin; at < window.end; at += window.step)
            EACH_VECTOR(0, width, add(dx + at + i, lanes, load(shared + i, LANES) * load(x + at + i, lanes)));
    }
}

static void run_strips(const void *context, int64_t begin, int64_t end, int seat) {
    const felloe_job *job = context;
    const felloe_axis axis = job->lrn.channels;
    const int64_t across = fl_divide_up(axis.inner, COLUMNS);
    (void)seat;
    for (int64_t strip = begin; strip < end; strip++) {
        const int64_t left = strip % across * COLUMNS, start = strip / across * axis.length * axis.inner + left;
        const int64_t width = fl_min(COLUMNS, axis.inner - left);
        const float *x = (const float *)job->x + start;
        if (job->backward)
            find_gradient(job->lrn, (const float *)job->dy + start, x, (float *)job->dx + start, width);
        else
            normalise(job->lrn, x, (float *)job->y + start, width);
    }
}

felloe_status FL_TIERED(lrn)(const felloe_job *job) {
    const felloe_axis axis = job->lrn.channels;
    const int64_t strips = axis.outer * fl_divide_up(axis.inner, COLUMNS);
    fl_parallel(strips, fl_grain(axis.length * fl_min(axis.inner, COLUMNS)), run_strips, job);
    return FELLOE_OK;
}
