/* A GCC that was configured for glibc 2.17 says that a POWER CPU has no feature. These ask the kernel, as a newer
 * glibc does for it. The names are those of GCC's manual, and the bits those of Linux's asm/cputable.h. */
#pragma GCC system_header
#ifndef __ASSEMBLER__

#ifdef __cplusplus
extern "C"
#endif
unsigned long __getauxval(unsigned long);

static __inline__ int __wheelyard_cpu_supports(const char *__feature) {
    /* By the number of the bit: first in AT_HWCAP, then in AT_HWCAP2. */
    static const char __names[64][15] = {
        "ppcle", "true_le", "", "", "", "", "archpmu", "vsx", "arch_2_06", "power6x", "dfp", "pa6t", "arch_2_05",
        "ic_snoop", "smt", "booke", "cellbe", "power5+", "power5", "power4", "notb", "efpdouble", "efpsingle", "spe",
        "ucache", "4xxmac", "mmu", "fpu", "altivec", "ppc601", "ppc64", "ppc32",
        "", "", "", "", "", "", "", "", "", "", "", "", "", "", "", "", "", "mma", "arch_3_1", "htm-no-suspend", "scv",
        "darn", "ieee128", "arch_3_00", "htm-nosc", "vcrypto", "tar", "isel", "ebb", "dscr", "htm", "arch_2_07"};
    /* The kernel leaves out the architectures before POWER8's, which it includes. */
    unsigned long __bits = __getauxval(16) | 0xe1100 | __getauxval(26) << 32;
    int __bit;
    for (__bit = 0; __bit < 64; __bit++)
        if (!__builtin_strcmp(__names[__bit], __feature)) return (int)(__bits >> __bit & 1);
    return 0;
}

static __inline__ int __wheelyard_cpu_is(const char *__cpu) {
    const char *__platform = (const char *)__getauxval(15);
    return __platform && !__builtin_strcmp(__platform, __cpu);
}

#define __BUILTIN_CPU_SUPPORTS__ 1
#define __builtin_cpu_supports(feature) __wheelyard_cpu_supports(feature)
#define __builtin_cpu_is(cpu) __wheelyard_cpu_is(cpu)
#endif
