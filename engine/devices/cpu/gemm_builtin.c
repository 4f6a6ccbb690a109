/* The fallback for machines with no usable BLAS. */
#include "devices/cpu/kernels.h"
#include "devices/cpu/vector.h"

/* A block of c is twelve vectors, which stay in registers. A panel of b stays in cache while all of a passes. */
enum { ROWS = 6, WIDTH = 2 * LANES, DEPTH = 256 };

INLINE int64_t row_step(fl_matrix matrix) { return matrix.transposed ? 1 : matrix.stride; }
INLINE int64_t column_step(fl_matrix matrix) { return matrix.transposed ? matrix.stride : 1; }

static void pack(fl_matrix b, const float *from, int64_t depth, int64_t width, float *panel) {
    if (width < WIDTH) memset(panel, 0, (size_t)depth * WIDTH * sizeof *panel);
    for (int64_t p = 0; p < depth; p++)
        if (width == WIDTH && !b.transposed)
            memcpy(panel + p * WIDTH, from + p * b.stride, WIDTH * sizeof *panel);
        else
            for (int64_t j = 0; j < width; j++) panel[p * WIDTH + j] = from[p * row_step(b) + j * column_step(b)];
}

static void add_block(fl_matrix a, const float *from, int64_t rows, int64_t depth, int64_t width, const float *panel,
                      float *c, int64_t c_stride) {
    const float *lines[ROWS];
    floats sums[ROWS][2] = {0};
    /* A short block repeats its last row, and drops the repeats. */
    for (int r = 0; r < ROWS; r++) lines[r] = from + fl_min(r, rows - 1) * row_step(a);
    for (int64_t p = 0, at = 0; p < depth; p++, at += column_step(a)) {
        const floats left = load(panel + p * WIDTH, LANES), right = load(panel + p * WIDTH + LANES, LANES);
        for (int r = 0; r < ROWS; r++) {
            sums[r][0] += lines[r][at] * left;
            sums[r][1] += lines[r][at] * right;
        }
    }
    float block[ROWS][WIDTH];
    for (int r = 0; r < ROWS; r++) store(block[r], LANES, sums[r][0]), store(block[r] + LANES, LANES, sums[r][1]);
    for (int64_t r = 0; r < rows; r++)
        EACH_VECTOR(0, width, add(c + r * c_stride + i, lanes, load(block[r] + i, LANES)));
}

void FL_TIERED(gemm)(int64_t m, int64_t n, int64_t k, fl_matrix a, fl_matrix b, fl_gemm_mode mode, float *c,
                     int64_t c_stride) {
    _Alignas(floats) float panel[DEPTH * WIDTH];
    if (mode == FL_OVERWRITE)
        for (int64_t i = 0; i < m; i++) memset(c + i * c_stride, 0, (size_t)n * sizeof *c);
    for (int64_t p = 0; p < k; p += DEPTH)
        for (int64_t j = 0; j < n; j += WIDTH) {
            const int64_t depth = fl_min(DEPTH, k - p), width = fl_min(WIDTH, n - j);
            pack(b, b.values + p * row_step(b) + j * column_step(b), depth, width, panel);
            for (int64_t i = 0; i < m; i += ROWS)
                add_block(a, a.values + i * row_step(a) + p * column_step(a), fl_min(ROWS, m - i), depth, width,
                          panel, c + i * c_stride + j, c_stride);
        }
}
