/* The 32-bit Universal C Runtime lacks these. Microsoft's math.h defines them just so. */

#define BY_DOUBLE(name)  \
    double name(double); \
    float name##f(float x) { return (float)name(x); }

BY_DOUBLE(ceil) BY_DOUBLE(cos) BY_DOUBLE(exp) BY_DOUBLE(floor) BY_DOUBLE(log) BY_DOUBLE(log10) BY_DOUBLE(sin)
BY_DOUBLE(sqrt) BY_DOUBLE(tan)

double fmod(double, double);
float fmodf(float x, float y) { return (float)fmod(x, y); }
