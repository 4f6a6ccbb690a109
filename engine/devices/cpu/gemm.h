/* The matrix product behind convolution. */
#ifndef FELLOE_DEVICES_CPU_GEMM_H
#define FELLOE_DEVICES_CPU_GEMM_H

#include <stdbool.h>
#include <stdint.h>

/* Row-major, with `stride` values from one stored row to the next. */
typedef struct fl_matrix {
    const float *values;
    int64_t stride;
    bool transposed;
} fl_matrix;

typedef enum fl_gemm_mode { FL_OVERWRITE, FL_ACCUMULATE } fl_gemm_mode;

/* The built-in product packs a block of each operand, of at most these sizes, into its room. */
enum { FL_BLOCK_ROWS = 144, FL_BLOCK_COLUMNS = 528, FL_BLOCK_DEPTH = 256 };
enum { FL_GEMM_ROOM = (FL_BLOCK_ROWS + FL_BLOCK_COLUMNS) * FL_BLOCK_DEPTH };

/* c (m by n) = a (m by k) * b (k by n). Every size and stride is from 1 to FELLOE_MAX_ELEMENTS. `room` is
 * FL_GEMM_ROOM values of the calling thread's own; a BLAS needs none. */
typedef void fl_gemm(int64_t m, int64_t n, int64_t k, fl_matrix a, fl_matrix b, fl_gemm_mode mode, float *c,
                     int64_t c_stride, float *room);

/* Decides whether to use the BLAS, and names what is used. Call it once, before the others. */
const char *fl_blas_set_up(void);

/* Gives the BLAS's product, or the fallback. Until the end, each product runs on the thread that asks for it.
 * Pairs may overlap. */
fl_gemm *fl_blas_begin(fl_gemm *fallback);
void fl_blas_end(void);

#endif
