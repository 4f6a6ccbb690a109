/* convolve and pool, whose windows may be dilated and unevenly padded. */
#include <inttypes.h>
#include <math.h>

#include "core/call.h"
#include "core/registry.h"

/* `window` points at the stride of this axis. */
static felloe_status plan_axis(const fl_call *call, const char *side, const int64_t *window, bool ceil_mode,
                               felloe_slide *slide, felloe_spread *spread) {
    FL_TRY(fl_call_check_range(call, "kernel", slide->kernel, 1));
    FL_TRY(fl_call_check_range(call, "stride", slide->stride = window[0], 1));
    FL_TRY(fl_call_check_range(call, "dilation", spread->dilation = window[2], 1));
    FL_TRY(fl_call_check_range(call, "padding", slide->padding = window[4], 0));
    FL_TRY(fl_call_check_range(call, "padding", spread->padding_after = window[6], 0));
    const int64_t reach = (slide->kernel - 1) * spread->dilation + 1;
    const int64_t padded = slide->padding + slide->input + spread->padding_after;
    if (call->job.op == FELLOE_OP_POOL && (slide->padding >= reach || spread->padding_after >= reach))
        return fl_fail(FELLOE_INVALID_ARGUMENT, "pool: the padding must be less than the kernel's %s, %" PRId64, side,
                       reach);
    const int64_t room = padded - reach + (ceil_mode ? slide->stride - 1 : 0);
    if (room < 0)
        return fl_fail(FELLOE_INVALID_SHAPE,
                       "%s: the kernel's %s, %" PRId64 ", is over the padded input's, %" PRId64
                       "; use a larger input, a smaller kernel or more padding",
                       call->name, side, reach, padded);
    slide->output = room / slide->stride + 1;
    if (ceil_mode && (slide->output - 1) * slide->stride >= slide->padding + slide->input) slide->output--;
    return FELLOE_OK;
}

static felloe_status plan_window(fl_call *call, int64_t kernel_h, int64_t kernel_w, const int64_t *window,
                                 bool ceil_mode, fl_shape *result) {
    const fl_shape *x = &call->x->shape;
    FL_REQUIRE_IN(call->name, window, "window");
    if (x->rank != 4 || !x->dims[1] || !x->dims[2] || !x->dims[3])
        return fl_fail(FELLOE_INVALID_SHAPE, "%s: x has shape %s; it must be (N, C, H, W), and only N may be 0",
                       call->name, fl_shape_format(x).text);
    felloe_job *job = &call->job;
    job->window = (felloe_window){
        .batch = x->dims[0],
        .in_channels = x->dims[1],
        .out_channels = call->w ? call->w->shape.dims[0] : x->dims[1],
        .rows = {.input = x->dims[2], .kernel = kernel_h},
        .columns = {.input = x->dims[3], .kernel = kernel_w},
    };
    FL_TRY(plan_axis(call, "height", window, ceil_mode, &job->window.rows, &job->rows));
    FL_TRY(plan_axis(call, "width", window + 1, ceil_mode, &job->window.columns, &job->columns));
    const felloe_window *planned = &job->window;
    *result = (fl_shape){4, {planned->batch, planned->out_channels, planned->rows.output, planned->columns.output}};
    return FELLOE_OK;
}

static bool is_plain(felloe_slide slide, felloe_spread spread, int64_t most_padding) {
    return spread.dilation == 1 && spread.padding_after == slide.padding && slide.padding <= most_padding;
}

/* A plug-in that lacks the newer operation still gets the work that its older one can do. */
static void use_older(fl_call *call, felloe_op older) {
    const felloe_job *job = &call->job;
    const felloe_slide rows = job->window.rows, columns = job->window.columns;
    const bool is_pool = older != FELLOE_OP_CONV2D;
    if (!fl_device_runs(call->device, job->op) && is_plain(rows, job->rows, is_pool ? rows.kernel / 2 : INT64_MAX) &&
        is_plain(columns, job->columns, is_pool ? columns.kernel / 2 : INT64_MAX))
        call->job.op = older;
}

felloe_status felloe_convolve(felloe_device *device, const felloe_tensor *x, const felloe_tensor *w,
                              const felloe_tensor *bias, const felloe_tensor *addend, const int64_t *window,
                              int64_t groups, double low, double high, felloe_tensor **y) {
    fl_call *call =
        FL_FORWARD(FELLOE_OP_CONVOLVE, .device = device, .x = x, .w = w, .bias = bias, .addend = addend, .y = y);
    FL_TRY(fl_call_begin(call));
    FL_TRY(fl_call_check_range(call, "groups", call->job.groups = groups, 1));
    FL_TRY(fl_call_read_bounds(call, low, high));
    const fl_shape *filters = &w->shape;
    if (filters->rank != 4 || w->bytes == 0)
        return fl_fail(FELLOE_INVALID_SHAPE,
                       "convolve: w has shape %s; it must be (filters, C / groups, height, width), each at least 1",
                       fl_shape_format(filters).text);
    fl_shape shape;
    FL_TRY(plan_window(call, filters->dims[2], filters->dims[3], window, false, &shape));
    if (filters->dims[1] * groups != x->shape.dims[1] || filters->dims[0] % groups)
        return fl_fail(FELLOE_INVALID_SHAPE,
                       "convolve: x of shape %s and w of shape %s do not fit in %" PRId64
                       " group(s); w must have C / groups channels, and as many filters in each group",
                       fl_shape_format(&x->shape).text, fl_shape_format(filters).text, groups);
    if (bias && !fl_shape_equal(&bias->shape, &(fl_shape){1, {filters->dims[0]}}))
        return fl_fail(FELLOE_INVALID_SHAPE, "convolve: bias has shape %s; it must be (%" PRId64 ",)",
                       fl_shape_format(&bias->shape).text, filters->dims[0]);
    if (addend && !fl_shape_equal(&addend->shape, &shape))
        return fl_fail(FELLOE_INVALID_SHAPE, "convolve: addend has shape %s; it must have the result's, %s",
                       fl_shape_format(&addend->shape).text, fl_shape_format(&shape).text);
    if (!bias && !addend && groups == 1 && low == -INFINITY && high == INFINITY) use_older(call, FELLOE_OP_CONV2D);
    return fl_call_run(call, &shape);
}

felloe_status felloe_pool(felloe_device *device, const felloe_tensor *x, felloe_pooling kind, int64_t kernel_h,
                          int64_t kernel_w, const int64_t *window, int ceil_mode, felloe_tensor **y) {
    fl_call *call = FL_FORWARD(FELLOE_OP_POOL, .device = device, .x = x, .y = y);
    FL_TRY(fl_call_begin(call));
    if ((unsigned)kind > FELLOE_POOL_AVERAGE_WITH_PADDING)
        return fl_fail(FELLOE_INVALID_ARGUMENT, "pool: there is no kind %d", (int)kind);
    fl_shape shape;
    FL_TRY(plan_window(call, kernel_h, kernel_w, window, ceil_mode, &shape));
    call->job.pooling = kind;
    const bool is_padded = call->job.window.rows.padding || call->job.window.columns.padding;
    if (!ceil_mode && !(kind == FELLOE_POOL_AVERAGE && is_padded))
        use_older(call, kind == FELLOE_POOL_MAX ? FELLOE_OP_MAX_POOL2D : FELLOE_OP_AVG_POOL2D);
    return fl_call_run(call, &shape);
}
