/* Three passes along the axis: find the largest x, write exp(x - largest) and sum it, then scale. Backward also
 * sums those powers times dy, which gives the mean of dy under the softmax. */
#include "devices/cpu/kernels.h"
#include "devices/cpu/vector_math.h"

/* Sums move from floats to doubles after this many terms, so that a long axis loses no precision. */
enum { TERMS = 256, COLUMNS = 512 };

INLINE float largest_of(const float *x, int64_t length) {
    /* Four at a time, since each comparison waits for the one before it. */
    floats best[4] = {splat(-INFINITY), splat(-INFINITY), splat(-INFINITY), splat(-INFINITY)};
    int64_t done = 0;
    for (; done + 4 * LANES <= length; done += 4 * LANES)
        for (int j = 0; j < 4; j++) best[j] = at_least(best[j], load(x + done + j * LANES, LANES));
    floats all = at_least(at_least(best[0], best[1]), at_least(best[2], best[3]));
    EACH_VECTOR(done, length, all = at_least(all, load_or(x + i, lanes, -INFINITY)));
    float largest = all[0];
    for (int j = 1; j < LANES; j++) largest = all[j] > largest ? all[j] : largest;
    return largest;
}

/* The axis is the last one, so vectors lie along it. */
INLINE void along_row(const float *x, const float *dy, float *out, int64_t length, bool backward) {
    const float largest = largest_of(x, length);
    double sum = 0.0, weighted = 0.0;
    for (int64_t first = 0; first < length; first += TERMS * LANES) {
        floats part = {0}, weighted_part = {0};
        EACH_VECTOR(first, fl_min(first + TERMS * LANES, length), {
            const floats power = exp_bounded(load_or(x + i, lanes, -INFINITY) - largest);
            store(out + i, lanes, power);
            part += power;
            if (backward) weighted_part += power * load(dy + i, lanes);
        });
        sum += total(part);
        weighted += total(weighted_part);
    }
    const float scale = (float)(1.0 / sum), mean = (float)(weighted / sum);
    EACH_VECTOR(0, length, {
        const floats y = load(out + i, lanes) * scale;
        store(out + i, lanes, backward ? y * (load(dy + i, lanes) - mean) : y);
    });
}

/* Vectors lie across the axis: each of `width` columns is a softmax of its own. */
INLINE void down_columns(const float *x, const float *dy, float *out, felloe_axis axis, int64_t width,
                         bool backward) {
    const int64_t step = axis.inner, end = axis.length * step, padded = fl_divide_up(width, LANES) * LANES;
    float largest[COLUMNS], part[COLUMNS], weighted_part[COLUMNS], scale[COLUMNS], mean[COLUMNS];
    double sum[COLUMNS], weighted[COLUMNS];
    for (int64_t j = 0; j < padded; j++) largest[j] = -INFINITY, sum[j] = weighted[j] = 0.0;
    for (int64_t row = 0; row < end; row += step)
        EACH_VECTOR(0, width, {
            /* The rows are too short and far apart for the processor to fetch ahead. */
            __builtin_prefetch(x + fl_min(row + step, end - step) + i);
            store(largest + i, LANES, at_least(load(largest + i, LANES), load(x + row + i, lanes)));
        });
    for (int64_t first = 0; first < end; first += TERMS * step) {
        for (int64_t j = 0; j < padded; j++) part[j] = weighted_part[j] = 0.0f;
        for (int64_t row = first; row < fl_min(first + TERMS * step, end); row += step)
            EACH_VECTOR(0, width, {
                __builtin_prefetch(out + fl_min(row + step, end - step) + i, 1);
                if (backward) __builtin_prefetch(dy + fl_min(row + step, end - step) + i);
                const floats power = exp_bounded(load(x + row + i, lanes) - load(largest + i, LANES));
                store(out + row + i, lanes, power);
                add(part + i, LANES, power);
                if (backward) add(weighted_part + i, LANES, power * load(dy + row + i, lanes));
            });
        for (int64_t j = 0; j < padded; j++) sum[j] += part[j], weighted[j] += weighted_part[j];
    }
    for (int64_t j = 0; j < padded; j++) scale[j] = (float)(1.0 / sum[j]), mean[j] = (float)(weighted[j] / sum[j]);
    for (int64_t row = 0; row < end; row += step)
        EACH_VECTOR(0, width, {
            const floats y = load(out + row + i, lanes) * load(scale + i, LANES);
            store(out + row + i, lanes, backward ? y * (load(dy + row + i, lanes) - load(mean + i, LANES)) : y);
        });
}

INLINE void each_strip(const felloe_job *job, int64_t begin, int64_t end, bool backward) {
    const felloe_axis axis = job->axis;
    const int64_t across = fl_divide_up(axis.inner, COLUMNS);
    for (int64_t strip = begin; strip < end; strip++) {
        const int64_t left = strip % across * COLUMNS, start = strip / across * axis.length * axis.inner + left;
        const float *x = (const float *)job->x + start, *dy = backward ? (const float *)job->dy + start : NULL;
        float *out = (float *)(backward ? job->dx : job->y) + start;
        if (axis.inner == 1)
            along_row(x, dy, out, axis.length, backward);
        else
            down_columns(x, dy, out, axis, fl_min(COLUMNS, axis.inner - left), backward);
    }
}

static void run_strips(const void *context, int64_t begin, int64_t end, int seat) {
    const felloe_job *job = context;
    (void)seat;
    if (job->backward)
        each_strip(job, begin, end, true);
    else
        each_strip(job, begin, end, false);
}

felloe_status FL_TIERED(softmax)(const felloe_job *job) {
    const felloe_axis axis = job->axis;
    const int64_t strips = axis.outer * fl_divide_up(axis.inner, COLUMNS);
    fl_parallel(strips, fl_grain(axis.length * fl_min(axis.inner, COLUMNS)), run_strips, job);
    return FELLOE_OK;
}
