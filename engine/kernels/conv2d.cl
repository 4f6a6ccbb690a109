
/* Each result of convolution is a matrix product whose factors are gathered tile by tile into shared memory.
 *
 *   result   height        width                         depth
 *   y        filters       (image, output row, column)   (channel, kernel row, column)
 *   dx       channels      (image, input row, column)    (filter, kernel row, column)
 *   dw       filters       (channel, kernel row, column) (image, output row, column)
 *
 * For y, each slice is a group of filters. For dw, it is a part of the depth.
 */
typedef enum { FOR_Y, FOR_DX, FOR_DW } product;

typedef struct {
    unsigned plane, row, column;
} place;

FUNCTION place place_of(unsigned index, unsigned rows, unsigned columns) {
    const unsigned line = index / columns;
    const place found = {line / rows, line % rows, index % columns};
    return found;
}

FUNCTION place tap_of(unsigned index, fl_arguments p) {
    return place_of(index, p.rows.kernel_size, p.columns.kernel_size);
}

/* The element of x that a tap meets at an output position, or the zero of padding. */
FUNCTION float x_under(source x, place output, place tap, fl_arguments p) {
    const wide row = (wide)output.row * p.rows.stride + (wide)tap.row * p.rows.dilation - p.rows.padding;
    const wide column =
        (wide)output.column * p.columns.stride + (wide)tap.column * p.columns.dilation - p.columns.padding;
    if (row < 0 || row >= p.rows.input || column < 0 || column >= p.columns.input) return 0.0f;
    const unsigned plane = output.plane * p.in_channels + tap.plane;
    return x[(plane * p.rows.input + (unsigned)row) * p.columns.input + (unsigned)column];
}

/* The output position at which a tap meets an input position; slide.output or more if there is none. */
FUNCTION unsigned output_over(unsigned input, unsigned tap, fl_slide slide) {
    const unsigned padded = input + slide.padding, output = (padded - tap) / slide.stride;
    return padded >= tap && output * slide.stride == padded - tap ? output : slide.output;
}

FUNCTION float dy_over(source dy, place input, place tap, fl_arguments p) {
    const unsigned row = output_over(input.row, tap.row, p.rows);
    const unsigned column = output_over(input.column, tap.column, p.columns);
    if (row >= p.rows.output || column >= p.columns.output) return 0.0f;
    return dy[((input.plane * p.out_channels + tap.plane) * p.rows.output + row) * p.columns.output + column];
}

/* Where (middle, (outer, inner)) lies in a tensor of shape (outers, middles, inners). */
FUNCTION unsigned interleaved(unsigned middle, unsigned middles, unsigned outer_and_inner, unsigned inners) {
    return (outer_and_inner / inners * middles + middle) * inners + outer_and_inner % inners;
}

FUNCTION float left_factor(product wanted, source dy, source w, unsigned m, unsigned k, fl_arguments p) {
    if (wanted == FOR_Y) return w[m * p.depth + k];
    if (wanted == FOR_DX) return w[interleaved(m, p.height, k, p.rows.kernel_size * p.columns.kernel_size)];
    return dy[interleaved(m, p.height, k, p.rows.output * p.columns.output)];
}

FUNCTION float right_factor(product wanted, source x, source dy, unsigned k, unsigned n, fl_arguments p) {
    if (wanted == FOR_Y) return x_under(x, place_of(n, p.rows.output, p.columns.output), tap_of(k, p), p);
    if (wanted == FOR_DX) return dy_over(dy, place_of(n, p.rows.input, p.columns.input), tap_of(k, p), p);
    return x_under(x, place_of(k, p.rows.output, p.columns.output), tap_of(n, p), p);
}

FUNCTION unsigned result_index(product wanted, unsigned slice, unsigned m, unsigned n, fl_arguments p) {
    if (wanted == FOR_Y) return interleaved(slice * p.height + m, p.out_channels, n, p.rows.output * p.columns.output);
    if (wanted == FOR_DX) return interleaved(m, p.height, n, p.rows.input * p.columns.input);
    return (slice * p.height + m) * p.width + n;
}

/* One float more than a tile's side, so that a column's elements lie in different memory banks. */
#define PITCH (FL_TILE + 1)
#define FOR_BLOCK(i) _Pragma("unroll") for (unsigned i = 0; i < FL_BLOCK; i++)

FUNCTION void multiply(product wanted, source x, source dy, source w, target out, fl_arguments p, LOCAL float *left,
                       LOCAL float *right) {
    const unsigned across = (p.width + FL_TILE - 1) / FL_TILE, down = (p.height + FL_TILE - 1) / FL_TILE;
    const unsigned slow = THREAD / FL_SIDE, fast = THREAD % FL_SIDE;
    for (unsigned tile = GROUP; tile < p.slices * down * across; tile += GROUPS) {
        const place at = place_of(tile, down, across);
        const unsigned top = at.row * FL_TILE, edge = at.column * FL_TILE;
        const unsigned group = wanted == FOR_Y ? at.plane : 0;
        const unsigned begin = (at.plane - group) * p.slice_depth, end = min(begin + p.slice_depth, p.depth);
        source filters = w + group * p.height * p.depth;
        source images = x + group * (p.in_channels / p.groups) * p.rows.input * p.columns.input;
        float sums[FL_BLOCK][FL_BLOCK];
        FOR_BLOCK(i) FOR_BLOCK(j) sums[i][j] = 0.0f;

        for (unsigned front = begin; front < end; front += FL_SIDE) {
            FOR_BLOCK(i) {
                const unsigned m = slow + i * FL_SIDE, n = fast + i * FL_SIDE;
                left[fast * PITCH + m] = top + m < p.height && front + fast < end
                                             ? left_factor(wanted, dy, filters, top + m, front + fast, p) : 0.0f;
                right[slow * PITCH + n] = edge + n < p.width && front + slow < end
                                              ? right_factor(wanted, images, dy, front + slow, edge + n, p) : 0.0f;
            }
            BARRIER();
            for (unsigned k = 0; k < FL_SIDE; k++)
                FOR_BLOCK(i) FOR_BLOCK(j)
                    sums[i][j] += left[k * PITCH + slow + i * FL_SIDE] * right[k * PITCH + fast + j * FL_SIDE];
            BARRIER();
        }

        FOR_BLOCK(i) FOR_BLOCK(j) {
            const unsigned m = top + slow + i * FL_SIDE, n = edge + fast + j * FL_SIDE;
            if (m < p.height && n < p.width) out[result_index(wanted, at.plane, m, n, p)] = sums[i][j];
        }
    }
}

KERNEL(conv2d) {
    SHARED float left[FL_SIDE * PITCH], right[FL_SIDE * PITCH];
    multiply(FOR_Y, x, dy, other, out, p, left, right);
}

KERNEL(conv2d_dx) {
    SHARED float left[FL_SIDE * PITCH], right[FL_SIDE * PITCH];
    multiply(FOR_DX, x, dy, other, out, p, left, right);
}

KERNEL(conv2d_dw) {
    SHARED float left[FL_SIDE * PITCH], right[FL_SIDE * PITCH];
    multiply(FOR_DW, x, dy, other, out, p, left, right);
}

KERNEL(sum_slices) {
    FOR_EACH(i, p.count) {
        running_sum sum = {0.0f, 0.0f};
        for (unsigned slice = 0; slice < p.slices; slice++) add(&sum, other[slice * p.count + i]);
        out[i] = sum.value;
    }
}

/* For groups of so few filters that a tile would be mostly empty. */
KERNEL(narrow_conv2d) {
    FOR_EACH(i, p.count) {
        place output = place_of(i, p.rows.output, p.columns.output);
        const unsigned filter = output.plane % p.out_channels;
        output.plane /= p.out_channels;
        source images = x + filter / p.height * (p.in_channels / p.groups) * p.rows.input * p.columns.input;
        float sum = 0.0f;
        for (unsigned k = 0; k < p.depth; k++)
            sum += other[filter * p.depth + k] * x_under(images, output, tap_of(k, p), p);
        out[i] = sum;
    }
}

/* In place. `other` is the bias, and `dy` the addend. */
KERNEL(finish_conv2d) {
    FOR_EACH(i, p.count) {
        float value = out[i];
        if (p.has_bias) value += other[i / (p.rows.output * p.columns.output) % p.out_channels];
        if (p.has_addend) value += dy[i];
        out[i] = clipped(value, p);
    }
}
