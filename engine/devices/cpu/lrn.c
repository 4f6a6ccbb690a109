#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cpu/kernels.h"

typedef struct channel_range {
    int64_t begin, end;
} channel_range;

static channel_range neighbours(const felloe_lrn_window *lrn, int64_t channel) {
    return (channel_range){fl_max(channel - lrn->before, 0),
                           fl_min(channel + lrn->after + 1, lrn->channels.length)};
}

/* Each channel sums its own window: a running sum would carry an infinity, or its rounding, past it. */
static void fill_bases(const felloe_lrn_window *lrn, const float *image, int64_t channel, float *restrict bases) {
    const int64_t inner = lrn->channels.inner;
    const channel_range window = neighbours(lrn, channel);
    memset(bases, 0, (size_t)inner * sizeof *bases);
    for (int64_t c = window.begin; c < window.end; c++)
        for (int64_t i = 0; i < inner; i++) bases[i] += image[c * inner + i] * image[c * inner + i];
    for (int64_t i = 0; i < inner; i++) bases[i] = lrn->k + lrn->scale * bases[i];
}

felloe_status fl_cpu_lrn(const felloe_job *job) {
    const felloe_lrn_window *lrn = &job->lrn;
    const int64_t channels = lrn->channels.length, inner = lrn->channels.inner;
    const float *image = job->x;
    float *y = job->y;
    for (int64_t n = 0; n < lrn->channels.outer; n++, image += channels * inner)
        for (int64_t c = 0; c < channels; c++, y += inner) {
            fill_bases(lrn, image, c, y);
            for (int64_t i = 0; i < inner; i++) y[i] = image[c * inner + i] / powf(y[i], lrn->beta);
        }
    return FELLOE_OK;
}

/* Adds what one channel of dy gives to dx: directly, and through the base that its neighbours share. */
static void add_gradient(const felloe_lrn_window *lrn, const float *dy, const float *x, int64_t channel,
                         float *restrict dx, float *restrict plane) {
    const int64_t inner = lrn->channels.inner, start = channel * inner;
    fill_bases(lrn, x, channel, plane);
    for (int64_t i = 0; i < inner; i++) {
        const float direct = dy[start + i] / powf(plane[i], lrn->beta);
        dx[start + i] += direct;
        plane[i] = -2.0f * lrn->scale * lrn->beta * direct * x[start + i] / plane[i];
    }
    const channel_range window = neighbours(lrn, channel);
    for (int64_t c = window.begin; c < window.end; c++)
        for (int64_t i = 0; i < inner; i++) dx[c * inner + i] += plane[i] * x[c * inner + i];
}

felloe_status fl_cpu_lrn_backward(const felloe_job *job) {
    const felloe_lrn_window *lrn = &job->lrn;
    const int64_t image = lrn->channels.length * lrn->channels.inner, count = lrn->channels.outer * image;
    const float *dy = job->dy, *x = job->x;
    float *dx = job->dx, *plane;
    FL_TRY(fl_cpu_scratch(lrn->channels.inner, &plane));
    memset(dx, 0, (size_t)count * sizeof *dx);
    for (int64_t start = 0; start < count; start += image)
        for (int64_t c = 0; c < lrn->channels.length; c++)
            add_gradient(lrn, dy + start, x + start, c, dx + start, plane);
    free(plane);
    return FELLOE_OK;
}
