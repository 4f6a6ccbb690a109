
FUNCTION float logistic(float x) { return 1.0f / (1.0f + exp(-x)); }

KERNEL(sigmoid) {
    FOR_EACH(i, p.count) out[i] = logistic(x[i]);
}

KERNEL(sigmoid_backward) {
    FOR_EACH(i, p.count) {
        const float y = logistic(x[i]);
        out[i] = dy[i] * (1.0f - y) * y;
    }
}

/* Both comparisons are false for NaN, which so passes through. */
KERNEL(relu) {
    FOR_EACH(i, p.count) out[i] = x[i] < 0.0f ? 0.0f : x[i];
}

KERNEL(relu_backward) {
    FOR_EACH(i, p.count) out[i] = x[i] <= 0.0f ? 0.0f : dy[i];
}

/* OpenCL lets tanh stop just short of 1, which would leave a gradient where there is none. */
FUNCTION float saturating_tanh(float x) { return fabs(x) > 10.0f ? copysign(1.0f, x) : tanh(x); }

KERNEL(tanh) {
    FOR_EACH(i, p.count) out[i] = saturating_tanh(x[i]);
}

KERNEL(tanh_backward) {
    FOR_EACH(i, p.count) {
        const float y = saturating_tanh(x[i]);
        out[i] = dy[i] * (1.0f - y * y);
    }
}

FUNCTION float clipped(float x, fl_arguments p) {
    const float raised = x < p.low ? p.low : x;
    return raised > p.high ? p.high : raised;
}

KERNEL(clip) {
    FOR_EACH(i, p.count) out[i] = clipped(x[i], p);
}

KERNEL(sqrt) {
    FOR_EACH(i, p.count) out[i] = sqrt(x[i]);
}
