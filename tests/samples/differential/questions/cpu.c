#include "cpu.h"
#include "question.h"

static volatile unsigned byte = 'a';

#if defined X86
#include <nmmintrin.h>
QUESTION(beyond_the_baseline) { return say("%s %s %s", DEFINED(__SSE3__), DEFINED(__POPCNT__), DEFINED(__AVX__)); }

__attribute__((target("sse4.2"))) static unsigned crc(unsigned value) { return ~_mm_crc32_u8(~0u, value); }
QUESTION(target_attribute) { return say("%08x", crc(byte)); }
#elif defined __aarch64__
#include <arm_acle.h>
QUESTION(beyond_the_baseline) {
    return say("%s %s %s", DEFINED(__ARM_FEATURE_CRC32), DEFINED(__ARM_FEATURE_ATOMICS), DEFINED(__ARM_FEATURE_SVE));
}

__attribute__((target("+crc"))) static unsigned crc(unsigned value) { return ~__crc32cb(~0u, value); }
QUESTION(target_attribute) { return say("%08x", crc(byte)); }
#elif defined __arm__
QUESTION(beyond_the_baseline) {
    return say("%s %s %s", DEFINED(__ARM_NEON), DEFINED(__ARM_FEATURE_FMA), DEFINED(__ARM_FEATURE_IDIV));
}
#elif defined __s390x__
QUESTION(beyond_the_baseline) { return say("%s %s %s", __ARCH__ > 11 ? "yes" : "no", DEFINED(__VEC__), DEFINED(__NNPA__)); }
#elif defined __riscv
QUESTION(beyond_the_baseline) {
    return say("%s %s %s", DEFINED(__riscv_vector), DEFINED(__riscv_zba), DEFINED(__riscv_zbb));
}
#else
QUESTION(beyond_the_baseline) {
    return say("%s %s %s", DEFINED(_ARCH_PWR9), DEFINED(_ARCH_PWR10), DEFINED(__POWER9_VECTOR__));
}

/* POWER9 has an instruction for it. */
__attribute__((target("cpu=power9"))) static unsigned last_digit(unsigned value) { return value % (byte - 87); }
QUESTION(target_attribute) { return say("%u", has_feature() ? last_digit(byte) : byte % 10); }
#endif

#ifdef __linux__
#include <sys/auxv.h>
#include <unistd.h>
QUESTION(getauxval) { return YES_IF(getauxval(AT_HWCAP) && (long)getauxval(AT_PAGESZ) == sysconf(_SC_PAGESIZE)); }
#endif
