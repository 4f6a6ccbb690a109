#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "question.h"

static volatile long double one = 1, three = 3;

QUESTION(layout) { return say("size %d, aligned %d", (int)sizeof(long double), (int)_Alignof(long double)); }
QUESTION(mantissa) { return say("%d", LDBL_MANT_DIG); }

/* How many of the leading bits of 1/3 are right. It takes the runtime's division, multiplication and subtraction. */
QUESTION(arithmetic) {
    long double rest = one / three;
    int bits = 0;
    for (; bits < 200; bits += 2) {
        rest *= 4;
        if (rest < 1 || rest >= 2) break;
        rest -= 1;
    }
    return bits > 100 ? "over 100 bits" : bits > 60 ? "over 60 bits" : bits > 50 ? "over 50 bits" : "wrong";
}

QUESTION(printf) { return say("%.2Lf %d", one + three / 4, 7); }
QUESTION(printf_digits) { return say("%.18Lf", one / three); }
QUESTION(strtold) { return say("%.2f", (double)strtold("2.75", NULL)); }

QUESTION(libm) {
    return say("%.6f %.6f %.6f", (double)sqrtl(three), (double)expl(one), (double)powl(three, one / 2 + one));
}

QUESTION(rounding) {
    long double half = three / 2;
    return say("%g %g %g %.4f", (double)floorl(half), (double)ceill(half), (double)roundl(half), (double)sinl(three));
}

EXPORT void halve_two(long double *values) { values[0] /= 2, values[1] /= 2; }
EXPORT long double add(long double a, long double b) { return a + b; }
