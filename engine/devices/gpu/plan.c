#include "devices/gpu/plan.h"

#include "devices/gpu/support.h"

#define NAME(name) "fl_" #name,
const char *const fl_kernel_names[FL_KERNEL_COUNT] = {FL_KERNELS(NAME)};

enum {
    /* Fills any GPU, and is within every grid limit. Kernels loop over what is left. */
    MAX_GROUPS = 4096,
    /* From this length a group shares a lane of softmax, unless there are enough lanes side by side to fill a GPU. */
    LONG_AXIS = 128,
    MANY_LANES = 16384,
    /* dw is small and its sums are long, so they are cut into slices until there are about this many tiles. */
    WANTED_TILES = 512,
    MIN_SLICE_DEPTH = 128,
    FEW_FILTERS = 8,
};

_Static_assert(FL_MAX_RANK == FELLOE_MAX_RANK, "the kernels have room for every axis");

typedef struct plan {
    const felloe_driver *driver;
    const felloe_job *job;
    fl_launcher *launcher;
    fl_arguments arguments;
    /* What a first kernel leaves for a second. */
    felloe_buffer scratch;
    size_t scratch_bytes;
} plan;

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

static felloe_status launch(plan *self, fl_kernel kernel, int64_t groups, felloe_buffer other, felloe_buffer out) {
    const felloe_buffer second = self->job->backward ? self->job->dy : self->job->addend;
    fl_launch launch = {
        kernel, (unsigned)smaller(groups, MAX_GROUPS), {self->job->x, second, other, out}, self->arguments};
    return self->launcher(self->driver, &launch);
}

/* One thread for each of count items. */
static felloe_status map(plan *self, fl_kernel kernel, int64_t count, felloe_buffer out) {
    self->arguments.count = (unsigned)count;
    return launch(self, kernel, divide_up(count, FL_GROUP), self->scratch, out);
}

/* One thread for each value of y. */
static felloe_status fill_y(plan *self, fl_kernel kernel, felloe_buffer other) {
    self->arguments.count = (unsigned)self->job->count;
    self->arguments.low = self->job->low;
    self->arguments.high = self->job->high;
    return launch(self, kernel, divide_up(self->job->count, FL_GROUP), other, self->job->y);
}

static felloe_status map_either(plan *self, fl_kernel forward, fl_kernel backward, int64_t count) {
    return self->job->backward ? map(self, backward, count, self->job->dx) : map(self, forward, count, self->job->y);
}

static felloe_status take_scratch(plan *self, int64_t count) {
    felloe_buffer buffer;
    self->scratch_bytes = (size_t)count * sizeof(float);
    FL_TRY(self->driver->allocate(self->driver, self->scratch_bytes, &buffer));
    self->scratch = buffer;
    return FELLOE_OK;
}

static felloe_status map_to_scratch(plan *self, fl_kernel kernel, int64_t count) {
    FL_TRY(take_scratch(self, count));
    self->arguments.count = (unsigned)count;
    return launch(self, kernel, divide_up(count, FL_GROUP), NULL, self->scratch);
}

static felloe_status softmax(plan *self) {
    const felloe_job *job = self->job;
    const int64_t lanes = job->axis.outer * job->axis.inner;
    self->arguments = (fl_arguments){
        .count = (unsigned)lanes, .length = (unsigned)job->axis.length, .inner = (unsigned)job->axis.inner};
    if (job->axis.length < LONG_AXIS || (job->axis.inner >= FL_SIDE && lanes >= MANY_LANES))
        return map_either(self, FL_KERNEL_softmax, FL_KERNEL_softmax_backward, lanes);
    return job->backward ? launch(self, FL_KERNEL_long_softmax_backward, lanes, NULL, job->dx)
                         : launch(self, FL_KERNEL_long_softmax, lanes, NULL, job->y);
}

static felloe_status lrn(plan *self) {
    const felloe_lrn_window *window = &self->job->lrn;
    const int64_t count = window->channels.outer * window->channels.length * window->channels.inner;
    self->arguments = (fl_arguments){
        .length = (unsigned)window->channels.length,
        .inner = (unsigned)window->channels.inner,
        .before = (unsigned)window->before,
        .after = (unsigned)window->after,
        .scale = window->scale,
        .beta = window->beta,
        .k = window->k,
    };
    if (self->job->backward) FL_TRY(map_to_scratch(self, FL_KERNEL_lrn_shares, count));
    return map_either(self, FL_KERNEL_lrn, FL_KERNEL_lrn_backward, count);
}

static fl_slide narrow(felloe_slide slide, felloe_spread spread) {
    return (fl_slide){(unsigned)slide.input, (unsigned)slide.output, (unsigned)slide.kernel, (unsigned)slide.stride,
                      (unsigned)slide.padding, spread.dilation ? (unsigned)spread.dilation : 1,
                      (unsigned)spread.padding_after};
}

static fl_arguments window_arguments(const felloe_job *job) {
    const felloe_window *window = &job->window;
    return (fl_arguments){
        .rows = narrow(window->rows, job->rows),
        .columns = narrow(window->columns, job->columns),
        .groups = 1,
        .in_channels = (unsigned)window->in_channels,
        .out_channels = (unsigned)window->out_channels,
    };
}

static felloe_status pool2d(plan *self, fl_kernel forward, fl_kernel backward) {
    const felloe_job *job = self->job;
    const felloe_window *window = &job->window;
    const int64_t planes = window->batch * window->in_channels;
    const int64_t outputs = planes * window->rows.output * window->columns.output;
    self->arguments = window_arguments(job);
    if (!job->backward) return map(self, forward, outputs, job->y);
    if (job->op == FELLOE_OP_MAX_POOL2D) FL_TRY(map_to_scratch(self, FL_KERNEL_max_pool2d_winners, outputs));
    return map(self, backward, planes * window->rows.input * window->columns.input, job->dx);
}

static int64_t count_tiles(int64_t height, int64_t width) {
    return divide_up(height, FL_TILE) * divide_up(width, FL_TILE);
}

static felloe_status multiply(plan *self, fl_kernel kernel, int64_t height, int64_t width, int64_t depth,
                              int64_t slices, felloe_buffer out) {
    self->arguments.height = (unsigned)height;
    self->arguments.width = (unsigned)width;
    self->arguments.depth = (unsigned)depth;
    self->arguments.slices = (unsigned)slices;
    self->arguments.slice_depth = (unsigned)(kernel == FL_KERNEL_conv2d ? depth : divide_up(depth, slices));
    return launch(self, kernel, slices * count_tiles(height, width), self->job->w, out);
}

static felloe_status conv2d(plan *self) {
    const felloe_job *job = self->job;
    const felloe_window *window = &job->window;
    const int64_t filters = window->out_channels, channels = window->in_channels;
    const int64_t taps = window->rows.kernel * window->columns.kernel, weights = channels * taps;
    const int64_t inputs = window->batch * window->rows.input * window->columns.input;
    const int64_t outputs = window->batch * window->rows.output * window->columns.output;
    self->arguments = window_arguments(job);
    if (!job->backward) return multiply(self, FL_KERNEL_conv2d, filters, outputs, weights, 1, job->y);

    FL_TRY(multiply(self, FL_KERNEL_conv2d_dx, channels, inputs, filters * taps, 1, job->dx));
    const int64_t slices = smaller(WANTED_TILES / count_tiles(filters, weights), outputs / MIN_SLICE_DEPTH);
    if (slices <= 1) return multiply(self, FL_KERNEL_conv2d_dw, filters, weights, outputs, 1, job->dw);
    FL_TRY(take_scratch(self, slices * filters * weights));
    FL_TRY(multiply(self, FL_KERNEL_conv2d_dw, filters, weights, outputs, slices, self->scratch));
    return map(self, FL_KERNEL_sum_slices, filters * weights, job->dw);
}

static felloe_status convolve(plan *self) {
    const felloe_job *job = self->job;
    const felloe_window *window = &job->window;
    const int64_t filters = window->out_channels / job->groups;
    const int64_t weights = window->in_channels / job->groups * window->rows.kernel * window->columns.kernel;
    self->arguments = window_arguments(job);
    self->arguments.groups = (unsigned)job->groups;
    self->arguments.height = (unsigned)filters;
    self->arguments.depth = (unsigned)weights;
    self->arguments.has_bias = job->bias != NULL;
    self->arguments.has_addend = job->addend != NULL;
    FL_TRY(filters < FEW_FILTERS ? fill_y(self, FL_KERNEL_narrow_conv2d, job->w)
                                 : multiply(self, FL_KERNEL_conv2d, filters, job->count / window->out_channels,
                                            weights, job->groups, job->y));
    return fill_y(self, FL_KERNEL_finish_conv2d, job->bias);
}

static felloe_status pool(plan *self) {
    self->arguments = window_arguments(self->job);
    self->arguments.mode = self->job->pooling;
    return fill_y(self, FL_KERNEL_pool, NULL);
}

static felloe_status along_axis(plan *self) {
    const felloe_job *job = self->job;
    self->arguments = (fl_arguments){.length = (unsigned)job->axis.length, .inner = (unsigned)job->axis.inner};
    if (job->op == FELLOE_OP_MEAN) return fill_y(self, FL_KERNEL_mean, NULL);
    self->arguments.before = (unsigned)job->offset;
    self->arguments.after = (unsigned)(job->length - job->offset - job->axis.length);
    return map(self, FL_KERNEL_place, job->axis.outer * job->axis.length * job->axis.inner, job->y);
}

static felloe_status walk(plan *self, fl_kernel kernel, unsigned mode) {
    const felloe_job *job = self->job;
    self->arguments.mode = mode;
    self->arguments.filler = job->filler;
    self->arguments.rank = (unsigned)job->rank;
    for (size_t i = 0; i < job->rank; i++) {
        const felloe_walk *axis = &job->walks[job->rank - 1 - i];
        self->arguments.walks[i] = (fl_walk){(unsigned)axis->size,     (unsigned)axis->extent, (unsigned)axis->x_stride,
                                             (unsigned)axis->w_stride, (int)axis->start,       (int)axis->step};
    }
    return fill_y(self, kernel, job->w);
}

static felloe_status matmul(plan *self) {
    const felloe_product product = self->job->product;
    self->arguments = (fl_arguments){
        .height = (unsigned)product.rows,
        .width = (unsigned)product.columns,
        .depth = (unsigned)product.depth,
        .row_step = (unsigned)(product.transpose_x ? 1 : product.depth),
        .x_step = (unsigned)(product.transpose_x ? product.rows : 1),
        .column_step = (unsigned)(product.transpose_w ? product.depth : 1),
        .w_step = (unsigned)(product.transpose_w ? 1 : product.columns),
    };
    return walk(self, FL_KERNEL_matmul, 0);
}

static felloe_status run(plan *self) {
    const int64_t count = self->job->count;
    switch (self->job->op) {
    case FELLOE_OP_CONVOLVE: return convolve(self);
    case FELLOE_OP_POOL: return pool(self);
    case FELLOE_OP_MATMUL: return matmul(self);
    case FELLOE_OP_ADD:
    case FELLOE_OP_SUBTRACT:
    case FELLOE_OP_MULTIPLY:
    case FELLOE_OP_DIVIDE: return walk(self, FL_KERNEL_arithmetic, self->job->op - FELLOE_OP_ADD);
    case FELLOE_OP_CLIP: return fill_y(self, FL_KERNEL_clip, NULL);
    case FELLOE_OP_SQRT: return fill_y(self, FL_KERNEL_sqrt, NULL);
    case FELLOE_OP_MEAN:
    case FELLOE_OP_PLACE: return along_axis(self);
    case FELLOE_OP_REARRANGE: return walk(self, FL_KERNEL_rearrange, self->job->padding);
    case FELLOE_OP_SIGMOID: return map_either(self, FL_KERNEL_sigmoid, FL_KERNEL_sigmoid_backward, count);
    case FELLOE_OP_RELU: return map_either(self, FL_KERNEL_relu, FL_KERNEL_relu_backward, count);
    case FELLOE_OP_TANH: return map_either(self, FL_KERNEL_tanh, FL_KERNEL_tanh_backward, count);
    case FELLOE_OP_SOFTMAX: return softmax(self);
    case FELLOE_OP_LRN: return lrn(self);
    case FELLOE_OP_CONV2D: return conv2d(self);
    case FELLOE_OP_MAX_POOL2D: return pool2d(self, FL_KERNEL_max_pool2d, FL_KERNEL_max_pool2d_backward);
    case FELLOE_OP_AVG_POOL2D: return pool2d(self, FL_KERNEL_avg_pool2d, FL_KERNEL_avg_pool2d_backward);
    }
    return fl_gpu_fail(FELLOE_INVALID_ARGUMENT, "%s does not know operation %d", self->driver->name, self->job->op);
}

felloe_status fl_gpu_run(const felloe_driver *driver, const felloe_job *job, fl_launcher *launcher) {
    plan self = {.driver = driver, .job = job, .launcher = launcher};
    const felloe_status status = run(&self);
    if (self.scratch) driver->release(driver, self.scratch, self.scratch_bytes);
    return status;
}
