/* Convolution for inference. A patch of results, some filters by some vectors of positions, stays in registers for its
 * whole sum, and the weights are read where they lie: at a batch of one, unfolding and packing would cost as much as
 * the products. */
#include "devices/cpu/memory.h"
#include "devices/cpu/phases.h"

#if defined(__AVX512F__) || defined(__aarch64__) || defined(__VSX__)
enum { ROWS = 6, VECTORS = 4 };
#elif defined(__x86_64__)
enum { ROWS = 4, VECTORS = 3 };
#elif defined(__ARM_NEON)
enum { ROWS = 4, VECTORS = 2 };
#else
enum { ROWS = 4, VECTORS = 1 };
#endif

enum {
    WIDTH = VECTORS * LANES,
    /* The inputs that all filters pass over before the next are read, to stay in a core's second cache. */
    SPAN_VALUES = 1 << 16,
    /* Small images are dealt together, up to this. */
    BATCH_VALUES = 1 << 18,
    /* Multiplications that are worth handing to another thread. */
    PIECE_WORK = 1 << 19,
};

typedef struct plan {
    const felloe_job *job;
    layout dealt;
    /* The channels, filters and taps are those of one group. */
    ptrdiff_t channels, filters, taps, plane_size, positions;
    /* A row of results. Where a phase has no columns to spare, a whole plane counts as one. */
    ptrdiff_t width, pitch, end;
    /* The vectors of positions are cut into chunks of at most a patch, and those into spans. */
    ptrdiff_t vectors, chunks, spans, blocks;
    ptrdiff_t *offsets;
    /* The kernel is 3 by 3, with no stride and no dilation. */
    bool is_plain_square;
    /* The images that are being convolved start with this one, which lies at `source`. */
    ptrdiff_t image;
    const float *source;
    float *scratch;
} plan;

/* What happens to a filter's sums on their way to y. */
typedef struct outlet {
    float *y;
    const float *addend;
    floats bias, low, high;
} outlet;

/* `plane` counts the filters of all images. */
INLINE outlet outlet_of(const plan *p, ptrdiff_t plane, ptrdiff_t filter) {
    const felloe_job *job = p->job;
    const float *addend = job->addend, *bias = job->bias;
    return (outlet){(float *)job->y + plane * p->positions, addend ? addend + plane * p->positions : NULL,
                    splat(bias ? bias[filter] : 0.0f), splat(job->low), splat(job->high)};
}

INLINE void finish(outlet to, ptrdiff_t at, int64_t lanes, floats sums) {
    sums += to.bias;
    if (to.addend) sums += load(to.addend + at, lanes);
    store(to.y + at, lanes, clip(sums, to.low, to.high));
}

/* The filters of a patch, and its positions, which are counted by the pitch. */
typedef struct patch {
    const float *x, *filters[ROWS];
    ptrdiff_t plane, filter, rows, begin, end;
} patch;

/* Positions past a row's width are dropped. */
static void finish_by_rows(const plan *p, const patch *at, float sums[ROWS][WIDTH]) {
    const ptrdiff_t pitch = p->pitch, width = p->width, begin = at->begin, end = at->end, first_row = begin / pitch;
    for (ptrdiff_t r = 0; r < at->rows; r++) {
        const outlet to = outlet_of(p, at->plane + r, at->filter + r);
        for (ptrdiff_t start = first_row * pitch, line = first_row * width; start < end; start += pitch, line += width)
            EACH_VECTOR(fl_max(start, begin), fl_min(start + width, end),
                        finish(to, line + i - start, lanes, load(sums[r] + (i - begin), lanes)));
    }
}

INLINE void convolve_patch(int rows, int vectors, const plan *p, const patch *at) {
    const float *x = at->x + at->begin, *w[ROWS];
    floats sums[ROWS][VECTORS] = {0};
    UNROLLED for (int r = 0; r < rows; r++) w[r] = at->filters[r];
    _Pragma("GCC unroll 1") for (ptrdiff_t k = 0, taps = p->taps; k < taps; k++) {
        const float *under = x + p->offsets[k];
        floats values[VECTORS];
        /* The next block's weights, whose short rows a processor does not foresee. */
        __builtin_prefetch((const void *)((uintptr_t)w[0] + (size_t)(taps + k) * ROWS * sizeof(float)), 0, 2);
        UNROLLED for (int v = 0; v < vectors; v++) memcpy(&values[v], under + v * LANES, sizeof(floats));
        UNROLLED for (int r = 0; r < rows; r++)
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = add_product(sums[r][v], values[v], w[r][k]);
    }
    const ptrdiff_t begin = at->begin, last = at->end - begin - (vectors - 1) * LANES;
    /* Straight from the registers, where that is not much code: a part of a vector is, but for AVX-512. */
    if (p->pitch == p->width && at->rows == rows && (LANES == 16 || last == LANES)) {
        UNROLLED for (int r = 0; r < rows; r++) {
            const outlet to = outlet_of(p, at->plane + r, at->filter + r);
            UNROLLED for (int v = 0; v < vectors; v++)
                finish(to, begin + v * LANES, LANES == 16 && v == vectors - 1 ? last : LANES, sums[r][v]);
        }
        return;
    }
    _Alignas(floats) float spilled[ROWS][WIDTH];
    UNROLLED for (int r = 0; r < rows; r++)
        UNROLLED for (int v = 0; v < vectors; v++) store(spilled[r] + v * LANES, LANES, sums[r][v]);
    finish_by_rows(p, at, spilled);
}

/* A function of its own, so that the loops around it take none of its registers. */
__attribute__((noinline)) static void convolve_any_patch(ptrdiff_t vectors, const plan *p, const patch *at) {
#define SIZED(count)                                      \
    if (count <= VECTORS && vectors == count)             \
        at->rows > 4   ? convolve_patch(ROWS, count, p, at) \
        : at->rows > 2 ? convolve_patch(4, count, p, at)  \
                       : convolve_patch(2, count, p, at);
    SIZED(1) SIZED(2) SIZED(3) SIZED(4)
}

static ptrdiff_t cut(ptrdiff_t count, ptrdiff_t parts, ptrdiff_t part) {
    return (ptrdiff_t)((int64_t)count * part / parts);
}

/* An item is a block of filters over one span of one group of one image. */
static void convolve_blocks(const void *context, int64_t begin, int64_t end, int seat) {
    const plan *p = context;
    const ptrdiff_t groups = (ptrdiff_t)p->job->groups;
    (void)seat;
    for (ptrdiff_t item = (ptrdiff_t)begin; item < end; item++) {
        /* Where the result is the larger, threads share it out by filters, as a next layer by channel will. */
        const bool by_filters = p->filters > p->taps;
        const ptrdiff_t first = (by_filters ? item / p->spans % p->blocks : item % p->blocks) * ROWS;
        const ptrdiff_t span = by_filters ? item % p->spans : item / p->blocks % p->spans;
        const ptrdiff_t group = item / p->blocks / p->spans;
        patch at = {
            .x = p->source + group * p->channels * p->dealt.channel_size,
            .plane = (p->image * groups + group) * p->filters + first,
            .filter = group % groups * p->filters + first,
            .rows = (ptrdiff_t)fl_min(ROWS, p->filters - first),
        };
        for (ptrdiff_t r = 0; r < ROWS; r++)
            at.filters[r] = (const float *)p->job->w + (at.filter + fl_min(r, at.rows - 1)) * p->taps;
        ptrdiff_t chunk = cut(p->chunks, p->spans, span), from = cut(p->vectors, p->chunks, chunk);
        for (const ptrdiff_t last = cut(p->chunks, p->spans, span + 1); chunk < last; chunk++) {
            const ptrdiff_t to = cut(p->vectors, p->chunks, chunk + 1);
            at.begin = from * LANES;
            at.end = (ptrdiff_t)fl_min(to * LANES, p->end);
            convolve_any_patch(to - from, p, &at);
            from = to;
        }
    }
}

static const float *plane_of(const plan *p, int64_t channel) {
    return (const float *)p->job->x + (p->image * p->job->window.in_channels + channel) * p->plane_size;
}

static void deal_channels(const void *context, int64_t begin, int64_t end, int seat) {
    const plan *p = context;
    (void)seat;
    for (int64_t channel = begin; channel < end; channel++) {
        float *to = p->scratch + channel * p->dealt.channel_size;
        memset(to, 0, (size_t)p->dealt.channel_size * sizeof *to);
        deal_channel(&p->dealt, plane_of(p, channel), to);
    }
}

INLINE floats sum_taps(ptrdiff_t taps, const float *x, const ptrdiff_t *offsets, const float *w) {
    floats sum = {0};
    _Pragma("GCC unroll 9") for (ptrdiff_t k = 0; k < taps; k++)
        sum = add_product(sum, load(x + offsets[k], LANES), w[k]);
    return sum;
}

INLINE void filter_plane(ptrdiff_t taps, const plan *p, const float *x, const ptrdiff_t *offsets, const float *w,
                         outlet to) {
    const ptrdiff_t width = p->width, pitch = p->pitch, positions = p->positions;
    ptrdiff_t line = 0;
    /* Two rows at once share most of their loads. */
    if (taps == 9 && p->is_plain_square)
        for (; line + 2 * width <= positions; line += 2 * width, x += 2 * pitch)
            EACH_VECTOR(0, width, {
                floats upper = {0}, lower = {0};
                UNROLLED for (int row = 0; row < 4; row++)
                    UNROLLED for (int column = 0; column < 3; column++) {
                        const floats values = load(x + i + row * pitch + column, LANES);
                        if (row < 3) upper = add_product(upper, values, w[3 * row + column]);
                        if (row > 0) lower = add_product(lower, values, w[3 * row + column - 3]);
                    }
                finish(to, line + i, lanes, upper);
                finish(to, line + width + i, lanes, lower);
            });
    for (; line < positions; line += width, x += pitch)
        EACH_VECTOR(0, width, finish(to, line + i, lanes, sum_taps(taps, x + i, offsets, w)));
}

/* Each filter reads one channel, which is dealt into the seat's own memory. A small one is dealt a channel ahead,
 * as a processor is slow to load what it has only just stored at other offsets. */
static void convolve_channels(const void *context, int64_t begin, int64_t end, int seat) {
    enum { USUAL = 9, SMALL_CHANNEL = 2048 };
    const plan *p = context;
    const ptrdiff_t size = p->dealt.channel_size + LANES;
    float *two = p->scratch + 2 * seat * size;
    ptrdiff_t group = (ptrdiff_t)(begin % p->job->groups);
    const ptrdiff_t lead = size < SMALL_CHANNEL;
    for (ptrdiff_t channel = (ptrdiff_t)begin - lead; channel < end; channel++) {
        if (channel + lead < end)
            deal_channel(&p->dealt, plane_of(p, channel + lead), two + ((channel + lead) & lead) * size);
        if (channel < begin) continue;
        const float *x = two + (channel & lead) * size;
        for (ptrdiff_t f = 0; f < p->filters; f++) {
            const ptrdiff_t filter = group * p->filters + f;
            const float *w = (const float *)p->job->w + filter * p->taps;
            const outlet to = outlet_of(p, channel * p->filters + f, filter);
            if (p->taps == USUAL) {
                /* Copies, which no store to y can alias, stay in registers. */
                float own[USUAL];
                ptrdiff_t offsets[USUAL];
                UNROLLED for (int k = 0; k < USUAL; k++) own[k] = w[k], offsets[k] = p->offsets[k];
                filter_plane(USUAL, p, x, offsets, own, to);
            } else {
                filter_plane(p->taps, p, x, p->offsets, w, to);
            }
        }
        if (++group == p->job->groups) group = 0;
    }
}

static bool is_plain_three(const dealt_axis *axis) {
    return axis->slide.kernel == 3 && axis->slide.stride == 1 && axis->dilation == 1;
}

static void plan_layout(plan *p) {
    const felloe_window *window = &p->job->window;
    layout *dealt = &p->dealt;
    dealt->pitch = (ptrdiff_t)dealt->columns.length;
    dealt->phase_size = (ptrdiff_t)(dealt->rows.length * dealt->pitch);
    dealt->channel_size =
        (ptrdiff_t)fl_divide_up(dealt->rows.phases * dealt->columns.phases * dealt->phase_size, LANES) * LANES;
    p->is_plain_square = is_plain_three(&dealt->rows) && is_plain_three(&dealt->columns);
    const bool is_flat = dealt->pitch == window->columns.output;
    p->width = is_flat ? p->positions : (ptrdiff_t)window->columns.output;
    p->pitch = is_flat ? p->positions : dealt->pitch;
    p->end = (ptrdiff_t)((window->rows.output - 1) * dealt->pitch + window->columns.output);
    p->vectors = (ptrdiff_t)fl_divide_up(p->end, LANES);
    p->chunks = (ptrdiff_t)fl_divide_up(p->vectors, VECTORS);
    p->spans = (ptrdiff_t)fl_min(fl_divide_up((int64_t)p->channels * dealt->channel_size, SPAN_VALUES), p->chunks);
    p->blocks = (ptrdiff_t)fl_divide_up(p->filters, ROWS);
}

static void fill_tables(plan *p, void *room) {
    layout *dealt = &p->dealt;
    p->offsets = room;
    dealt->runs = (run *)(p->offsets + p->taps);
    run *next = dealt->runs;
    for (int64_t phase = 0; phase < dealt->rows.phases; phase++) *next++ = run_of(&dealt->rows, phase);
    for (int64_t phase = 0; phase < dealt->columns.phases; phase++) *next++ = run_of(&dealt->columns, phase);
    ptrdiff_t area = 0;
    for (int64_t row = 0; row < dealt->rows.slide.kernel; row++)
        for (int64_t column = 0; column < dealt->columns.slide.kernel; column++)
            p->offsets[area++] = tap_offset(dealt, row, column);
    for (ptrdiff_t k = area; k < p->taps; k++) p->offsets[k] = p->offsets[k - area] + dealt->channel_size;
}

static void convolve_images(plan *p, int64_t images, bool is_dealt) {
    const int64_t channels = images * p->job->window.in_channels;
    p->source = is_dealt ? p->scratch : plane_of(p, 0);
    if (is_dealt) {
        fl_parallel(channels, fl_grain(4 * (int64_t)p->dealt.channel_size), deal_channels, p);
        store(p->scratch + channels * p->dealt.channel_size, LANES, splat(0.0f));
    }
    const int64_t work = fl_min((int64_t)p->taps * (p->end / p->spans), PIECE_WORK) * ROWS;
    fl_parallel(images * p->job->groups * p->spans * p->blocks, fl_divide_up(PIECE_WORK, work), convolve_blocks, p);
}

static bool is_identity(const dealt_axis *axis) {
    return axis->slide.kernel == 1 && axis->slide.stride == 1 && axis->slide.input == axis->slide.output;
}

felloe_status FL_TIERED(convolve)(const felloe_job *job) {
    const felloe_window *window = &job->window;
    plan p = {
        .job = job,
        .dealt = {.rows = deal_axis(window->rows, job->rows), .columns = deal_axis(window->columns, job->columns)},
        .channels = (ptrdiff_t)(window->in_channels / job->groups),
        .filters = (ptrdiff_t)(window->out_channels / job->groups),
        .taps = (ptrdiff_t)(window->in_channels / job->groups * window->rows.kernel * window->columns.kernel),
        .plane_size = (ptrdiff_t)(window->rows.input * window->columns.input),
        .positions = (ptrdiff_t)(window->rows.output * window->columns.output),
    };
    const dealt_axis *rows = &p.dealt.rows, *columns = &p.dealt.columns;
    const bool by_channel = p.channels == 1 && p.filters < 4;
    const int64_t at_once =
        by_channel ? 2 * fl_min(fl_thread_count(), window->batch * job->groups) : window->in_channels;
    const double most = (double)(rows->phases * rows->length) * (double)(columns->phases * columns->length) + 2 * LANES;
    /* A quarter of what can be addressed, and in 64 bits a tensor's limit. */
    if (most * (double)at_once + p.taps > (double)fl_min(PTRDIFF_MAX / 8, FELLOE_MAX_ELEMENTS))
        return fl_fail(FELLOE_OUT_OF_MEMORY, "cpu: one padded image is too large to convolve; work in smaller pieces");
    plan_layout(&p);

    const int64_t image_size = at_once * p.dealt.channel_size;
    /* A vector may reach past a channel's end, but never past a tensor's. */
    const bool is_dealt = !is_identity(rows) || !is_identity(columns) || p.plane_size % LANES;
    const int64_t images = is_dealt ? fl_min(fl_divide_up(BATCH_VALUES, image_size), window->batch) : window->batch;
    const int64_t values = by_channel ? image_size + at_once * LANES : is_dealt ? images * image_size + LANES : 0;
    const size_t bytes = sizeof(floats) + (size_t)values * sizeof(float) + (size_t)p.taps * sizeof *p.offsets +
                         (size_t)(rows->phases + columns->phases) * sizeof(run);
    felloe_buffer buffer;
    FL_TRY(fl_cpu_allocate(bytes, &buffer));
    p.scratch = (float *)((char *)buffer + -(uintptr_t)buffer % sizeof(floats));
    fill_tables(&p, p.scratch + values);
    if (by_channel) {
        memset(p.scratch, 0, (size_t)values * sizeof(float));
        fl_parallel(window->batch * job->groups, fl_grain(4 * (int64_t)p.dealt.channel_size), convolve_channels, &p);
    } else {
        for (; p.image < window->batch; p.image += (ptrdiff_t)images)
            convolve_images(&p, fl_min(images, window->batch - p.image), is_dealt);
    }
    fl_cpu_release(buffer, bytes);
    return FELLOE_OK;
}
