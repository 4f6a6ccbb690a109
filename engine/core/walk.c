#include "core/walk.h"

/* Counted from the last, and 1 before the first. */
static int64_t size_from_end(const fl_shape *shape, size_t back) {
    return back < shape->rank ? shape->dims[shape->rank - 1 - back] : 1;
}

bool fl_walk_broadcasting(fl_call *call, const fl_shape *x, int64_t x_item, const fl_shape *w, int64_t w_item) {
    felloe_job *job = &call->job;
    job->rank = x->rank > w->rank ? x->rank : w->rank;
    for (size_t back = 0; back < job->rank; back++) {
        const int64_t in_x = size_from_end(x, back), in_w = size_from_end(w, back), size = in_x == 1 ? in_w : in_x;
        if (in_w != 1 && in_w != size) return false;
        job->walks[job->rank - 1 - back] =
            (felloe_walk){size, 0, 1, size, .x_stride = in_x == 1 ? 0 : x_item, .w_stride = in_w == 1 ? 0 : w_item};
        x_item *= in_x;
        w_item *= in_w;
    }
    return true;
}

void fl_walk_plainly(fl_call *call) { fl_walk_broadcasting(call, &call->x->shape, 1, &(fl_shape){0}, 0); }

fl_shape fl_walk_shape(const fl_call *call) {
    fl_shape shape = {.rank = call->job.rank};
    for (size_t i = 0; i < shape.rank; i++) shape.dims[i] = call->job.walks[i].size;
    return shape;
}

static bool is_whole(const felloe_walk *walk) { return !walk->start && walk->step == 1 && walk->size == walk->extent; }

static bool continues(const felloe_walk *outer, const felloe_walk *inner) {
    return is_whole(outer) && is_whole(inner) && outer->x_stride == inner->size * inner->x_stride &&
           outer->w_stride == inner->size * inner->w_stride;
}

felloe_status fl_walk_run(fl_call *call, const fl_shape *y_shape) {
    FL_TRY(fl_shape_check(call->name, y_shape));
    felloe_walk *walks = call->job.walks;
    size_t kept = 0;
    for (size_t i = 0; i < call->job.rank; i++) {
        felloe_walk walk = walks[i];
        if (walk.size == 1 && is_whole(&walk)) continue;
        if (kept && continues(&walks[kept - 1], &walk)) walk.extent = walk.size *= walks[--kept].size;
        walks[kept++] = walk;
    }
    if (!kept) walks[kept++] = (felloe_walk){.size = 1, .step = 1, .extent = 1};
    call->job.rank = kept;
    return fl_call_run(call, y_shape);
}
