/* Convolution as a matrix product, a tile of unfolded images at a time. Each thread makes whole products of its
 * own, and the BLAS starts no threads. */
#include <inttypes.h>

#include "devices/cpu/gemm.h"
#include "devices/cpu/memory.h"
#include "devices/cpu/unfold.h"
#include "devices/cpu/vector.h"

enum {
    /* A tile aims to stay in a core's cache, but to be wide enough to repay the BLAS for packing the weights. */
    CACHED_VALUES = 1 << 16,
    GOOD_WIDTH = 448,
    /* Bounds a tile at 8 MiB, or at one column if that is larger. */
    MOST_VALUES = 1 << 21,
    /* Fewer taps than this in a product make it slow. */
    GOOD_TAPS = 256,
    /* Multiplications that are worth a thread. */
    THREAD_WORK = 1 << 20,
};

typedef struct plan {
    const felloe_job *job;
    fl_gemm *gemm;
    felloe_window window;
    int64_t filters, area, taps, positions, plane_size, threads;
    /* The images are their own unfolded matrices. */
    bool pointwise;
    /* A tile is either whole images or a part of one. */
    int64_t tile_images, tile_width;
    /* Forward cuts the filters into slices. Backward cuts the channels into slices and the batch into groups. */
    int64_t slices, groups;
    /* Each seat has a matrix, then a stage for the outputs of several images. Each group but the first has a dw. */
    int64_t matrix_values, seat_values;
    float *scratch, *partial_dw;
    /* Each seat's room for the built-in product. */
    int64_t room_values;
    float *rooms;
} plan;

/* Where one of `parts` nearly equal parts begins. */
static int64_t cut(int64_t count, int64_t parts, int64_t part) { return count * part / parts; }

static bool is_identity(felloe_slide slide) { return slide.kernel == 1 && slide.stride == 1 && slide.padding == 0; }

static plan begin_plan(const felloe_job *job) {
    const felloe_window window = job->window;
    plan p = {.job = job, .window = window, .filters = window.out_channels, .slices = 1, .groups = 1};
    p.area = window.rows.kernel * window.columns.kernel;
    p.taps = window.in_channels * p.area;
    p.positions = window.rows.output * window.columns.output;
    p.plane_size = window.rows.input * window.columns.input;
    p.threads = fl_min(fl_thread_count(), fl_divide_up(window.batch * p.positions * p.filters * p.taps, THREAD_WORK));
    p.pointwise = is_identity(window.rows) && is_identity(window.columns);
    return p;
}

static void plan_tiles(plan *p, int64_t taps, int64_t images) {
    const int64_t most = fl_max(MOST_VALUES / fl_max(taps, p->filters), 1);
    const int64_t width = fl_min(fl_max(p->pointwise ? 4 * GOOD_WIDTH : CACHED_VALUES / taps, GOOD_WIDTH), most);
    const int64_t fitting = p->pointwise && 3 * p->positions > GOOD_WIDTH ? 1 : fl_max(width / p->positions, 1);
    p->tile_images = fl_divide_up(images, fl_divide_up(images, fitting));
    p->tile_width = fl_divide_up(p->positions, fl_divide_up(p->positions, width));
    const int64_t columns = p->tile_images * p->tile_width;
    p->matrix_values = taps * columns;
    p->seat_values = p->matrix_values + (p->tile_images > 1 ? p->filters * columns : 0);
}

static fl_matrix plain(const float *values, int64_t stride) { return (fl_matrix){values, stride, false}; }
static fl_matrix transposed(fl_matrix matrix) { return (fl_matrix){matrix.values, matrix.stride, true}; }

static bool is_in_place(const plan *p, fl_tile tile) { return p->pointwise && tile.images == 1; }

static int64_t input_start(const plan *p, fl_tile tile) {
    return (tile.image * p->window.in_channels + tile.channel) * p->plane_size + tile.first;
}

static int64_t output_start(const plan *p, int64_t image, int64_t filter) {
    return (image * p->filters + filter) * p->positions;
}

static fl_matrix unfolded(const plan *p, fl_tile tile, float *matrix) {
    const float *x = p->job->x;
    if (is_in_place(p, tile)) return plain(x + input_start(p, tile), p->plane_size);
    FL_TIERED(unfold)(&p->window, tile, x, matrix);
    return plain(matrix, tile.images * tile.width);
}

static void forward_part(const void *context, int64_t part, int64_t end, int seat) {
    const plan *p = context;
    const int64_t across = fl_divide_up(p->positions, p->tile_width), slice = part % p->slices;
    const int64_t image = part / p->slices / across * p->tile_images, first = part / p->slices % across * p->tile_width;
    const fl_tile tile = {image, fl_min(p->tile_images, p->window.batch - image),
                          first, fl_min(p->tile_width, p->positions - first), 0, p->window.in_channels};
    const int64_t filter = cut(p->filters, p->slices, slice), filters = cut(p->filters, p->slices, slice + 1) - filter;
    const int64_t columns = tile.images * tile.width;
    float *matrix = p->scratch + seat * p->seat_values, *stage = matrix + p->matrix_values, *y = p->job->y;
    float *room = p->rooms + seat * p->room_values;
    const fl_matrix w = plain((const float *)p->job->w + filter * p->taps, p->taps), x = unfolded(p, tile, matrix);
    (void)end;
    if (tile.images == 1) {
        p->gemm(filters, columns, p->taps, w, x, FL_OVERWRITE, y + output_start(p, image, filter) + first,
                p->positions, room);
        return;
    }
    p->gemm(filters, columns, p->taps, w, x, FL_OVERWRITE, stage, columns, room);
    for (int64_t n = 0; n < tile.images; n++)
        for (int64_t f = 0; f < filters; f++)
            memcpy(y + output_start(p, image + n, filter + f), stage + f * columns + n * tile.width,
                   (size_t)tile.width * sizeof *y);
}

static fl_matrix gather_dy(const plan *p, fl_tile tile, float *stage) {
    const float *dy = p->job->dy;
    if (tile.images == 1) return plain(dy + output_start(p, tile.image, 0) + tile.first, p->positions);
    for (int64_t n = 0; n < tile.images; n++)
        for (int64_t f = 0; f < p->filters; f++)
            memcpy(stage + (f * tile.images + n) * tile.width, dy + output_start(p, tile.image + n, f),
                   (size_t)tile.width * sizeof *dy);
    return plain(stage, tile.images * tile.width);
}

static void backward_tile(const plan *p, fl_tile tile, int seat, fl_gemm_mode mode, float *dw) {
    float *matrix = p->scratch + seat * p->seat_values, *room = p->rooms + seat * p->room_values;
    const int64_t tap = tile.channel * p->area, taps = tile.channels * p->area, columns = tile.images * tile.width;
    const fl_matrix dy = gather_dy(p, tile, matrix + p->matrix_values);
    const fl_matrix w = transposed(plain((const float *)p->job->w + tap, p->taps));
    float *dx = p->job->dx;
    p->gemm(p->filters, taps, columns, dy, transposed(unfolded(p, tile, matrix)), mode, dw + tap, p->taps, room);
    if (is_in_place(p, tile)) {
        p->gemm(taps, columns, p->filters, w, dy, FL_OVERWRITE, dx + input_start(p, tile), p->plane_size, room);
        return;
    }
    p->gemm(taps, columns, p->filters, w, dy, FL_OVERWRITE, matrix, columns, room);
    if (tile.first == 0)
        for (int64_t n = 0; n < tile.images; n++)
            memset(dx + input_start(p, tile) + n * p->window.in_channels * p->plane_size, 0,
                   (size_t)(tile.channels * p->plane_size) * sizeof *dx);
    FL_TIERED(fold)(&p->window, tile, matrix, dx);
}

static void backward_part(const void *context, int64_t part, int64_t end, int seat) {
    const plan *p = context;
    const int64_t slice = part % p->slices, group = part / p->slices;
    const int64_t end_image = cut(p->window.batch, p->groups, group + 1);
    float *dw = group ? p->partial_dw + (group - 1) * p->filters * p->taps : p->job->dw;
    fl_gemm_mode mode = FL_OVERWRITE;
    fl_tile tile = {.channel = cut(p->window.in_channels, p->slices, slice)};
    tile.channels = cut(p->window.in_channels, p->slices, slice + 1) - tile.channel;
    (void)end;
    for (tile.image = cut(p->window.batch, p->groups, group); tile.image < end_image; tile.image += tile.images) {
        tile.images = fl_min(p->tile_images, end_image - tile.image);
        for (tile.first = 0; tile.first < p->positions; tile.first += tile.width, mode = FL_ACCUMULATE) {
            tile.width = fl_min(p->tile_width, p->positions - tile.first);
            backward_tile(p, tile, seat, mode, dw);
        }
    }
}

/* Always in the order of the groups, so that the sum does not depend on which finished first. */
static void sum_groups(const void *context, int64_t begin, int64_t end, int seat) {
    const plan *p = context;
    float *dw = p->job->dw;
    (void)seat;
    for (int64_t group = 1; group < p->groups; group++) {
        const float *partial = p->partial_dw + (group - 1) * p->filters * p->taps;
        EACH_VECTOR(begin, end, add(dw + i, lanes, load(partial + i, lanes)));
    }
}

/* Both return the number of parts. */
static int64_t plan_forward(plan *p) {
    plan_tiles(p, p->taps, p->window.batch);
    const int64_t tiles = fl_divide_up(p->window.batch, p->tile_images) * fl_divide_up(p->positions, p->tile_width);
    p->slices = fl_min(fl_divide_up(p->threads, tiles), p->filters);
    return tiles * p->slices;
}

static int64_t plan_backward(plan *p) {
    /* Slices come first, since they need no dw of their own. */
    const int64_t good_slices = fl_max(fl_min(p->taps / GOOD_TAPS, p->window.in_channels), 1);
    p->groups = fl_min(fl_divide_up(p->threads, good_slices), p->window.batch);
    p->slices = fl_min(fl_max(p->threads / p->groups, 1), p->window.in_channels);
    plan_tiles(p, fl_divide_up(p->window.in_channels, p->slices) * p->area, fl_divide_up(p->window.batch, p->groups));
    return p->groups * p->slices;
}

static felloe_status convolve(plan *p) {
    const int64_t parts = p->job->backward ? plan_backward(p) : plan_forward(p);
    const int64_t seats = fl_min(parts, fl_thread_count()), weights = p->filters * p->taps;
    const int64_t bytes = (seats * (p->room_values + p->seat_values) + (p->groups - 1) * weights) * (int)sizeof(float);
    if (bytes > PTRDIFF_MAX)
        return fl_fail(FELLOE_OUT_OF_MEMORY,
                       "cpu: this convolution needs %" PRId64 " bytes of scratch, which is too much for a 32-bit "
                       "process; use smaller filters, or fewer threads in FELLOE_NUM_THREADS",
                       bytes);
    felloe_buffer buffer;
    FL_TRY(fl_cpu_allocate((size_t)bytes, &buffer));
    /* The rooms come first, where they start on a cache line. */
    p->rooms = buffer;
    p->scratch = p->rooms + seats * p->room_values;
    p->partial_dw = p->scratch + seats * p->seat_values;
    fl_parallel(parts, 1, p->job->backward ? backward_part : forward_part, p);
    if (p->groups > 1) fl_parallel(weights, fl_grain(p->groups), sum_groups, p);
    fl_cpu_release(buffer, (size_t)bytes);
    return FELLOE_OK;
}

felloe_status FL_TIERED(conv2d)(const felloe_job *job) {
    plan p = begin_plan(job);
    p.gemm = fl_blas_begin(FL_TIERED(gemm));
    p.room_values = p.gemm == FL_TIERED(gemm) ? FL_GEMM_ROOM : 0;
    const felloe_status status = convolve(&p);
    fl_blas_end();
    return status;
}
