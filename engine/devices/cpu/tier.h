#ifndef FELLOE_DEVICES_CPU_TIER_H
#define FELLOE_DEVICES_CPU_TIER_H

#include "felloe_plugin.h"

/* All the kernels, compiled for one set of instructions. */
typedef struct fl_cpu_tier {
    const char *name;
    felloe_status (*run)(const felloe_job *job);
} fl_cpu_tier;

extern const fl_cpu_tier fl_cpu_tier_baseline, fl_cpu_tier_v3, fl_cpu_tier_avx512, fl_cpu_tier_neon;

/* The fastest one that this processor and its operating system can run. */
const fl_cpu_tier *fl_cpu_best_tier(void);

/* OpenBLAS guesses some instructions from the processor's family. On others, such as the default one of QEMU and
 * KVM, it dies of an illegal instruction. On Arm with SME, its products can be wrong. */
bool fl_cpu_suits_openblas(void);

#endif
