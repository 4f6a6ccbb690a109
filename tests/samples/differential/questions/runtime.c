/* The C library, and the helpers that the compiler calls. */
#include <stdlib.h>

#include "question.h"

QUESTION(printf) { return say("%zu %lld %.1e %g", (size_t)7, 1LL << 40, 1500.0, 0.1); }
QUESTION(printf_of_a_pointer) { return say("%p", (void *)0xff); }
QUESTION(rand_max) { return say("%d", RAND_MAX); }

QUESTION(int64_division) {
    volatile unsigned long long large = 1ULL << 60, divisor = 1000003;
    return say("%llu", large / divisor);
}

#if !defined _WIN32 && defined __SIZEOF_INT128__
QUESTION(int128_division) {
    volatile unsigned __int128 large = (unsigned __int128)1 << 100, divisor = 1000000000000000003;
    return say("%llu", (unsigned long long)(large / divisor));
}
#endif

#ifndef _WIN32
/* The textbook formula overflows. */
QUESTION(complex_division) {
    volatile double _Complex large = __builtin_complex(1e300, 1e300);
    double _Complex quotient = large / large;
    return say("%g %g", __real__ quotient, __builtin_fabs(__imag__ quotient) < 1e-15 ? 0.0 : 1.0);
}

QUESTION(complex_float_division) {
    volatile float _Complex a = __builtin_complex(1.0f, 2.0f), b = __builtin_complex(3.0f, 4.0f);
    float _Complex quotient = a / b;
    return say("%.2f %.2f", __real__ quotient, __imag__ quotient);
}

/* The textbook formula gives NaN. */
QUESTION(complex_infinity) {
    volatile double _Complex a = __builtin_complex(__builtin_inf(), __builtin_inf()), b = 1;
    double _Complex product = a * b;
    return say("%g %g", __real__ product, __imag__ product);
}
#endif

QUESTION(large_frame) {
    volatile char frame[300000];
    frame[0] = 4, frame[sizeof frame - 1] = 3;
    return say("%d", frame[0] + frame[sizeof frame - 1]);
}

/* No question: it tests the asking. */
EXPORT const char *ask_to_crash(void) { abort(); }
