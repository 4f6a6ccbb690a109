/* In strict C, Apple's sys/sysctl.h lacks the BSD types that it uses. */
#define _DARWIN_C_SOURCE 1

#include "devices/cpu/tier.h"

#ifdef FELLOE_HAS_NEON
#include <sys/auxv.h>
#endif

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>

typedef struct features {
    bool v2, v3, avx512, avx2_without_fma;
} features;

static bool has_all(unsigned found, unsigned wanted) { return (found & wanted) == wanted; }

/* Only for a processor that reports OSXSAVE. */
enum { AVX_REGISTERS = 0x06, AVX512_REGISTERS = 0xe0 };
static bool system_saves(unsigned registers) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return has_all(low, registers);
}

static features find_features(void) {
    /* A leaf that the processor lacks leaves its word zero. */
    unsigned basic = 0, structured = 0, extended = 0, a, b, c, d;
    __get_cpuid(1, &a, &b, &basic, &d);
    __get_cpuid_count(7, 0, &a, &structured, &c, &d);
    __get_cpuid(0x80000001, &a, &b, &extended, &d);
    const bool v2 = has_all(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) &&
                    has_all(extended, bit_LAHF_LM);
    const bool v3 = v2 && has_all(basic, bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE) &&
                    has_all(structured, bit_AVX2 | bit_BMI | bit_BMI2) && has_all(extended, bit_LZCNT) &&
                    system_saves(AVX_REGISTERS);
    const bool avx512 = v3 && has_all(structured, bit_AVX512F) && system_saves(AVX512_REGISTERS);
    return (features){v2, v3, avx512, has_all(structured, bit_AVX2) && !has_all(basic, bit_FMA)};
}

bool fl_cpu_suits_openblas(void) {
    const features found = find_features();
    return found.v2 && !found.avx2_without_fma;
}
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

bool fl_cpu_suits_openblas(void) {
    /* HWCAP2_SME, which the headers of older systems lack. */
    enum { SME = 1 << 23 };
    return !(getauxval(AT_HWCAP2) & SME);
}
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>

bool fl_cpu_suits_openblas(void) {
    /* A system that does not know the name has no SME. */
    int sme = 0;
    size_t size = sizeof sme;
    return sysctlbyname("hw.optional.arm.FEAT_SME", &sme, &size, NULL, 0) != 0 || !sme;
}
#else
bool fl_cpu_suits_openblas(void) { return true; }
#endif

const fl_cpu_tier *fl_cpu_best_tier(void) {
#ifdef FELLOE_HAS_V3
    if (find_features().avx512) return &fl_cpu_tier_avx512;
    if (find_features().v3) return &fl_cpu_tier_v3;
#endif
#ifdef FELLOE_HAS_NEON
    /* HWCAP_NEON, which each C library names in its own way. */
    enum { NEON = 1 << 12 };
    if (getauxval(AT_HWCAP) & NEON) return &fl_cpu_tier_neon;
#endif
    return &fl_cpu_tier_baseline;
}
