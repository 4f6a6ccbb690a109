#include <felloe.h>
#include <stdio.h>

int main(void) {
    const int64_t shape[] = {1, 1, 2, 2};
    const float image[] = {1, 2, 3, 4}, filter[] = {10, 20, 30, 40};
    felloe_device *cpu;
    felloe_tensor *x, *w, *y;
    const char *description;
    const float *values;
    size_t count;

    if (felloe_device_find("cpu", &cpu) || felloe_device_description(cpu, &description) ||
        felloe_tensor_create(4, shape, image, 4, &x) || felloe_tensor_create(4, shape, filter, 4, &w) ||
        felloe_conv2d(cpu, x, w, 1, 1, 0, 0, &y) || felloe_tensor_values(y, &count, &values)) {
        fprintf(stderr, "%s\n", felloe_last_error());
        return 1;
    }
    printf("C: conv2d gave %g on %s\n", values[0], description);
    int right = count == 1 && values[0] == 300;
    felloe_tensor_free(y);
    felloe_tensor_free(w);
    felloe_tensor_free(x);
    return right ? 0 : 1;
}
