/* Vectors of floats, in the compiler's own notation: it emits SSE2, AVX2, NEON or VSX as the target has. */
#ifndef FELLOE_DEVICES_CPU_VECTOR_H
#define FELLOE_DEVICES_CPU_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The lists are shuffles of two vectors, for the strided accesses below. */
#ifdef __AVX512F__
#include <immintrin.h>
#define LANES 16
#define EVENS 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#elif defined(__AVX2__)
#define LANES 8
#define EVENS 0, 2, 4, 6, 8, 10, 12, 14
#define EVERY_OTHER 0, 2, 9, 11, 4, 6, 13, 15
#define SPREAD_LOW 0, 8, 1, 8, 2, 8, 3, 8
#define SPREAD_HIGH 8, 4, 8, 5, 8, 6, 8, 7
#else
#define LANES 4
#define EVENS 0, 2, 4, 6
#define EVERY_OTHER 0, 2, 5, 7
#define SPREAD_LOW 0, 4, 1, 4
#define SPREAD_HIGH 4, 2, 4, 3
#endif

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));

#ifdef __clang__
#define SHUFFLE(a, b, order) __builtin_shufflevector(a, b, order)
#else
#define SHUFFLE(a, b, order) __builtin_shuffle(a, b, (ints){order})
#endif

#define INLINE static inline __attribute__((always_inline))

/* Runs the statements for each vector from `begin` to `end`, with `i` its start and `lanes` its length. */
#define EACH_VECTOR(begin, end, ...)             \
    do {                                         \
        ptrdiff_t i = (ptrdiff_t)(begin);        \
        const ptrdiff_t end_ = (ptrdiff_t)(end); \
        for (; i + LANES <= end_; i += LANES) {  \
            const int64_t lanes = LANES;         \
            __VA_ARGS__;                         \
        }                                        \
        if (i < end_) {                          \
            const int64_t lanes = end_ - i;      \
            __VA_ARGS__;                         \
        }                                        \
    } while (0)

INLINE floats splat(float value) { return value - (floats){0}; }

/* A comparison gives a mask: all ones in each lane where it holds. */
INLINE floats choose(ints mask, floats yes, floats no) { return (floats)((mask & (ints)yes) | (~mask & (ints)no)); }

/* Both keep a NaN in `value`, and ignore one in `limit`. */
INLINE floats at_least(floats value, floats limit) { return choose(value < limit, limit, value); }
INLINE floats at_most(floats value, floats limit) { return choose(value > limit, limit, value); }

INLINE floats clip(floats value, floats low, floats high) {
#ifdef __AVX512F__
    /* The same, in a third of the instructions that GCC finds. */
    return (floats)_mm512_min_ps((__m512)high, _mm512_max_ps((__m512)low, (__m512)value));
#else
    return at_most(at_least(value, low), high);
#endif
}

#define UNROLLED _Pragma("GCC unroll 16")

#if defined(__arm__) && defined(__ARM_NEON)
/* On 32-bit Arm, GCC would not use NEON for this, and Clang would split it in two and run out of registers. */
INLINE floats add_product(floats sum, floats b, float a) {
    __asm__("vmla.f32 %q0, %q1, %q2" : "+w"(sum) : "w"(b), "w"((floats){a, a, a, a}));
    return sum;
}
#else
INLINE floats add_product(floats sum, floats b, float a) { return sum + b * a; }
#endif

INLINE bool any(ints mask) {
    uint64_t words[LANES / 2], all = 0;
    memcpy(words, &mask, sizeof mask);
    for (int i = 0; i < LANES / 2; i++) all |= words[i];
    return all != 0;
}

INLINE float total(floats values) {
    float sum = values[0];
    for (int i = 1; i < LANES; i++) sum += values[i];
    return sum;
}

#ifdef __AVX512F__
INLINE __mmask16 first_lanes(int64_t lanes) { return (__mmask16)((1u << lanes) - 1); }

INLINE floats load_or(const float *from, int64_t lanes, float filler) {
    return (floats)_mm512_mask_loadu_ps(_mm512_set1_ps(filler), first_lanes(lanes), from);
}

INLINE void store(float *to, int64_t lanes, floats values) {
    _mm512_mask_storeu_ps(to, first_lanes(lanes), (__m512)values);
}
#else
INLINE floats load_or(const float *from, int64_t lanes, float filler) {
    floats values = splat(filler);
    if (lanes == LANES)
        memcpy(&values, from, sizeof values);
    else
        for (int i = 0; i < LANES - 1; i++)
            if (i < lanes) values[i] = from[i];
    return values;
}

INLINE void store(float *to, int64_t lanes, floats values) {
    if (lanes == LANES)
        memcpy(to, &values, sizeof values);
    else
        for (int i = 0; i < LANES - 1; i++)
            if (i < lanes) to[i] = values[i];
}
#endif

INLINE floats load(const float *from, int64_t lanes) { return load_or(from, lanes, 0.0f); }

/* The first `lanes` of every other value. It touches nothing past the last of them. */
INLINE floats load_evens(const float *from, int64_t lanes) {
    const int64_t span = 2 * lanes - 1;
    const floats low = load(from, span < LANES ? span : LANES);
    const floats high = span > LANES ? load(from + LANES, span - LANES) : splat(0.0f);
    return SHUFFLE(low, high, EVENS);
}

INLINE void add(float *to, int64_t lanes, floats values) { store(to, lanes, load(to, lanes) + values); }

#ifdef EVERY_OTHER
/* AVX2 shuffles quickly only within each half of a vector, so EVERY_OTHER leaves its middle two pairs swapped. */
INLINE floats every_other(floats low, floats high) {
    const floats values = SHUFFLE(low, high, EVERY_OTHER);
#ifdef __AVX2__
    typedef int64_t pairs __attribute__((vector_size(4 * LANES)));
    const pairs swapped = (pairs)values;
    return (floats)(pairs){swapped[0], swapped[2], swapped[1], swapped[3]};
#else
    return values;
#endif
}

/* These two touch nothing past the last lane: at a stride of two, their halves overlap by one value. */
INLINE floats load_strided(const float *from, int64_t stride) {
    if (stride == 1) return load(from, LANES);
    if (stride == 2) return every_other(load(from, LANES), load(from + LANES - 1, LANES));
    floats values = {0};
    for (int i = 0; i < LANES; i++) values[i] = from[i * stride];
    return values;
}

INLINE void add_strided(float *to, int64_t stride, floats values) {
    if (stride == 1) {
        add(to, LANES, values);
    } else if (stride == 2) {
        const floats low = load(to, LANES), high = load(to + LANES - 1, LANES), zero = {0};
        store(to, LANES, low + SHUFFLE(values, zero, SPREAD_LOW));
        store(to + LANES - 1, LANES, high + SHUFFLE(values, zero, SPREAD_HIGH));
    } else {
        for (int i = 0; i < LANES; i++) to[i * stride] += values[i];
    }
}
#endif

#endif
