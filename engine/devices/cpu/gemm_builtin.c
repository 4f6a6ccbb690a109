/* felloe's own matrix product, for machines with no usable BLAS. Blocks of both operands are packed into panels, in
 * the order in which the innermost loop reads them. A panel of b stays in the first cache while a block of a passes. */
#include "devices/cpu/kernels.h"
#include "devices/cpu/vector.h"

/* A patch of c is ROWS by VECTORS vectors: as many as leave registers for the operands. */
#if defined(__aarch64__) || defined(__VSX__)
enum { ROWS = 8, VECTORS = 3 };
#elif defined(__x86_64__)
enum { ROWS = 6, VECTORS = 2 };
#elif defined(__ARM_NEON)
enum { ROWS = 4, VECTORS = 2 };
#else
enum { ROWS = 4, VECTORS = 1 };
#endif
enum { WIDTH = VECTORS * LANES };
_Static_assert(FL_BLOCK_ROWS % ROWS == 0 && FL_BLOCK_COLUMNS % WIDTH == 0, "a block is whole panels");

/* The rows of a, or the columns of b. One of the two steps is 1. */
typedef struct lines {
    const float *values;
    ptrdiff_t line_step, depth_step;
} lines;

static lines lines_of(fl_matrix matrix, bool are_stored_rows) {
    const ptrdiff_t stride = (ptrdiff_t)matrix.stride;
    return are_stored_rows ? (lines){matrix.values, stride, 1} : (lines){matrix.values, 1, stride};
}

INLINE lines skip(lines all, ptrdiff_t count, ptrdiff_t depth) {
    return (lines){all.values + count * all.line_step + depth * all.depth_step, all.line_step, all.depth_step};
}

INLINE void transpose_four(const float *from, ptrdiff_t from_stride, float *to, ptrdiff_t to_stride) {
    typedef float four __attribute__((vector_size(16)));
    four in[4];
    UNROLLED for (int i = 0; i < 4; i++) memcpy(&in[i], from + i * from_stride, sizeof(four));
    UNROLLED for (int i = 0; i < 4; i += 2) {
        const four upper = {in[0][i], in[1][i], in[0][i + 1], in[1][i + 1]};
        const four lower = {in[2][i], in[3][i], in[2][i + 1], in[3][i + 1]};
        const four even = {upper[0], upper[1], lower[0], lower[1]}, odd = {upper[2], upper[3], lower[2], lower[3]};
        memcpy(to + i * to_stride, &even, sizeof even);
        memcpy(to + (i + 1) * to_stride, &odd, sizeof odd);
    }
}

/* A panel has the values of `size` lines side by side, for each step of the depth. Zeros fill up a short one. */
INLINE void pack_panel(lines from, ptrdiff_t count, ptrdiff_t depth, int size, float *panel) {
    ptrdiff_t p = 0;
    if (count < size) {
        memset(panel, 0, (size_t)(depth * size) * sizeof *panel);
    } else if (from.line_step == 1) {
        for (; p < depth; p++) memcpy(panel + p * size, skip(from, 0, p).values, (size_t)size * sizeof *panel);
    } else {
        /* The last four lines may overlap those before them. */
        for (; p + 4 <= depth; p += 4)
            UNROLLED for (int done = 0; done < size; done += 4) {
                const int line = done + 4 <= size ? done : size - 4;
                transpose_four(from.values + line * from.line_step + p, from.line_step, panel + p * size + line, size);
            }
    }
    for (; p < depth; p++)
        for (ptrdiff_t line = 0; line < count; line++) panel[p * size + line] = *skip(from, line, p).values;
}

INLINE void pack(lines from, ptrdiff_t count, ptrdiff_t depth, int size, float *block) {
    for (ptrdiff_t line = 0; line < count; line += size)
        pack_panel(skip(from, line, 0), (ptrdiff_t)fl_min(size, count - line), depth, size, block + line * depth);
}

/* Where a product goes. */
typedef struct part {
    float *values;
    ptrdiff_t stride, rows, columns;
    fl_gemm_mode mode;
} part;

INLINE part within(part c, ptrdiff_t row, ptrdiff_t column, ptrdiff_t most_rows, ptrdiff_t most_columns) {
    return (part){c.values + row * c.stride + column, c.stride, (ptrdiff_t)fl_min(most_rows, c.rows - row),
                  (ptrdiff_t)fl_min(most_columns, c.columns - column), c.mode};
}

INLINE void put(float *to, int64_t lanes, floats values, fl_gemm_mode mode) {
    mode == FL_ACCUMULATE ? add(to, lanes, values) : store(to, lanes, values);
}

/* A function of its own, so that the loops around it take none of its registers. */
__attribute__((noinline)) static void multiply_panels(const float *a, const float *b, ptrdiff_t depth, const part *to) {
    const part c = *to;
    floats sums[ROWS][VECTORS] = {0};
    for (ptrdiff_t r = 0; r < c.rows; r++) __builtin_prefetch(c.values + r * c.stride + c.columns - 1, 1);
    for (ptrdiff_t p = 0; p < depth; p++, a += ROWS, b += WIDTH) {
        UNROLLED for (int r = 0; r < ROWS; r++)
            UNROLLED for (int v = 0; v < VECTORS; v++)
                sums[r][v] = add_product(sums[r][v], load(b + v * LANES, LANES), a[r]);
    }
    if (c.rows == ROWS && c.columns == WIDTH) {
        UNROLLED for (int r = 0; r < ROWS; r++)
            UNROLLED for (int v = 0; v < VECTORS; v++)
                put(c.values + r * c.stride + v * LANES, LANES, sums[r][v], c.mode);
        return;
    }
    float patch[ROWS][WIDTH];
    UNROLLED for (int r = 0; r < ROWS; r++)
        UNROLLED for (int v = 0; v < VECTORS; v++) store(patch[r] + v * LANES, LANES, sums[r][v]);
    for (ptrdiff_t r = 0; r < c.rows; r++)
        EACH_VECTOR(0, c.columns, put(c.values + r * c.stride + i, lanes, load(patch[r] + i, LANES), c.mode));
}

static void multiply_blocks(const float *a, const float *b, ptrdiff_t depth, part c) {
    for (ptrdiff_t j = 0; j < c.columns; j += WIDTH)
        for (ptrdiff_t i = 0; i < c.rows; i += ROWS) {
            const part patch = within(c, i, j, ROWS, WIDTH);
            multiply_panels(a + i * depth, b + j * depth, depth, &patch);
        }
}

/* The size that cuts `count` into the fewest blocks, nearly equal, of whole panels. */
static ptrdiff_t block_size(int64_t count, int most, int panel) {
    return (ptrdiff_t)fl_divide_up(fl_divide_up(count, fl_divide_up(count, most)), panel) * panel;
}

void FL_TIERED(gemm)(int64_t m, int64_t n, int64_t k, fl_matrix a, fl_matrix b, fl_gemm_mode mode, float *c,
                     int64_t c_stride, float *room) {
    const ptrdiff_t height = block_size(m, FL_BLOCK_ROWS, ROWS), width = block_size(n, FL_BLOCK_COLUMNS, WIDTH);
    const ptrdiff_t most_depth = block_size(k, FL_BLOCK_DEPTH, 4);
    const lines rows = lines_of(a, !a.transposed), columns = lines_of(b, b.transposed);
    float *packed_b = room, *packed_a = room + width * most_depth;
    for (ptrdiff_t j = 0; j < n; j += width)
        for (ptrdiff_t p = 0; p < k; p += most_depth) {
            const ptrdiff_t depth = (ptrdiff_t)fl_min(most_depth, k - p);
            const part all = {c, (ptrdiff_t)c_stride, (ptrdiff_t)m, (ptrdiff_t)n, p ? FL_ACCUMULATE : mode};
            pack(skip(columns, j, p), (ptrdiff_t)fl_min(width, n - j), depth, WIDTH, packed_b);
            for (ptrdiff_t i = 0; i < m; i += height) {
                const part block = within(all, i, j, height, width);
                pack(skip(rows, i, p), block.rows, depth, ROWS, packed_a);
                multiply_blocks(packed_a, packed_b, depth, block);
            }
        }
}
