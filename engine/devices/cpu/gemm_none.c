/* Linked instead of gemm_cblas.c where there is no BLAS. */
#include "devices/cpu/gemm.h"

const char *fl_blas_set_up(void) { return "the built-in product"; }
fl_gemm *fl_blas_begin(fl_gemm *fallback) { return fallback; }
void fl_blas_end(void) {}
