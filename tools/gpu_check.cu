// One kernel, and the function ENTRY that launches it. Each compilation of this file gives one container.
#include <cuda_runtime.h>

// standalone/run_gpu_checks.py computes the same numbers.
constexpr unsigned COUNT = 4096;

// Numbers that do not compress, so that every entry is large enough for a shrunk library to be smaller.
struct Table {
    unsigned values[COUNT];
    constexpr Table() : values() {
        unsigned state = 1;
        for (unsigned &value : values) value = state = state * 1664525u + 1013904223u;
    }
};
static __device__ Table table = Table();

static __global__ void mix(unsigned *out) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    out[index] = table.values[index] * 3u + index;
#ifdef __CUDA_ARCH__
    // Tells which entry the driver chose.
    if (index == 0) out[COUNT] = __CUDA_ARCH__ / 10;
#endif
}

// Fills COUNT + 1 numbers, and returns a cudaError_t.
extern "C" int ENTRY(unsigned *results) {
    constexpr size_t size = (COUNT + 1) * sizeof(unsigned);
    unsigned *out = nullptr;
    cudaError_t status = cudaMalloc(&out, size);
    if (status != cudaSuccess) return status;
    mix<<<COUNT / 128, 128>>>(out);
    status = cudaGetLastError();
    if (status == cudaSuccess) status = cudaMemcpy(results, out, size, cudaMemcpyDeviceToHost);
    cudaFree(out);
    return status;
}
