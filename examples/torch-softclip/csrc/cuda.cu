#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

static __global__ void softclip_kernel(const float *in, float *out, float limit, int64_t count) {
    const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count) out[i] = in[i] / (1 + fabsf(in[i]) / limit);
}

static at::Tensor softclip(const at::Tensor &input, double limit) {
    TORCH_CHECK(limit > 0, "the limit must be above 0, and is ", limit);
    const c10::cuda::CUDAGuard on_its_device(input.device());
    const at::Tensor x = input.contiguous();
    at::Tensor y = at::empty_like(x);
    softclip_kernel<<<x.numel() / 256 + 1, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<float>(), y.data_ptr<float>(), limit, x.numel());
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return y;
}

TORCH_LIBRARY_IMPL(softclip, CUDA, library) { library.impl("softclip", &softclip); }
