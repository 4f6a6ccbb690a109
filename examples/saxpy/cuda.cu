__global__ void saxpy_kernel(int count, float a, const float *x, float *y) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] += a * x[i];
}

// Returns null, or what went wrong.
extern "C" const char *saxpy(int count, float a, const float *x, float *y) {
    const size_t bytes = count * sizeof(float);
    float *both = nullptr;
    cudaError_t error = cudaMalloc(&both, 2 * bytes);
    if (!error) error = cudaMemcpy(both, x, bytes, cudaMemcpyHostToDevice);
    if (!error) error = cudaMemcpy(both + count, y, bytes, cudaMemcpyHostToDevice);
    if (!error) {
        saxpy_kernel<<<count / 256 + 1, 256>>>(count, a, both, both + count);
        error = cudaGetLastError();
    }
    if (!error) error = cudaMemcpy(y, both + count, bytes, cudaMemcpyDeviceToHost);
    cudaFree(both);
    if (!error) return nullptr;
    // On Windows, CUDA 13 takes these texts from the driver, and has none without one.
    const char *text = cudaGetErrorString(error);
    return text ? text : "NVIDIA's driver is not installed";
}
