/* Following a job's walks, from a place in the result to the operands. */
#ifndef FELLOE_DEVICES_CPU_WALKS_H
#define FELLOE_DEVICES_CPU_WALKS_H

#include "devices/cpu/kernels.h"

typedef struct offsets {
    /* x is negative where the result is padding's constant. */
    int64_t x, w;
} offsets;

/* The position that is read for position `index` of the result, or -1 for the constant. */
static inline int64_t position_of(const felloe_job *job, const felloe_walk *walk, int64_t index) {
    const int64_t position = walk->start + index * walk->step, extent = walk->extent;
    if (position >= 0 && position < extent) return position;
    if (job->padding == FELLOE_PAD_CONSTANT) return -1;
    if (job->padding == FELLOE_PAD_EDGE || extent == 1) return position < 0 ? 0 : extent - 1;
    const int64_t period = job->padding == FELLOE_PAD_WRAP ? extent : 2 * extent - 2;
    const int64_t turned = (position % period + period) % period;
    return turned < extent ? turned : period - turned;
}

/* For the item at this index of the first `rank` walks. */
static inline offsets locate(const felloe_job *job, size_t rank, int64_t index) {
    offsets found = {0, 0};
    for (size_t axis = rank; axis-- > 0; index /= job->walks[axis].size) {
        const felloe_walk *walk = &job->walks[axis];
        const int64_t position = position_of(job, walk, index % walk->size);
        if (position < 0) return (offsets){-1, 0};
        found.x += position * walk->x_stride;
        found.w += position * walk->w_stride;
    }
    return found;
}

#endif
