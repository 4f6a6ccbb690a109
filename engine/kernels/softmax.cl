
/* The largest or the sum of the group's values, in a fixed order. A thread that works alone keeps its own. */
FUNCTION float combine(float value, bool largest, bool together, LOCAL float *shared) {
    if (!together) return value;
    shared[THREAD] = value;
    BARRIER();
    for (unsigned reach = FL_GROUP / 2; reach > 0; reach /= 2) {
        if (THREAD < reach) {
            const float mine = shared[THREAD], theirs = shared[THREAD + reach];
            shared[THREAD] = largest ? fmax(mine, theirs) : mine + theirs;
        }
        BARRIER();
    }
    value = shared[0];
    BARRIER();
    return value;
}

/* A lane is the values along the axis. fmax skips a NaN, which then spreads through the sum. */
FUNCTION void softmax_lane(source x, source dy, target out, fl_arguments p, unsigned lane, bool backward,
                           bool together, LOCAL float *shared) {
    const unsigned start = lane / p.inner * p.length * p.inner + lane % p.inner;
    const unsigned first = together ? THREAD : 0, step = together ? FL_GROUP : 1;
    float largest = x[start];
    for (unsigned j = first; j < p.length; j += step) largest = fmax(largest, x[start + j * p.inner]);
    largest = combine(largest, true, together, shared);

    running_sum powers = {0.0f, 0.0f}, weighted = {0.0f, 0.0f};
    for (unsigned j = first; j < p.length; j += step) add(&powers, exp(x[start + j * p.inner] - largest));
    const float total = combine(powers.value, false, together, shared);

    for (unsigned j = first; j < p.length; j += step) {
        const unsigned i = start + j * p.inner;
        const float y = exp(x[i] - largest) / total;
        out[i] = y;
        if (backward) add(&weighted, dy[i] * y);
    }
    if (!backward) return;
    const float mean = combine(weighted.value, false, together, shared);
    for (unsigned j = first; j < p.length; j += step) out[start + j * p.inner] *= dy[start + j * p.inner] - mean;
}

KERNEL(softmax) {
    FOR_EACH(lane, p.count) softmax_lane(x, dy, out, p, lane, false, false, 0);
}

KERNEL(softmax_backward) {
    FOR_EACH(lane, p.count) softmax_lane(x, dy, out, p, lane, true, false, 0);
}

KERNEL(long_softmax) {
    SHARED float shared[FL_GROUP];
    for (unsigned lane = GROUP; lane < p.count; lane += GROUPS) softmax_lane(x, dy, out, p, lane, false, true, shared);
}

KERNEL(long_softmax_backward) {
    SHARED float shared[FL_GROUP];
    for (unsigned lane = GROUP; lane < p.count; lane += GROUPS) softmax_lane(x, dy, out, p, lane, true, true, shared);
}
