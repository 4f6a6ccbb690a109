/* zig's versions of these round by adding a large number, which takes the x87's full precision.
   A process that MSVC built, like Python, runs the x87 with 53 bits: there floorl(1.5) would be 0. */

static unsigned short full_precision(void) {
    unsigned short old;
    __asm__ volatile("fnstcw %0" : "=m"(old));
    unsigned short full = old | 0x300;
    __asm__ volatile("fldcw %0" : : "m"(full) : "memory");
    return old;
}

static void restore(unsigned short old) { __asm__ volatile("fldcw %0" : : "m"(old) : "memory"); }

#define IN_FULL_PRECISION(name)                \
    long double __##name##x(long double);      \
    long double name##l(long double x) {       \
        unsigned short old = full_precision(); \
        long double result = __##name##x(x);   \
        restore(old);                          \
        return result;                         \
    }

IN_FULL_PRECISION(floor)
IN_FULL_PRECISION(ceil)
IN_FULL_PRECISION(round)
IN_FULL_PRECISION(sin)
IN_FULL_PRECISION(cos)
IN_FULL_PRECISION(tan)

void sincosl(long double x, long double *sine, long double *cosine) {
    *sine = sinl(x);
    *cosine = cosl(x);
}

long double rintl(long double x) {
    __asm__ volatile("frndint" : "+t"(x));
    return x;
}

long lrintl(long double x) { return (long)rintl(x); }
long lroundl(long double x) { return (long)roundl(x); }

long double modfl(long double x, long double *whole) {
    *whole = __builtin_truncl(x);
    return __builtin_copysignl(__builtin_isinf(x) ? 0 : x - *whole, x);
}
