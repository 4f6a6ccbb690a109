/* The matrix product behind convolution. The build links one implementation. */
#ifndef FELLOE_DEVICES_CPU_GEMM_H
#define FELLOE_DEVICES_CPU_GEMM_H

#include "devices/cpu/kernels.h"

/* Row-major, with `stride` values from one stored row to the next. */
typedef struct fl_matrix {
    const float *values;
    int64_t stride;
    bool transposed;
} fl_matrix;

typedef enum fl_gemm_mode { FL_OVERWRITE, FL_ACCUMULATE } fl_gemm_mode;

#ifdef FELLOE_BUILTIN_GEMM
#define fl_gemm FL_TIERED(gemm)
static inline void fl_gemm_begin(void) {}
static inline void fl_gemm_end(void) {}
static inline const char *fl_gemm_provider(void) { return "the built-in fallback"; }
#else
/* Between these two, each product runs on the thread that asks for it. Pairs may overlap. */
void fl_gemm_begin(void);
void fl_gemm_end(void);

/* Names the implementation. Not thread-safe: OpenBLAS builds its answer in a static buffer. */
const char *fl_gemm_provider(void);
#endif

/* c (m by n) = a (m by k) * b (k by n). Every size and stride is from 1 to FELLOE_MAX_ELEMENTS. */
void fl_gemm(int64_t m, int64_t n, int64_t k, fl_matrix a, fl_matrix b, fl_gemm_mode mode, float *c,
             int64_t c_stride);

#endif
