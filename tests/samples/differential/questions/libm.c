#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "question.h"

#define ONE(name) \
    EXPORT double call_##name(double x) { return name(x); } \
    EXPORT float call_##name##f(float x) { return name##f(x); }
#define TWO(name) \
    EXPORT double call_##name(double x, double y) { return name(x, y); } \
    EXPORT float call_##name##f(float x, float y) { return name##f(x, y); }

ONE(sin) ONE(cos) ONE(tan) ONE(exp) ONE(exp2) ONE(log) ONE(log2) ONE(log10) ONE(atan) ONE(cbrt) ONE(tanh) ONE(erf)
TWO(pow) TWO(fmod)

static volatile double zero = 0, one = 1, result;

#define ERRNO_OF(call) (errno = 0, result = (call), errno == EDOM ? "EDOM" : errno == ERANGE ? "ERANGE" : "none")

QUESTION(results) { return say("%.15g %.15g %.15g", sin(1e22 * one), exp(one), pow(2 * one, 0.3)); }
QUESTION(errno_of_sqrt) { return ERRNO_OF(sqrt(-one)); }
QUESTION(errno_of_log) { return ERRNO_OF(log(zero)); }
QUESTION(errno_of_exp) { return ERRNO_OF(exp(1000 * one)); }
QUESTION(errno_of_fmod) { return ERRNO_OF(fmod(one, zero)); }

QUESTION(rounding_mode) {
    fesetround(FE_UPWARD);
    volatile double sum = one + 1e-30, whole = rint(one / 4);
    fesetround(FE_TONEAREST);
    return say("%s %g", sum > 1 ? "up" : "not up", whole);
}

QUESTION(exception_flags) {
    feclearexcept(FE_ALL_EXCEPT);
    result = one / zero;
    return say("%s %s", YES_IF(fetestexcept(FE_DIVBYZERO)), YES_IF(fetestexcept(FE_INVALID)));
}

QUESTION(denormals) {
    volatile double least = DBL_MIN, half = least / 2;
    return half != 0 && half * 2 == least ? "kept" : "flushed";
}

QUESTION(nan_and_negative_zero) {
    double nan = zero / zero;
    return say("%s %s %s", YES_IF(nan != nan), YES_IF(isnan(nan)), YES_IF(signbit(-zero)));
}

/* The product is 1 - 2^-60, which rounds to 1 unless the addition is fused with it. */
static volatile double above = 1 + 0x1p-30, below = 1 - 0x1p-30;

QUESTION(fma) { return fma(above, below, -one) != 0 ? "fused" : "rounded"; }
QUESTION(contraction) { return above * below - one != 0 ? "fused" : "rounded"; }

QUESTION(contraction_across_statements) {
    double product = above * below;
    double difference = product - one;
    return difference != 0 ? "fused" : "rounded";
}
