/* An image unfolds into a matrix with a row for each weight of a filter (a tap) and a column for each output
 * position. */
#ifndef FELLOE_DEVICES_CPU_UNFOLD_H
#define FELLOE_DEVICES_CPU_UNFOLD_H

#include "devices/cpu/kernels.h"

/* `width` positions from `first`, of each of `images` images from `image`, for `channels` channels from
 * `channel`. In its matrix the images lie side by side. */
typedef struct fl_tile {
    int64_t image, images, first, width, channel, channels;
} fl_tile;

void FL_TIERED(unfold)(const felloe_window *window, fl_tile tile, const float *x, float *matrix);

/* The reverse: adds each value of the matrix to the place in dx that it would be unfolded from. */
void FL_TIERED(fold)(const felloe_window *window, fl_tile tile, const float *matrix, float *dx);

#endif
