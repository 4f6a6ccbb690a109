
/* A rectangle in one plane of a tensor. */
typedef struct {
    unsigned plane_start, width;
    range rows, columns;
} patch;

#define FOR_PATCH(j, part)                                                                        \
    for (unsigned row = (part).rows.begin; row < (part).rows.end; row++)                          \
        for (unsigned row_start = (part).plane_start + row * (part).width,                        \
                      j = row_start + (part).columns.begin; j < row_start + (part).columns.end; j++)

FUNCTION range inputs_of(unsigned output, fl_slide slide) {
    const wide begin = (wide)output * slide.stride - slide.padding, end = begin + slide.kernel_size;
    const range inputs = {begin < 0 ? 0 : (unsigned)begin, end > slide.input ? slide.input : (unsigned)end};
    return inputs;
}

FUNCTION range outputs_of(unsigned input, fl_slide slide) {
    const unsigned padded = input + slide.padding;
    const range outputs = {padded < slide.kernel_size ? 0 : (padded - slide.kernel_size) / slide.stride + 1,
                           min(padded / slide.stride + 1, slide.output)};
    return outputs;
}

/* The part of result i's window that is not padding. It is never empty. */
FUNCTION patch window_of(unsigned i, fl_arguments p) {
    const unsigned line = i / p.columns.output;
    const patch part = {line / p.rows.output * p.rows.input * p.columns.input, p.columns.input,
                        inputs_of(line % p.rows.output, p.rows), inputs_of(i % p.columns.output, p.columns)};
    return part;
}

/* The results whose windows hold element i. There may be none. */
FUNCTION patch windows_over(unsigned i, fl_arguments p) {
    const unsigned line = i / p.columns.input;
    const patch part = {line / p.rows.input * p.rows.output * p.columns.output, p.columns.output,
                        outputs_of(line % p.rows.input, p.rows), outputs_of(i % p.columns.input, p.columns)};
    return part;
}

/* The first maximum, or the last NaN. */
FUNCTION unsigned find_winner(source x, patch part) {
    unsigned winner = part.plane_start + part.rows.begin * part.width + part.columns.begin;
    float largest = x[winner];
    FOR_PATCH(j, part) {
        if (x[j] > largest || isnan(x[j])) {
            largest = x[j];
            winner = j;
        }
    }
    return winner;
}

KERNEL(max_pool2d) {
    FOR_EACH(i, p.count) out[i] = x[find_winner(x, window_of(i, p))];
}

KERNEL(max_pool2d_winners) {
    FOR_EACH(i, p.count) ((GLOBAL unsigned *)out)[i] = find_winner(x, window_of(i, p));
}

KERNEL(max_pool2d_backward) {
    FOR_EACH(i, p.count) {
        const patch part = windows_over(i, p);
        running_sum sum = {0.0f, 0.0f};
        FOR_PATCH(j, part) {
            if (((GLOBAL const unsigned *)other)[j] == i) add(&sum, dy[j]);
        }
        out[i] = sum.value;
    }
}

FUNCTION float average(source values, patch part, fl_arguments p) {
    running_sum sum = {0.0f, 0.0f};
    FOR_PATCH(j, part) add(&sum, values[j]);
    return sum.value / ((float)p.rows.kernel_size * (float)p.columns.kernel_size);
}

KERNEL(avg_pool2d) {
    FOR_EACH(i, p.count) out[i] = average(x, window_of(i, p), p);
}

KERNEL(avg_pool2d_backward) {
    FOR_EACH(i, p.count) out[i] = average(dy, windows_over(i, p), p);
}

/* The taps of a window that fall from `low` up to `high`, where its first falls at `start`. */
FUNCTION range taps_within(wide start, wide low, wide high, fl_slide slide) {
    const wide end = (high - start + slide.dilation - 1) / slide.dilation;
    range taps = {start < low ? (unsigned)((low - start + slide.dilation - 1) / slide.dilation) : 0,
                  end < slide.kernel_size ? (unsigned)end : slide.kernel_size};
    taps.begin = min(taps.begin, taps.end);
    return taps;
}

FUNCTION float counted_taps(wide start, fl_slide slide, unsigned mode) {
    const range taps = mode == FL_AVERAGE ? taps_within(start, 0, slide.input, slide)
                                          : taps_within(start, start, (wide)slide.input + slide.padding_after, slide);
    return (float)(taps.end - taps.begin);
}

KERNEL(pool) {
    FOR_EACH(i, p.count) {
        const unsigned line = i / p.columns.output, plane = line / p.rows.output;
        const wide top = (wide)(line % p.rows.output) * p.rows.stride - p.rows.padding;
        const wide left = (wide)(i % p.columns.output) * p.columns.stride - p.columns.padding;
        const range rows = taps_within(top, 0, p.rows.input, p.rows);
        const range columns = taps_within(left, 0, p.columns.input, p.columns);
        running_sum sum = {0.0f, 0.0f};
        float largest = -1.0f / sum.value;
        for (wide row = rows.begin; row < rows.end; row++)
            for (wide column = columns.begin; column < columns.end; column++) {
                const wide down = (wide)plane * p.rows.input + top + row * p.rows.dilation;
                const float value = x[down * p.columns.input + left + column * p.columns.dilation];
                add(&sum, value);
                if (value > largest || isnan(value)) largest = value;
            }
        const float area = counted_taps(top, p.rows, p.mode) * counted_taps(left, p.columns, p.mode);
        out[i] = p.mode == FL_MAXIMUM ? largest : sum.value / area;
    }
}

KERNEL(mean) {
    FOR_EACH(i, p.count) {
        source first = x + i / p.inner * p.length * p.inner + i % p.inner;
        running_sum sum = {0.0f, 0.0f};
        for (unsigned k = 0; k < p.length; k++) add(&sum, first[k * p.inner]);
        out[i] = sum.value / (float)p.length;
    }
}
