/* The fallback for machines with no BLAS. */
#include <string.h>

#include "devices/cpu/gemm.h"
#include "devices/cpu/kernels.h"

/* A panel of b is 32 KiB: it stays in cache while every row of a passes over it. */
enum { PANEL_DEPTH = 64, PANEL_WIDTH = 128 };

static inline float element(fl_matrix matrix, int64_t row, int64_t column) {
    return matrix.values[matrix.transposed ? column * matrix.stride + row : row * matrix.stride + column];
}

static void add_panel(int64_t m, int64_t first_p, int64_t depth, int64_t first_j, int64_t width, fl_matrix a,
                      fl_matrix b, float *c, int64_t c_stride) {
    float panel[PANEL_DEPTH][PANEL_WIDTH];
    for (int64_t p = 0; p < depth; p++)
        for (int64_t j = 0; j < width; j++) panel[p][j] = element(b, first_p + p, first_j + j);
    for (int64_t i = 0; i < m; i++) {
        float sums[PANEL_WIDTH] = {0};
        for (int64_t p = 0; p < depth; p++) {
            const float factor = element(a, i, first_p + p);
            for (int64_t j = 0; j < width; j++) sums[j] += factor * panel[p][j];
        }
        for (int64_t j = 0; j < width; j++) c[i * c_stride + first_j + j] += sums[j];
    }
}

void fl_gemm(int64_t m, int64_t n, int64_t k, fl_matrix a, fl_matrix b, fl_gemm_mode mode, float *c,
             int64_t c_stride) {
    if (mode == FL_OVERWRITE)
        for (int64_t i = 0; i < m; i++) memset(c + i * c_stride, 0, (size_t)n * sizeof *c);
    for (int64_t j = 0; j < n; j += PANEL_WIDTH)
        for (int64_t p = 0; p < k; p += PANEL_DEPTH)
            add_panel(m, p, fl_min(PANEL_DEPTH, k - p), j, fl_min(PANEL_WIDTH, n - j), a, b, c, c_stride);
}

const char *fl_gemm_provider(void) { return "the built-in fallback"; }
