/* The layout in which convolve reads a channel.
 *
 * The padded channel is dealt into phases, one for each place within a stride that a tap falls on. In that form every
 * tap, whatever the stride and dilation, reads its values for neighbouring outputs from neighbouring addresses: the
 * output at (row, column) reads at row * pitch + column, plus the tap's offset. */
#ifndef FELLOE_DEVICES_CPU_PHASES_H
#define FELLOE_DEVICES_CPU_PHASES_H

#include "devices/cpu/kernels.h"
#include "devices/cpu/vector.h"

typedef struct dealt_axis {
    felloe_slide slide;
    /* Tap k is in phase k % phases, each of which has `length` positions. */
    int64_t dilation, phases, length;
} dealt_axis;

static inline dealt_axis deal_axis(felloe_slide slide, felloe_spread spread) {
    int64_t phases = 1;
    while (phases < slide.kernel && phases * spread.dilation % slide.stride) phases++;
    const int64_t length = slide.output + (slide.kernel - 1) * spread.dilation / slide.stride;
    return (dealt_axis){slide, spread.dilation, phases, length};
}

/* Of a phase: the positions that are not padding, and the input's position for the first of them. */
typedef struct run {
    ptrdiff_t begin, count, source;
} run;

static inline run run_of(const dealt_axis *axis, int64_t phase) {
    const felloe_slide slide = axis->slide;
    const int64_t first = phase * axis->dilation % slide.stride - slide.padding;
    const int64_t begin = fl_divide_up(fl_max(-first, 0), slide.stride);
    const int64_t end = fl_min(fl_divide_up(fl_max(slide.input - first, 0), slide.stride), axis->length);
    return end > begin ? (run){(ptrdiff_t)begin, (ptrdiff_t)(end - begin), (ptrdiff_t)(first + begin * slide.stride)}
                       : (run){0};
}

typedef struct layout {
    dealt_axis rows, columns;
    /* In values. A channel is whole vectors. */
    ptrdiff_t pitch, phase_size, channel_size;
    /* For each phase of the rows, and then of the columns. */
    run *runs;
} layout;

static inline ptrdiff_t tap_offset(const layout *to, int64_t row, int64_t column) {
    const dealt_axis *rows = &to->rows, *columns = &to->columns;
    const int64_t phase = row % rows->phases * columns->phases + column % columns->phases;
    return (ptrdiff_t)(phase * to->phase_size + row * rows->dilation / rows->slide.stride * to->pitch +
                       column * columns->dilation / columns->slide.stride);
}

INLINE void deal_rows(const layout *to, const float *from, run down, ptrdiff_t count, int64_t stride, float *phase) {
    const int64_t row_step = to->rows.slide.stride * to->columns.slide.input;
    const ptrdiff_t pitch = to->pitch;
    for (ptrdiff_t row = 0; row < down.count; row++) {
        const float *in = from + row * row_step;
        float *out = phase + row * pitch;
        if (stride == 1)
            EACH_VECTOR(0, count, store(out + i, lanes, load(in + i, lanes)));
        else if (stride == 2)
            EACH_VECTOR(0, count, store(out + i, lanes, load_evens(in + 2 * i, lanes)));
        else
            for (ptrdiff_t i = 0; i < count; i++) out[i] = in[i * stride];
    }
}

/* It leaves the padding as it is, which must be zero. */
static inline void deal_channel(const layout *to, const float *plane, float *channel) {
    const int64_t stride = to->columns.slide.stride;
    for (ptrdiff_t r = 0; r < to->rows.phases; r++)
        for (ptrdiff_t c = 0; c < to->columns.phases; c++, channel += to->phase_size) {
            const run down = to->runs[r], across = to->runs[to->rows.phases + c];
            const float *from = plane + down.source * to->columns.slide.input + across.source;
            float *phase = channel + down.begin * to->pitch + across.begin;
            if (stride == 1)
                deal_rows(to, from, down, across.count, 1, phase);
            else if (stride == 2)
                deal_rows(to, from, down, across.count, 2, phase);
            else
                deal_rows(to, from, down, across.count, stride, phase);
        }
}

#endif
