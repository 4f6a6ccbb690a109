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
};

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
    fl_launch launch = {
        kernel, (unsigned)smaller(groups, MAX_GROUPS), {self->job->x, self->job->dy, other, out}, self->arguments};
    return self->launcher(self->driver, &launch);
}

/* One thread for each of count items. */
static felloe_status map(plan *self, fl_kernel kernel, int64_t count, felloe_buffer out) {
    self->arguments.count = (unsigned)count;
    return launch(self, kernel, divide_up(count, FL_GROUP), self->scratch, out);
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

static fl_slide narrow(felloe_slide slide) {
    return (fl_slide){(unsigned)slide.input, (unsigned)slide.output, (unsigned)slide.kernel, (unsigned)slide.stride,
                      (unsigned)slide.padding};
}

static fl_arguments window_arguments(const felloe_window *window) {
    return (fl_arguments){
        .rows = narrow(window->rows),
        .columns = narrow(window->columns),
        .in_channels = (unsigned)window->in_channels,
        .out_channels = (unsigned)window->out_channels,
    };
}

static felloe_status pool2d(plan *self, fl_kernel forward, fl_kernel backward) {
    const felloe_job *job = self->job;
    const felloe_window *window = &job->window;
    const int64_t planes = window->batch * window->in_channels;
    const int64_t outputs = planes * window->rows.output * window->columns.output;
    self->arguments = window_arguments(window);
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
    self->arguments.slice_depth = (unsigned)divide_up(depth, slices);
    return launch(self, kernel, slices * count_tiles(height, width), self->job->w, out);
}

static felloe_status conv2d(plan *self) {
    const felloe_job *job = self->job;
    const felloe_window *window = &job->window;
    const int64_t filters = window->out_channels, channels = window->in_channels;
    const int64_t taps = window->rows.kernel * window->columns.kernel, weights = channels * taps;
    const int64_t inputs = window->batch * window->rows.input * window->columns.input;
    const int64_t outputs = window->batch * window->rows.output * window->columns.output;
    self->arguments = window_arguments(window);
    if (!job->backward) return multiply(self, FL_KERNEL_conv2d, filters, outputs, weights, 1, job->y);

    FL_TRY(multiply(self, FL_KERNEL_conv2d_dx, channels, inputs, filters * taps, 1, job->dx));
    const int64_t slices = smaller(WANTED_TILES / count_tiles(filters, weights), outputs / MIN_SLICE_DEPTH);
    if (slices <= 1) return multiply(self, FL_KERNEL_conv2d_dw, filters, weights, outputs, 1, job->dw);
    FL_TRY(take_scratch(self, slices * filters * weights));
    FL_TRY(multiply(self, FL_KERNEL_conv2d_dw, filters, weights, outputs, slices, self->scratch));
    return map(self, FL_KERNEL_sum_slices, filters * weights, job->dw);
}

static felloe_status run(plan *self) {
    const int64_t count = self->job->count;
    switch (self->job->op) {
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
