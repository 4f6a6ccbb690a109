/* One tensor on devices with memory of their own. It runs in the folder of the toys. */
#include <pthread.h>
#include <stdlib.h>

#include "expect.h"

enum { BYTES = 3 * sizeof(float), THREADS = 9 };

static felloe_device *devices[3];
#define CPU devices[0]
#define FIRST devices[1]
#define SECOND devices[2]

static felloe_tensor *three(float a, float b, float c) {
    felloe_tensor *tensor;
    EXPECT_OK(felloe_tensor_create(1, (int64_t[]){3}, (float[]){a, b, c}, 3, &tensor));
    return tensor;
}

static felloe_tensor *relu(felloe_device *device, const felloe_tensor *x) {
    felloe_tensor *y;
    EXPECT_OK(felloe_relu(device, x, &y));
    return y;
}

static int holds(const felloe_tensor *tensor, float a, float b, float c) {
    size_t count;
    const float *values;
    return !felloe_tensor_values(tensor, &count, &values) && count == 3 && !memcmp(values, (float[]){a, b, c}, BYTES);
}

static size_t newly_copied(void) {
    static size_t seen;
    const size_t before = seen;
    return (seen = felloe_copied_bytes()) - before;
}

static void test_values_move_once(void) {
    felloe_tensor *x = three(-1, 2, 3), *y = relu(FIRST, x);
    EXPECT(newly_copied() == BYTES);
    felloe_tensor_free(relu(FIRST, x));
    felloe_tensor_free(relu(FIRST, y));
    felloe_tensor_free(relu(CPU, x));
    EXPECT(newly_copied() == 0);
    felloe_tensor *z = relu(SECOND, y);
    EXPECT(newly_copied() == 2 * BYTES);
    EXPECT(holds(y, 0, 2, 3) && newly_copied() == 0);
    EXPECT(holds(z, 0, 2, 3) && holds(z, 0, 2, 3) && newly_copied() == BYTES);
    EXPECT(felloe_live_bytes() == 3 * BYTES);
    felloe_tensor_free(x), felloe_tensor_free(y), felloe_tensor_free(z);
}

static void test_failures_leave_the_tensor_whole(void) {
    felloe_tensor *unlucky = three(13, 1, 2), *x = three(1, 1, 1), *dy = three(-13, 0, 0), *y, *large;
    size_t count;
    const float *values;
    for (int round = 0; round < 2; round++)
        EXPECT_ERROR(felloe_relu(FIRST, unlucky, &y), FELLOE_DEVICE_FAILED, "bus failed");
    EXPECT(!y && holds(unlucky, 13, 1, 2) && newly_copied() == 0);
    EXPECT_ERROR(felloe_tanh(FIRST, x, &y), FELLOE_DEVICE_FAILED, "only relu");
    EXPECT_OK(felloe_relu_backward(FIRST, dy, x, &y));
    for (int round = 0; round < 2; round++)
        EXPECT_ERROR(felloe_tensor_values(y, &count, &values), FELLOE_DEVICE_FAILED, "bus failed");
    felloe_tensor_free(y);
    EXPECT_OK(felloe_tensor_create(1, (int64_t[]){2000}, (float[2000]){0}, 2000, &large));
    EXPECT_ERROR(felloe_relu(FIRST, large, &y), FELLOE_OUT_OF_MEMORY, "the toy is full");
    felloe_tensor_free(unlucky), felloe_tensor_free(x), felloe_tensor_free(dy), felloe_tensor_free(large);
}

static void test_an_empty_batch_gives_zeros_on_a_device(void) {
    felloe_tensor *x, *w, *y, *dx, *dw;
    EXPECT_OK(felloe_tensor_create(4, (int64_t[]){0, 1, 1, 3}, NULL, 0, &x));
    EXPECT_OK(felloe_tensor_create(4, (int64_t[]){1, 1, 1, 3}, (float[]){1, 2, 3}, 3, &w));
    EXPECT_OK(felloe_conv2d(FIRST, x, w, 1, 1, 0, 0, &y));
    EXPECT_OK(felloe_conv2d_backward(SECOND, y, x, w, 1, 1, 0, 0, &dx, &dw));
    size_t count = 1;
    const float *values;
    EXPECT(holds(dw, 0, 0, 0) && !felloe_tensor_values(dx, &count, &values) && count == 0);
    felloe_tensor_free(x), felloe_tensor_free(w), felloe_tensor_free(y), felloe_tensor_free(dx), felloe_tensor_free(dw);
}

static felloe_tensor *shared;

static void *use_shared(void *device) {
    EXPECT_OK(felloe_plugin_load("later.toy", NULL));
    return relu(device, shared);
}

static void test_threads_make_each_copy_once(void) {
    felloe_tensor *x = three(4, -5, 6);
    shared = relu(FIRST, x);
    newly_copied();
    pthread_t threads[THREADS];
    void *results[THREADS];
    for (int i = 0; i < THREADS; i++) EXPECT(!pthread_create(&threads[i], NULL, use_shared, devices[i % 3]));
    for (int i = 0; i < THREADS; i++) EXPECT(!pthread_join(threads[i], &results[i]));
    EXPECT(newly_copied() == 2 * BYTES && felloe_device_count() == 5);
    for (int i = 0; i < THREADS; i++) {
        EXPECT(holds(results[i], 4, 0, 6));
        felloe_tensor_free(results[i]);
    }
    felloe_tensor_free(x), felloe_tensor_free(shared);
}

/* Only a 32-bit process could lose any of it. */
static void test_the_count_of_copies_passes_4_gib(void) {
    enum { SIDE = 4097, ROUNDS = 64 };
    felloe_device *hollow;
    felloe_tensor *x, *y;
    size_t count;
    const float *values;
    EXPECT_OK(felloe_plugin_load("hollow.toy", NULL));
    EXPECT_OK(felloe_device_find("hollow:0", &hollow));
    EXPECT_OK(felloe_tensor_create(4, (int64_t[]){1, 1, 1, 1}, (float[]){1}, 1, &x));
    const uint64_t before = felloe_copied_bytes64();
    for (int round = 0; round < ROUNDS; round++) {
        EXPECT_OK(felloe_conv2d(hollow, x, x, 1, 1, SIDE / 2, SIDE / 2, &y));
        EXPECT_OK(felloe_tensor_values(y, &count, &values));
        felloe_tensor_free(y);
    }
    EXPECT(felloe_copied_bytes64() - before == ((uint64_t)ROUNDS * SIDE * SIDE + 1) * sizeof(float));
    EXPECT(felloe_copied_bytes() == (size_t)felloe_copied_bytes64());
    felloe_tensor_free(x);
}

int main(void) {
    EXPECT_OK(felloe_plugin_load("plain.toy", NULL));
    for (size_t i = 0; i < 3; i++) EXPECT_OK(felloe_device_at(i, &devices[i]));
    test_values_move_once();
    test_failures_leave_the_tensor_whole();
    test_an_empty_batch_gives_zeros_on_a_device();
    test_threads_make_each_copy_once();
    if (sizeof(size_t) < sizeof(uint64_t)) test_the_count_of_copies_passes_4_gib();
    EXPECT(felloe_live_bytes() == 0);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
