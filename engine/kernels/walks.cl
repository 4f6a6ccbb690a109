
/* Unrolled, since an index that varies would move the arguments into slow memory. */
#define FOR_AXES(axis) _Pragma("unroll") for (unsigned axis = 0; axis < FL_MAX_RANK; axis++) if (axis < p.rank)

typedef struct {
    unsigned x, w;
} offsets;

FUNCTION offsets broadcast(unsigned index, fl_arguments p) {
    offsets found = {0, 0};
    FOR_AXES(axis) {
        const unsigned position = index % p.walks[axis].size;
        index /= p.walks[axis].size;
        found.x += position * p.walks[axis].x_stride;
        found.w += position * p.walks[axis].w_stride;
    }
    return found;
}

KERNEL(arithmetic) {
    FOR_EACH(i, p.count) {
        const offsets at = broadcast(i, p);
        const float a = x[at.x], b = other[at.w];
        out[i] = p.mode == FL_ADD ? a + b : p.mode == FL_SUBTRACT ? a - b : p.mode == FL_MULTIPLY ? a * b : a / b;
    }
}

KERNEL(matmul) {
    FOR_EACH(i, p.count) {
        const place result = place_of(i, p.height, p.width);
        const offsets at = broadcast(result.plane, p);
        source row = x + at.x + result.row * p.row_step, column = other + at.w + result.column * p.column_step;
        float sum = 0.0f;
        for (unsigned k = 0; k < p.depth; k++) sum += row[k * p.x_step] * column[k * p.w_step];
        out[i] = sum;
    }
}

/* The position that padding repeats. */
FUNCTION unsigned folded(int position, unsigned extent, unsigned mode) {
    if (mode == FL_EDGE || extent <= 1) return position < 0 ? 0 : extent - 1;
    const unsigned period = mode == FL_WRAP ? extent : 2 * extent - 2;
    const unsigned turned = position < 0 ? period - 1 - (unsigned)(-1 - position) % period : position % period;
    return turned < extent ? turned : period - turned;
}

KERNEL(rearrange) {
    FOR_EACH(i, p.count) {
        unsigned rest = i, at = 0, outside = 0;
        FOR_AXES(axis) {
            const fl_walk walk = p.walks[axis];
            const int position = walk.start + (int)(rest % walk.size) * walk.step;
            const unsigned is_padding = (unsigned)position >= walk.extent;
            rest /= walk.size;
            outside |= is_padding;
            at += (is_padding ? folded(position, walk.extent, p.mode) : position) * walk.x_stride;
        }
        out[i] = outside && p.mode == FL_CONSTANT ? p.filler : x[at];
    }
}

KERNEL(place) {
    FOR_EACH(i, p.count) out[i + (i / (p.length * p.inner) * (p.before + p.after) + p.before) * p.inner] = x[i];
}
