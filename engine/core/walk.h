/* Describing, axis by axis, where each value of a result comes from. */
#ifndef FELLOE_CORE_WALK_H
#define FELLOE_CORE_WALK_H

#include "core/call.h"

/* Gives the job a walk for each axis of x, which reads it as it is. */
void fl_walk_plainly(fl_call *call);

/* Gives the job the walks of two shapes that broadcast, with items of these many values. False if they do not. */
bool fl_walk_broadcasting(fl_call *call, const fl_shape *x, int64_t x_item, const fl_shape *w, int64_t w_item);

/* The shape that the job's walks make. */
fl_shape fl_walk_shape(const fl_call *call);

/* Merges the walks that continue each other, and runs the job. */
felloe_status fl_walk_run(fl_call *call, const fl_shape *y_shape);

#endif
