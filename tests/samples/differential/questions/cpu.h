/* One feature beyond each baseline, as the CPU or the kernel reports it. */
#if defined __x86_64__ || defined __i386__
#define X86
#include <cpuid.h>
#define FEATURE "fma"
static inline int has_feature(void) {
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    if (!(c & bit_FMA) || !(c & bit_OSXSAVE)) return 0;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & 6) == 6;
}
#elif defined _WIN32
static inline int has_feature(void) { return 1; }
#else
#include <sys/auxv.h>
#ifdef __aarch64__
static inline int has_feature(void) { return !!(getauxval(AT_HWCAP) & HWCAP_CRC32); }
#else
#define FEATURE "arch_3_00"
static inline int has_feature(void) { return !!(getauxval(AT_HWCAP2) & 0x00800000); }
#endif
#endif
