#include <cblas.h>

#include "devices/cpu/gemm.h"
#include "devices/cpu/threads.h"
#include "devices/cpu/tier.h"

/* Some OpenBLAS builds prefix their symbols, to share a process with another BLAS. */
#ifdef BLAS_SYMBOL_PREFIX
#define PASTE(prefix, name) prefix##name
#define EXPAND_AND_PASTE(prefix, name) PASTE(prefix, name)
#define BLAS(name) EXPAND_AND_PASTE(BLAS_SYMBOL_PREFIX, name)
#else
#define BLAS(name) name
#endif

static void multiply(int64_t m, int64_t n, int64_t k, fl_matrix a, fl_matrix b, fl_gemm_mode mode, float *c,
                     int64_t c_stride, float *room) {
    (void)room;
    BLAS(cblas_sgemm)(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
                      b.transposed ? CblasTrans : CblasNoTrans, (int)m, (int)n, (int)k, 1.0f, a.values,
                      (int)a.stride, b.values, (int)b.stride, mode == FL_ACCUMULATE ? 1.0f : 0.0f, c,
                      (int)c_stride);
}

#ifdef FELLOE_OPENBLAS
static bool usable;
/* OpenBLAS has one thread count for the process, and others may share the library: it gets its count back. */
static int users, own_threads;

const char *fl_blas_set_up(void) {
    usable = fl_cpu_suits_openblas();
    return usable ? BLAS(openblas_get_config)() : "the built-in product, as OpenBLAS is unreliable on this processor";
}

fl_gemm *fl_blas_begin(fl_gemm *fallback) {
    fl_cpu_lock();
    if (users++ == 0 && (own_threads = BLAS(openblas_get_num_threads)()) > 1) BLAS(openblas_set_num_threads)(1);
    fl_cpu_unlock();
    return usable ? multiply : fallback;
}

void fl_blas_end(void) {
    fl_cpu_lock();
    if (--users == 0 && own_threads > 1) BLAS(openblas_set_num_threads)(own_threads);
    fl_cpu_unlock();
}
#else
const char *fl_blas_set_up(void) { return "the system CBLAS"; }

fl_gemm *fl_blas_begin(fl_gemm *fallback) {
    (void)fallback;
    return multiply;
}

void fl_blas_end(void) {}
#endif
