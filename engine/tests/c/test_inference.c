/* The forward-only operations over many small shapes, so that a sanitizer sees each edge of their vectors. */
#include <felloe.h>
#include <math.h>
#include <stdlib.h>

#include "expect.h"

static felloe_device *cpu;

static int64_t between(int64_t low, int64_t high) { return low + rand() % (high - low + 1); }

static felloe_tensor *ones(int64_t n, int64_t c, int64_t h, int64_t w) {
    felloe_tensor *one, *all;
    EXPECT_OK(felloe_tensor_create(0, NULL, &(float){1}, 1, &one));
    EXPECT_OK(felloe_expand(cpu, one, 4, (int64_t[]){n, c, h, w}, &all));
    felloe_tensor_free(one);
    return all;
}

static void expect_all(felloe_tensor *tensor, float wanted) {
    size_t count = 0, wrong = 0;
    const float *values;
    EXPECT_OK(felloe_tensor_values(tensor, &count, &values));
    for (size_t i = 0; i < count; i++) wrong += values[i] != wanted;
    EXPECT(count > 0 && wrong == 0);
    felloe_tensor_free(tensor);
}

static void test_shapes(void) {
    const int64_t groups = between(1, 3), channels = between(1, 3), height = between(1, 3), width = between(1, 3);
    felloe_tensor *x = ones(between(1, 3), groups * channels, between(5, 9), between(5, 40)), *y, *z;
    felloe_tensor *w = ones(groups * between(1, 9), channels, height, width);
    int64_t window[FELLOE_WINDOW_LENGTH] = {between(1, 3), between(1, 3), between(1, 2), between(1, 2)};
    EXPECT_OK(felloe_convolve(cpu, x, w, NULL, NULL, window, groups, -INFINITY, INFINITY, &y));
    EXPECT_OK(felloe_convolve(cpu, x, w, NULL, y, window, groups, -INFINITY, INFINITY, &z));
    expect_all(y, (float)(channels * height * width));
    expect_all(z, (float)(2 * channels * height * width));
    for (int side = 4; side < FELLOE_WINDOW_LENGTH; side++) window[side] = between(0, 20);
    EXPECT_OK(felloe_convolve(cpu, x, w, NULL, NULL, window, groups, 7, 7, &y));
    expect_all(y, 7);
    for (int side = 4; side < FELLOE_WINDOW_LENGTH; side++) window[side] = between(0, (side % 2 ? width : height) - 1);
    EXPECT_OK(felloe_pool(cpu, x, (felloe_pooling)between(0, 1), height, width, window, rand() % 2, &y));
    expect_all(y, 1);
    EXPECT_OK(felloe_pad(cpu, x, 4, window, window + 4, (felloe_padding)between(0, 3), 1, &y));
    EXPECT_OK(felloe_transpose(cpu, y, 4, (int64_t[]){3, 1, 0, 2}, &z));
    expect_all(y, 1);
    EXPECT_OK(felloe_concat(cpu, 2, (const felloe_tensor *[]){z, z}, between(0, 3), &y));
    expect_all(y, 1);
    EXPECT_OK(felloe_mean(cpu, z, between(0, 1), between(1, 3), &y));
    expect_all(z, 1);
    EXPECT_OK(felloe_divide(cpu, y, y, &z));
    expect_all(y, 1);
    expect_all(z, 1);
    EXPECT_OK(felloe_matmul(cpu, w, w, 0, 1, &y));
    expect_all(y, (float)width);
    felloe_tensor_free(x);
    felloe_tensor_free(w);
}

static void test_reshapings_and_outlines(void) {
    felloe_tensor *x = ones(1, 1, 2, 3), *flat, *again, *outline, *y;
    EXPECT_ERROR(felloe_tensor_reshape(x, 1, (int64_t[]){5}, &flat), FELLOE_INVALID_SHAPE, "another number");
    EXPECT_OK(felloe_tensor_reshape(x, 1, (int64_t[]){6}, &flat));
    felloe_tensor_free(x);
    EXPECT_OK(felloe_tensor_reshape(flat, 2, (int64_t[]){6, 1}, &again));
    felloe_tensor_free(flat);
    EXPECT_OK(felloe_tensor_outline(1, (int64_t[]){1 << 20}, &outline));
    EXPECT_OK(felloe_add(cpu, again, outline, &y));
    EXPECT(felloe_live_bytes() == 6 * sizeof(float));
    EXPECT_ERROR(felloe_tensor_values(y, &(size_t){0}, &(const float *){NULL}), FELLOE_INVALID_ARGUMENT, "outline");
    felloe_tensor_free(y);
    felloe_tensor_free(outline);
    expect_all(again, 1);
}

static void test_refusals(void) {
    felloe_tensor *x = ones(1, 1, 2, 2), *y;
    const int64_t most = FELLOE_MAX_ELEMENTS;
    EXPECT_NULL_REFUSED(felloe_convolve(cpu, x, x, NULL, NULL, NULL, 1, 0, 1, &y), "window");
    EXPECT_NULL_REFUSED(felloe_add(cpu, x, NULL, &y), "b");
    EXPECT_NULL_REFUSED(felloe_transpose(cpu, x, 4, NULL, &y), "order");
    EXPECT_NULL_REFUSED(felloe_concat(cpu, 2, (const felloe_tensor *[]){x, NULL}, 0, &y), "a tensor");
    EXPECT_ERROR(felloe_convolve(cpu, x, x, NULL, NULL, (int64_t[]){1, 1, most, most, most, most, 0, 0}, 1, 0, 1, &y),
                 FELLOE_OUT_OF_MEMORY, "too large");
    EXPECT_ERROR(felloe_slice(cpu, x, 3, INT64_MAX, 2, INT64_MIN, &y), FELLOE_TOO_LARGE, "start");
    EXPECT_ERROR(felloe_pad(cpu, x, 4, (int64_t[]){most, most, most, most}, (int64_t[4]){0}, FELLOE_PAD_EDGE, 0, &y),
                 FELLOE_TOO_LARGE, "limit");
    EXPECT(y == NULL);
    felloe_tensor_free(x);
}

int main(void) {
    EXPECT_OK(felloe_device_find("cpu", &cpu));
    for (int round = 0; round < 400; round++) test_shapes();
    test_reshapings_and_outlines();
    test_refusals();
    EXPECT(felloe_live_bytes() == 0);
    return failures != 0;
}
