#include <felloe.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "expect.h"

static felloe_device *cpu;

static felloe_tensor *ones(int64_t n, int64_t c, int64_t h, int64_t w) {
    const size_t count = (size_t)(n * c * h * w);
    float *values = malloc((count + 1) * sizeof *values);
    if (!values) abort();
    for (size_t i = 0; i < count; i++) values[i] = 1.0f;
    felloe_tensor *tensor;
    EXPECT_OK(felloe_tensor_create(4, (int64_t[]){n, c, h, w}, values, count, &tensor));
    free(values);
    return tensor;
}

static double sum(const felloe_tensor *tensor) {
    size_t count = 0;
    const float *values;
    EXPECT_OK(felloe_tensor_values(tensor, &count, &values));
    double total = 0.0;
    for (size_t i = 0; i < count; i++) total += values[i];
    return total;
}

static double sum_and_free(felloe_tensor *tensor) {
    const double total = sum(tensor);
    felloe_tensor_free(tensor);
    return total;
}

static int is_near(double a, double b) { return a - b < 1e-3 && b - a < 1e-3; }

static void test_devices(void) {
    felloe_device *device;
    const char *name;
    EXPECT_OK(felloe_device_find(NULL, &device));
    EXPECT_OK(felloe_device_name(cpu, &name));
    EXPECT(strcmp(name, "cpu") == 0);
    EXPECT_ERROR(felloe_device_find("abacus", &device), FELLOE_DEVICE_UNAVAILABLE, "'cpu'");
    EXPECT(device == NULL);
    EXPECT_ERROR(felloe_device_at(felloe_device_count(), &device), FELLOE_INVALID_ARGUMENT, "index below");
    EXPECT_NULL_REFUSED(felloe_device_find("cpu", NULL), "device");
    EXPECT_NULL_REFUSED(felloe_device_at(0, NULL), "device");
    EXPECT_NULL_REFUSED(felloe_device_name(NULL, &name), "device");
    EXPECT_NULL_REFUSED(felloe_device_description(cpu, NULL), "description");
}

static void test_bad_shapes(void) {
    const float value = 1.0f;
    int64_t worst[FELLOE_MAX_RANK];
    for (int i = 0; i < FELLOE_MAX_RANK; i++) worst[i] = INT64_MIN;
    felloe_tensor *t;
    size_t count;
    EXPECT_ERROR(felloe_tensor_create(FELLOE_MAX_RANK, worst, NULL, 0, &t), FELLOE_INVALID_SHAPE, "negative");
    EXPECT_ERROR(felloe_tensor_create(SIZE_MAX, worst, &value, 1, &t), FELLOE_TOO_LARGE, "rank");
    EXPECT_ERROR(felloe_tensor_create(1, (int64_t[]){2}, &value, 1, &t), FELLOE_INVALID_SHAPE, "needs 2");
    EXPECT(t == NULL);
    const int64_t wraps_to_zero[] = {1 << 16, 1 << 16, 1 << 16, 1 << 16};
    EXPECT_ERROR(felloe_tensor_create(4, wraps_to_zero, NULL, 0, &t), FELLOE_TOO_LARGE, "limit");
    EXPECT_ERROR(felloe_shape_count(2, (int64_t[]){0, INT64_MAX}, &count), FELLOE_TOO_LARGE, "limit");
    EXPECT_ERROR(felloe_shape_count(2, (int64_t[]){2, 1 << 30}, &count), FELLOE_TOO_LARGE, "limit");
    const int64_t most = sizeof(void *) == 8 ? FELLOE_MAX_ELEMENTS : 536870911;
    EXPECT_ERROR(felloe_shape_count(1, (int64_t[]){most + 1}, &count), FELLOE_TOO_LARGE, "limit");
    EXPECT_OK(felloe_shape_count(1, &most, &count));
    EXPECT(count == (size_t)most);
}

static void test_null_arguments(void) {
    felloe_tensor *x = ones(1, 1, 2, 2), *y = x, *dw = x;
    const float value = 1.0f, *values;
    const int64_t *shape;
    size_t size;
    felloe_tensor_free(NULL);
    EXPECT_NULL_REFUSED(felloe_relu(NULL, x, &y), "device");
    EXPECT(y == NULL);
    EXPECT_NULL_REFUSED(felloe_sigmoid(cpu, NULL, &y), "x");
    EXPECT_NULL_REFUSED(felloe_tanh(cpu, x, NULL), "y");
    EXPECT_NULL_REFUSED(felloe_softmax_backward(cpu, NULL, x, 0, &y), "dy");
    EXPECT_NULL_REFUSED(felloe_lrn_backward(cpu, x, x, 1, 1, 1, 1, NULL), "dx");
    EXPECT_NULL_REFUSED(felloe_max_pool2d(cpu, NULL, 1, 1, 1, 1, 0, 0, &y), "x");
    EXPECT_NULL_REFUSED(felloe_conv2d(cpu, x, NULL, 1, 1, 0, 0, &y), "w");
    EXPECT_NULL_REFUSED(felloe_conv2d_backward(cpu, x, x, x, 1, 1, 0, 0, &y, NULL), "dw");
    EXPECT_NULL_REFUSED(felloe_conv2d_backward(cpu, x, x, x, 1, 1, 0, 0, NULL, &dw), "dx");
    EXPECT(dw == NULL);
    EXPECT_ERROR(felloe_conv2d_backward(cpu, x, x, x, 1, 1, 0, 0, &y, &y), FELLOE_INVALID_ARGUMENT, "two");
    EXPECT_NULL_REFUSED(felloe_tensor_create(0, NULL, &value, 1, NULL), "tensor");
    EXPECT_NULL_REFUSED(felloe_tensor_create(1, NULL, &value, 1, &y), "shape");
    EXPECT_NULL_REFUSED(felloe_tensor_create(0, NULL, NULL, 1, &y), "values");
    EXPECT_NULL_REFUSED(felloe_tensor_shape(NULL, &size, &shape), "tensor");
    EXPECT_NULL_REFUSED(felloe_tensor_shape(x, NULL, &shape), "rank");
    EXPECT_NULL_REFUSED(felloe_tensor_values(NULL, &size, &values), "tensor");
    EXPECT_NULL_REFUSED(felloe_tensor_values(x, &size, NULL), "values");
    EXPECT_NULL_REFUSED(felloe_shape_count(0, NULL, NULL), "count");
    felloe_tensor_free(x);
}

static void test_extreme_arguments(void) {
    const int64_t most = FELLOE_MAX_ELEMENTS;
    felloe_tensor *x = ones(1, 1, 2, 2), *y;
    EXPECT_ERROR(felloe_softmax(cpu, x, INT64_MIN, &y), FELLOE_INVALID_ARGUMENT, "axis");
    EXPECT_ERROR(felloe_lrn(cpu, x, INT64_MAX, 1, 1, 1, &y), FELLOE_TOO_LARGE, "size");
    EXPECT_ERROR(felloe_lrn(cpu, x, 1, 1, NAN, 1, &y), FELLOE_INVALID_ARGUMENT, "beta");
    EXPECT_ERROR(felloe_conv2d(cpu, x, x, 1, 0, 0, 0, &y), FELLOE_INVALID_ARGUMENT, "stride");
    EXPECT_ERROR(felloe_conv2d(cpu, x, x, 1, 1, INT64_MAX, 0, &y), FELLOE_TOO_LARGE, "padding");
    EXPECT_ERROR(felloe_conv2d(cpu, x, x, 1, 1, most, most, &y), FELLOE_TOO_LARGE, "elements");
    EXPECT_ERROR(felloe_avg_pool2d(cpu, x, INT64_MIN, 1, 1, 1, 0, 0, &y), FELLOE_INVALID_ARGUMENT, "kernel");
    EXPECT_ERROR(felloe_avg_pool2d_backward(cpu, x, x, 2, 2, 1, 1, 0, 0, &y), FELLOE_INVALID_SHAPE, "dy");

    EXPECT_OK(felloe_conv2d(cpu, x, x, most, most, most, most, &y));
    EXPECT(sum_and_free(y) == 4);
    EXPECT_OK(felloe_max_pool2d(cpu, x, most, most, most, most, most / 2, most / 2, &y));
    EXPECT(sum_and_free(y) == 1);
    EXPECT_OK(felloe_lrn(cpu, x, most, 0, 1, 2, &y));
    EXPECT(sum_and_free(y) == 2);
    felloe_tensor_free(x);
}

static void test_elementwise_results(void) {
    felloe_tensor *x = ones(2, 3, 1, 5), *y;
    EXPECT_OK(felloe_sigmoid(cpu, x, &y));
    EXPECT(is_near(sum_and_free(y), 30 * 0.731059));
    EXPECT_OK(felloe_tanh_backward(cpu, x, x, &y));
    EXPECT(is_near(sum_and_free(y), 30 * 0.419974));
    EXPECT_OK(felloe_softmax(cpu, x, 1, &y));
    EXPECT(is_near(sum_and_free(y), 10));
    EXPECT_OK(felloe_softmax_backward(cpu, x, x, -1, &y));
    EXPECT(is_near(sum_and_free(y), 0));
    /* Every window holds all three channels: y = x / (1 + 3 x^2), whose slope at 1 is -1/8. */
    EXPECT_OK(felloe_lrn_backward(cpu, x, x, 6, 6, 1, 1, &y));
    EXPECT(is_near(sum_and_free(y), -30 / 8.0));
    felloe_tensor_free(x);
}

/* With inputs and dy of ones, y, dx and dw all sum to the number of products. */
static void check_window(int64_t height, int64_t width, int64_t kernel, int64_t stride, int64_t padding) {
    const int64_t rows = (height + 2 * padding - kernel) / stride + 1;
    const int64_t columns = (width + 2 * padding - kernel) / stride + 1;
    felloe_tensor *x = ones(2, 2, height, width), *w = ones(2, 2, kernel, kernel);
    felloe_tensor *dy = ones(2, 2, rows, columns), *y, *dx, *dw;
    EXPECT_OK(felloe_conv2d(cpu, x, w, stride, stride, padding, padding, &y));
    EXPECT_OK(felloe_conv2d_backward(cpu, dy, x, w, stride, stride, padding, padding, &dx, &dw));
    const double products = sum_and_free(y);
    EXPECT(sum_and_free(dx) == products);
    EXPECT(sum_and_free(dw) == products);
    if (padding <= kernel / 2) {
        const int64_t k = kernel, s = stride, p = padding;
        EXPECT_OK(felloe_max_pool2d_backward(cpu, dy, x, k, k, s, s, p, p, &dx));
        EXPECT(sum_and_free(dx) == sum(dy));
        EXPECT_OK(felloe_avg_pool2d(cpu, x, k, k, s, s, p, p, &y));
        EXPECT_OK(felloe_avg_pool2d_backward(cpu, dy, x, k, k, s, s, p, p, &dx));
        EXPECT(is_near(sum_and_free(y), products / (double)(2 * k * k)));
        EXPECT(is_near(sum_and_free(dx), products / (double)(2 * k * k)));
    }
    felloe_tensor_free(x);
    felloe_tensor_free(w);
    felloe_tensor_free(dy);
}

static void test_windows(void) {
    for (int64_t height = 1; height <= 5; height++)
        for (int64_t padding = 0; padding <= 3; padding++)
            for (int64_t kernel = 1; kernel <= height + 2 * padding; kernel++)
                for (int64_t stride = 1; stride <= 3; stride++)
                    check_window(height, height + 1, kernel, stride, padding);
    check_window(101, 97, 8, 1, 3); /* more than one tile */
}

int main(void) {
    EXPECT(felloe_last_error()[0] == '\0');
    EXPECT_OK(felloe_device_find("cpu", &cpu));
    test_devices();
    test_bad_shapes();
    test_null_arguments();
    test_extreme_arguments();
    test_elementwise_results();
    test_windows();
    EXPECT(felloe_live_bytes() == 0);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
