/* The words in which OpenCL C and CUDA differ, and what all kernels share. The other files follow this one. */

#ifdef __CUDACC__
typedef long long wide;
#define ENTRY extern "C" __global__ __launch_bounds__(FL_GROUP)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define GROUPS gridDim.x
#define BARRIER() __syncthreads()
#else
typedef long wide;
#define ENTRY __kernel __attribute__((reqd_work_group_size(FL_GROUP, 1, 1)))
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define THREAD ((unsigned)get_local_id(0))
#define GROUP ((unsigned)get_group_id(0))
#define GROUPS ((unsigned)get_num_groups(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#endif

typedef GLOBAL const float *source;
typedef GLOBAL float *target;

/* One signature for all, so that one function launches them. `other` is w or an earlier kernel's result. */
#define KERNEL(name) ENTRY void fl_##name(source x, source dy, source other, target out, fl_arguments p)

/* The grid is bounded, so a thread may have many items. */
#define FOR_EACH(i, count) for (unsigned i = GROUP * FL_GROUP + THREAD; i < (count); i += GROUPS * FL_GROUP)

/* Kahan's sum, as doubles are slow or missing on most GPUs. */
typedef struct {
    float value, excess;
} running_sum;

FUNCTION void add(running_sum *sum, float term) {
    const float corrected = term - sum->excess, value = sum->value + corrected;
    sum->excess = isfinite(value) ? (value - sum->value) - corrected : 0.0f;
    sum->value = value;
}

/* From begin up to, but without, end. */
typedef struct {
    unsigned begin, end;
} range;
