/* Products of matrices, cut by columns among the threads. */
#include "devices/cpu/memory.h"
#include "devices/cpu/vector.h"
#include "devices/cpu/walks.h"

/* With fewer rows, reading w once for each is quicker than packing it. */
enum { FEW_ROWS = 3, THREAD_WORK = 1 << 17 };

typedef struct plan {
    const felloe_job *job;
    /* Null where rows are taken one at a time. */
    fl_gemm *gemm;
    int64_t slices;
    float *rooms;
} plan;

static float dot(const float *a, const float *b, ptrdiff_t depth) {
    floats sums[4] = {0};
    ptrdiff_t done = 0;
    for (; done + 4 * LANES <= depth; done += 4 * LANES)
        UNROLLED for (int v = 0; v < 4; v++)
            sums[v] += load(a + done + v * LANES, LANES) * load(b + done + v * LANES, LANES);
    EACH_VECTOR(done, depth, sums[0] += load(a + i, lanes) * load(b + i, lanes));
    return total(sums[0] + sums[1] + (sums[2] + sums[3]));
}

static void multiply_row(const float *x, fl_matrix w, ptrdiff_t depth, ptrdiff_t columns, float *y) {
    if (w.transposed) {
        for (ptrdiff_t column = 0; column < columns; column++) y[column] = dot(x, w.values + column * w.stride, depth);
        return;
    }
    memset(y, 0, (size_t)columns * sizeof *y);
    ptrdiff_t k = 0;
#define TERM(k) x[k] * load(w.values + (k) * w.stride + i, lanes)
    for (; k + 4 <= depth; k += 4)
        EACH_VECTOR(0, columns, add(y + i, lanes, TERM(k) + TERM(k + 1) + TERM(k + 2) + TERM(k + 3)));
    for (; k < depth; k++) EACH_VECTOR(0, columns, add(y + i, lanes, TERM(k)));
}

static void multiply_slices(const void *context, int64_t begin, int64_t end, int seat) {
    const plan *p = context;
    const felloe_job *job = p->job;
    const felloe_product of = job->product;
    for (int64_t item = begin; item < end; item++) {
        const int64_t matrix = item / p->slices, slice = item % p->slices, first = of.columns * slice / p->slices;
        const int64_t columns = of.columns * (slice + 1) / p->slices - first;
        const offsets at = locate(job, job->rank, matrix);
        const fl_matrix x = {(const float *)job->x + at.x, of.transpose_x ? of.rows : of.depth, of.transpose_x};
        const fl_matrix w = {(const float *)job->w + at.w + first * (of.transpose_w ? of.depth : 1),
                             of.transpose_w ? of.depth : of.columns, of.transpose_w};
        float *y = (float *)job->y + matrix * of.rows * of.columns + first;
        if (p->gemm)
            p->gemm(of.rows, columns, of.depth, x, w, FL_OVERWRITE, y, of.columns, p->rooms + seat * FL_GEMM_ROOM);
        else
            for (int64_t row = 0; row < of.rows; row++, y += of.columns)
                multiply_row(x.values + row * of.depth, w, (ptrdiff_t)of.depth, (ptrdiff_t)columns, y);
    }
}

felloe_status FL_TIERED(matmul)(const felloe_job *job) {
    const felloe_product of = job->product;
    const int64_t matrices = job->count / (of.rows * of.columns), work = of.rows * of.columns * of.depth;
    const int64_t wanted = fl_min(fl_divide_up(fl_thread_count(), matrices), fl_divide_up(work, THREAD_WORK));
    plan p = {.job = job, .slices = fl_min(wanted, of.columns)};
    const int64_t items = matrices * p.slices, grain = fl_divide_up(THREAD_WORK, work);
    if (of.rows == 1 || (of.rows < FEW_ROWS && !of.transpose_x)) {
        fl_parallel(items, grain, multiply_slices, &p);
        return FELLOE_OK;
    }
    const size_t bytes = (size_t)fl_min(items, fl_thread_count()) * FL_GEMM_ROOM * sizeof(float);
    felloe_buffer rooms;
    FL_TRY(fl_cpu_allocate(bytes, &rooms));
    p.rooms = rooms;
    p.gemm = fl_blas_begin(FL_TIERED(gemm));
    fl_parallel(items, grain, multiply_slices, &p);
    fl_blas_end();
    fl_cpu_release(rooms, bytes);
    return FELLOE_OK;
}
