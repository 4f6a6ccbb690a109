/* What __builtin_cpu_supports and target_clones read on aarch64. */
#ifdef __APPLE__
#include <sys/sysctl.h>
#elif !defined _WIN32
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif
#pragma GCC visibility push(hidden)

/* Clang's bit; the word of Linux's capabilities and the name there; Apple's name. */
#define FEATURES(X) \
    X(0, 2, RNG, RNG) X(1, , FLAGM, FlagM) X(2, 2, FLAGM2, FlagM2) X(3, , ASIMDFHM, FHM) X(4, , ASIMDDP, DotProd) \
    X(5, , SM4, SM4) X(6, , ASIMDRDM, RDM) X(7, , ATOMICS, LSE) X(8, , FP, FP) X(9, , ASIMD, AdvSIMD) \
    X(10, , CRC32, CRC32) X(11, 2, CSSC, CSSC) X(12, , SHA2, SHA256) X(13, , SHA3, SHA3) X(15, , PMULL, PMULL) \
    X(16, , FPHP, FP16) X(17, , DIT, DIT) X(18, , DCPOP, DPB) X(19, 2, DCPODP, DPB2) X(20, , JSCVT, JSCVT) \
    X(21, , FCMA, FCMA) X(22, , LRCPC, LRCPC) X(23, , ILRCPC, LRCPC2) X(24, 2, FRINT, FRINTTS) X(26, 2, I8MM, I8MM) \
    X(27, 2, BF16, BF16) X(30, , SVE, SVE) X(34, 2, SVEF32MM, F32MM) X(35, 2, SVEF64MM, F64MM) X(36, 2, SVE2, SVE2) \
    X(38, 2, SVEPMULL, SVE_PMULL128) X(39, 2, SVEBITPERM, SVE_BitPerm) X(40, 2, SVESHA3, SVE_SHA3) \
    X(41, 2, SVESM4, SVE_SM4) X(42, 2, SME, SME) X(44, 2, MTE, MTE2) X(46, , SB, SB) X(49, , SSBS, SSBS) \
    X(50, 2, BTI, BTI) X(54, 2, WFXT, WFxT) X(55, 2, SME_F64F64, SME_F64F64) X(56, 2, SME_I16I64, SME_I16I64) \
    X(57, 2, SME2, SME2) X(58, 2, LRCPC3, LRCPC3) X(59, 2, MOPS, MOPS)
#define DETECTED (1ULL << 63)

unsigned long long __aarch64_cpu_features;

#ifdef __APPLE__

/* macOS 11 has none of these names, and its one CPU, the M1, has these features. */
#define M1 0x1ffb7deULL

static unsigned long long has(const char *name) {
    int value = 0;
    size_t size = sizeof value;
    return !sysctlbyname(name, &value, &size, 0, 0) && value;
}

void __init_cpu_features_resolver(void) {
#define ASK(bit, word, on_linux, name) | has("hw.optional.arm.FEAT_" #name) << bit
    if (!__aarch64_cpu_features) __aarch64_cpu_features = DETECTED | M1 FEATURES(ASK);
}

__attribute__((constructor(101))) static void detect(void) { __init_cpu_features_resolver(); }

#elif defined _WIN32

__attribute__((visibility("default"))) int IsProcessorFeaturePresent(unsigned long);

/* Every Windows machine has FP and ASIMD. Of the rest, these are the ones that Windows 10 can name. */
void __init_cpu_features_resolver(void) {
#define ASK(bit, number) | (IsProcessorFeaturePresent(number) ? 1ULL << bit : 0)
    __aarch64_cpu_features = DETECTED | 3 << 8 ASK(4, 43) ASK(7, 34) ASK(10, 31) ASK(12, 30) ASK(15, 30) ASK(20, 44) ASK(22, 45);
}

__attribute__((constructor(101))) static void detect(void) { __init_cpu_features_resolver(); }

#else

/* The loader calls this while it relocates, when no other library can be called. */
void __init_cpu_features_resolver(unsigned long hwcap, const unsigned long *more) {
    unsigned long hwcap2 = hwcap >> 62 & 1 ? more[2] : 0;
#define ASK(bit, word, name, on_macos) | (hwcap##word & HWCAP##word##_##name ? 1ULL << bit : 0)
    __aarch64_cpu_features |= DETECTED FEATURES(ASK);
}

__attribute__((constructor(101))) static void detect(void) {
    unsigned long more[3] = {sizeof more, getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
    __init_cpu_features_resolver(more[1] | 1UL << 62, more);
}

#endif
