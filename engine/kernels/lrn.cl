
/* The sum of the values, or of their squares, in the channels around element i. */
FUNCTION float sum_around(source values, bool squares, unsigned i, unsigned before, unsigned after, fl_arguments p) {
    const unsigned channel = i / p.inner % p.length, start = i - channel * p.inner;
    const unsigned end = min(channel + after + 1, p.length);
    running_sum sum = {0.0f, 0.0f};
    for (unsigned c = channel - min(before, channel); c < end; c++) {
        const float value = values[start + c * p.inner];
        add(&sum, squares ? value * value : value);
    }
    return sum.value;
}

FUNCTION float lrn_base(source x, unsigned i, fl_arguments p) {
    return p.k + p.scale * sum_around(x, true, i, p.before, p.after, p);
}

KERNEL(lrn) {
    FOR_EACH(i, p.count) out[i] = x[i] / pow(lrn_base(x, i, p), p.beta);
}

/* What each element of dy gives to its neighbours, through the base that they share. */
KERNEL(lrn_shares) {
    FOR_EACH(i, p.count) {
        const float base = lrn_base(x, i, p);
        out[i] = -2.0f * p.scale * p.beta * (dy[i] / pow(base, p.beta)) * x[i] / base;
    }
}

/* The windows that hold a channel are its own window, mirrored. */
KERNEL(lrn_backward) {
    FOR_EACH(i, p.count)
        out[i] = dy[i] / pow(lrn_base(x, i, p), p.beta) + x[i] * sum_around(other, false, i, p.after, p.before, p);
}
