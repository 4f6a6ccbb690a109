#include "devices/cpu/tier.h"

#ifdef FELLOE_HAS_V3
#include <cpuid.h>

static bool has_all(unsigned found, unsigned wanted) { return (found & wanted) == wanted; }

/* Only for a processor that reports OSXSAVE. */
static bool system_saves_avx_registers(void) {
    enum { XMM = 1 << 1, YMM = 1 << 2 };
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return has_all(low, XMM | YMM);
}

static bool runs_v3(void) {
    const unsigned v2 = bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B;
    const unsigned v3 = bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE;
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && has_all(c, v2 | v3) && system_saves_avx_registers() &&
           __get_cpuid_count(7, 0, &a, &b, &c, &d) && has_all(b, bit_AVX2 | bit_BMI | bit_BMI2) &&
           __get_cpuid(0x80000001, &a, &b, &c, &d) && has_all(c, bit_LAHF_LM | bit_LZCNT);
}
#endif

const fl_cpu_tier *fl_cpu_best_tier(void) {
#ifdef FELLOE_HAS_V3
    if (runs_v3()) return &fl_cpu_tier_v3;
#endif
    return &fl_cpu_tier_baseline;
}
