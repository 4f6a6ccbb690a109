/* What the host and the kernels agree on. This file is C, OpenCL C and CUDA C++ at once. */
#ifndef FL_ARGUMENTS_H
#define FL_ARGUMENTS_H

/* A power of two. OpenCL compiles a kernel with a smaller one where the device asks for that. */
#ifndef FL_SIDE
#define FL_SIDE 16
#endif
/* The threads of a work-group. */
#define FL_GROUP (FL_SIDE * FL_SIDE)
/* A group convolves a square of FL_TILE results, in which each thread has a square of FL_BLOCK. */
#define FL_BLOCK 4
#define FL_TILE (FL_SIDE * FL_BLOCK)

/* Every size is below 2^31, so the sum of two never wraps. */
typedef struct {
    unsigned input, output, kernel_size, stride, padding, dilation, padding_after;
} fl_slide;

#define FL_MAX_RANK 8

/* As felloe_walk. */
typedef struct {
    unsigned size, extent, x_stride, w_stride;
    int start, step;
} fl_walk;

/* What `mode` may be, for arithmetic, padding and pooling, each in the order of felloe's own. */
enum { FL_ADD, FL_SUBTRACT, FL_MULTIPLY, FL_DIVIDE };
enum { FL_CONSTANT, FL_EDGE, FL_REFLECT, FL_WRAP };
enum { FL_MAXIMUM, FL_AVERAGE, FL_AVERAGE_WITH_PADDING };

typedef struct {
    /* Of results, or for softmax of lanes. */
    unsigned count;
    /* Softmax and LRN. */
    unsigned length, inner, before, after;
    float scale, beta, k;
    /* Pooling and convolution. */
    fl_slide rows, columns;
    unsigned in_channels, out_channels;
    /* A convolution is a matrix product. Each slice of its depth gives a (height, width) matrix of its own. */
    unsigned height, width, depth, slices, slice_depth;
    unsigned groups, has_bias, has_addend, mode;
    float low, high, filler;
    /* In a product of matrices: from one row, column and term to the next. */
    unsigned row_step, column_step, x_step, w_step;
    /* The last axis first. */
    unsigned rank;
    fl_walk walks[FL_MAX_RANK];
} fl_arguments;

#endif
