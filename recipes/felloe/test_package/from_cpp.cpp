#include <felloe.h>

#include <cstdio>
#include <memory>
#include <stdexcept>
#include <vector>

using Tensor = std::unique_ptr<felloe_tensor, decltype(&felloe_tensor_free)>;

static void check(felloe_status status) {
    if (status != FELLOE_OK) throw std::runtime_error(felloe_last_error());
}

int main() {
    const std::vector<float> input{-1, 2};
    const int64_t shape[] = {2};
    felloe_device *cpu;
    felloe_tensor *made;

    check(felloe_device_find("cpu", &cpu));
    check(felloe_tensor_create(1, shape, input.data(), input.size(), &made));
    Tensor x(made, felloe_tensor_free);
    check(felloe_relu(cpu, x.get(), &made));
    Tensor y(made, felloe_tensor_free);

    const float *values;
    size_t count;
    check(felloe_tensor_values(y.get(), &count, &values));
    std::printf("C++: relu gave %g %g\n", values[0], values[1]);
    return std::vector<float>(values, values + count) == std::vector<float>{0, 2} ? 0 : 1;
}
