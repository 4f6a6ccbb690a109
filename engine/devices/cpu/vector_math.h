/* exp, tanh and pow of vectors, each from a Taylor series on a reduced range. NaN passes through all. */
#ifndef FELLOE_DEVICES_CPU_VECTOR_MATH_H
#define FELLOE_DEVICES_CPU_VECTOR_MATH_H

#include <float.h>
#include <math.h>

#include "devices/cpu/vector.h"

#if FLT_EVAL_METHOD == 2
#error "reduce() needs each sum rounded to a float, which the x87 does not do. Compile with -msse2 -mfpmath=sse."
#endif

#define LN2 0.6931471805599453
/* Has few enough digits that its product with an exponent is exact. */
#define LN2_HEAD 0x1.62ep-1f
#define SIGN_BIT 0x80000000u

/* exp(x) = scale * exp(rest), where scale is a power of two and |rest| <= ln(2) / 2. */
typedef struct reduced {
    floats scale, rest;
} reduced;

/* For x from -88, where the scale is zero, to 89, where it is infinite. */
INLINE reduced reduce(floats x) {
    /* Adding this rounds to a whole number, and leaves the biased exponent in the lowest bits. */
    const float rounder = 0x1.8p23f + 127.0f;
    const floats shifted = x * (float)(1 / LN2) + rounder, exponent = shifted - rounder;
    return (reduced){(floats)((bits)shifted << 23), x - exponent * LN2_HEAD - exponent * (float)(LN2 - LN2_HEAD)};
}

/* For x up to 89. Gives zero for most results that would be subnormal. */
INLINE floats exp_bounded(floats x) {
    const reduced part = reduce(at_least(x, splat(-88.0f)));
    const floats r = part.rest, square = r * r;
    const floats high = (1.0f / 24 + r * (1.0f / 120)) + square * (1.0f / 720);
    return part.scale * ((1.0f + r) + square * ((0.5f + r * (1.0f / 6)) + square * high));
}

/* Overflows from 88.4, a little before expf. */
INLINE floats exp_each(floats x) { return exp_bounded(at_most(x, splat(89.0f))); }

/* Works from exp(2|x|) - 1, which keeps its precision near zero. */
INLINE floats tanh_each(floats x) {
    const floats size = at_most((floats)((bits)x & ~SIGN_BIT), splat(10.0f));
    const reduced part = reduce(size + size);
    const floats r = part.rest, square = r * r;
    const floats high = (1.0f / 24 + r * (1.0f / 120)) + square * (1.0f / 720 + r * (1.0f / 5040));
    const floats series = r + square * ((0.5f + r * (1.0f / 6)) + square * high);
    const floats grown = part.scale * series + (part.scale - 1.0f);
    return (floats)((bits)(grown / (grown + 2.0f)) | ((bits)x & SIGN_BIT));
}

/* For positive, normal x, split into a power of two and a fraction from sqrt(1/2) to sqrt(2). */
INLINE floats log_each(floats x) {
    const ints exponent = (ints)((bits)x - (bits)splat(0.70710678f)) >> 23;
    const floats fraction = (floats)((bits)x - ((bits)exponent << 23));
    const floats s = (fraction - 1.0f) / (fraction + 1.0f), q = s * s;
    const floats series = 2.0f + q * (2.0f / 3 + q * (2.0f / 5 + q * (2.0f / 7 + q * (2.0f / 9))));
    return __builtin_convertvector(exponent, floats) * (float)LN2 + s * series;
}

/* The C library takes the lanes with special cases, and those so far from 1 that exp would magnify the error. */
INLINE floats pow_each(floats base, float power) {
    const floats logarithm = power * log_each(base);
    const ints hard = ~((base >= FLT_MIN) & (base <= FLT_MAX) & (logarithm > -16.0f) & (logarithm < 16.0f));
    floats result = exp_bounded(logarithm);
    if (any(hard))
        for (int i = 0; i < LANES; i++)
            if (hard[i]) result[i] = powf(base[i], power);
    return result;
}

#endif
