/* Complex products and quotients, as C's Annex G has them. zig's return theirs in the wrong place on i686 and POWER. */
#pragma STDC FP_CONTRACT OFF

/* A float's are exact enough in doubles, where nothing overflows. */
float _Complex __mulsc3(float a, float b, float c, float d) {
    return __builtin_complex((double)a, (double)b) * __builtin_complex((double)c, (double)d);
}

float _Complex __divsc3(float a, float b, float c, float d) {
    return __builtin_complex((double)a, (double)b) / __builtin_complex((double)c, (double)d);
}

#ifdef __powerpc64__
#include <math.h>

/* An infinity becomes 1 and anything else 0, with its sign. */
static double unit(double x) { return copysign(isinf(x) ? 1 : 0, x); }
static double no_nan(double x) { return isnan(x) ? copysign(0, x) : x; }

double _Complex __muldc3(double a, double b, double c, double d) {
    double x = a * c - b * d, y = a * d + b * c;
    int first = isinf(a) || isinf(b), second = isinf(c) || isinf(d);
    int overflowed = isinf(a * c) || isinf(b * d) || isinf(a * d) || isinf(b * c);
    if (!isnan(x) || !isnan(y) || !(first || second || overflowed)) return __builtin_complex(x, y);
    a = first ? unit(a) : no_nan(a), b = first ? unit(b) : no_nan(b);
    c = second ? unit(c) : no_nan(c), d = second ? unit(d) : no_nan(d);
    return __builtin_complex(INFINITY * (a * c - b * d), INFINITY * (a * d + b * c));
}

double _Complex __divdc3(double a, double b, double c, double d) {
    double exponent = logb(fmax(fabs(c), fabs(d)));
    int scale = isfinite(exponent) ? (int)exponent : 0;
    c = scalbn(c, -scale), d = scalbn(d, -scale);
    double norm = c * c + d * d, x = scalbn((a * c + b * d) / norm, -scale), y = scalbn((b * c - a * d) / norm, -scale);
    if (!isnan(x) || !isnan(y)) return __builtin_complex(x, y);
    if (norm == 0 && !(isnan(a) && isnan(b)))
        return __builtin_complex(copysign(INFINITY, c) * a, copysign(INFINITY, c) * b);
    if ((isinf(a) || isinf(b)) && isfinite(c) && isfinite(d))
        return __builtin_complex(INFINITY * (unit(a) * c + unit(b) * d), INFINITY * (unit(b) * c - unit(a) * d));
    if (exponent == INFINITY && isfinite(a) && isfinite(b))
        return __builtin_complex(0.0 * (a * unit(c) + b * unit(d)), 0.0 * (b * unit(c) - a * unit(d)));
    return __builtin_complex(x, y);
}
#endif
