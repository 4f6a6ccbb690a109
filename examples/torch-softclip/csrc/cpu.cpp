#include <Python.h>

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

#include <cmath>

static at::Tensor softclip(const at::Tensor &input, double limit) {
    TORCH_CHECK(limit > 0, "the limit must be above 0, and is ", limit);
    const at::Tensor x = input.contiguous();
    at::Tensor y = at::empty_like(x);
    const float *in = x.data_ptr<float>();
    float *out = y.data_ptr<float>();
    for (int64_t i = 0; i < x.numel(); i++) out[i] = in[i] / (1 + std::fabs(in[i]) / limit);
    return y;
}

TORCH_LIBRARY(softclip, library) { library.def("softclip(Tensor x, float limit) -> Tensor"); }
TORCH_LIBRARY_IMPL(softclip, CPU, library) { library.impl("softclip", &softclip); }

// Importing the module registers the operator.
PyMODINIT_FUNC PyInit__ops() {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_ops", nullptr, -1, nullptr};
    return PyModule_Create(&module);
}
