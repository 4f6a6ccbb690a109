#include <cblas.h>

#include "devices/cpu/gemm.h"

/* Some OpenBLAS builds prefix their symbols, to share a process with another BLAS. */
#ifdef BLAS_SYMBOL_PREFIX
#define PASTE(prefix, name) prefix##name
#define EXPAND_AND_PASTE(prefix, name) PASTE(prefix, name)
#define BLAS(name) EXPAND_AND_PASTE(BLAS_SYMBOL_PREFIX, name)
#else
#define BLAS(name) name
#endif

void fl_gemm(int64_t m, int64_t n, int64_t k, fl_matrix a, fl_matrix b, fl_gemm_mode mode, float *c,
             int64_t c_stride) {
    BLAS(cblas_sgemm)(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
                      b.transposed ? CblasTrans : CblasNoTrans, (int)m, (int)n, (int)k, 1.0f, a.values,
                      (int)a.stride, b.values, (int)b.stride, mode == FL_ACCUMULATE ? 1.0f : 0.0f, c,
                      (int)c_stride);
}

const char *fl_gemm_provider(void) {
#ifdef FELLOE_OPENBLAS
    return BLAS(openblas_get_config)();
#else
    return "the system CBLAS";
#endif
}
